#include <algorithm>

#include "analysis/wording.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "capture/labels.h"
#include "export/common.h"
#include "view/answers.h"

namespace gputap {
namespace {

class Facts {
 public:
  Facts(const Timeline& timeline, const KernelFigures* figures)
      : timeline_(timeline), capture_(timeline.capture), figures_(figures) {
    json_.BeginObject().Key("own").BeginArray();
  }
  std::string Take() {
    json_.End();
    if (is_kernel_) json_.Field("is_kernel", true);
    if (line_) {
      const Places& places = timeline_.model().places();
      const Frame& line = places.line(line_);
      json_.Key("line").BeginObject().Field("file", places.names[line.file]);
      json_.Field("line", line.line).End();
    }
    return json_.End().Take();
  }

  void Of(const Kernel& kernel) {
    is_kernel_ = true;
    AddOrigin(kernel);
    if (figures_) {
      BeginList("runs");
      for (const auto& [label, value] : figures_->Of(kernel)) Add(label, value);
    }
    BeginList("launch");
    const LaunchConfig& k = capture_.configs[kernel.config];
    if (k.grid_x) {
      Add("Grid", fmt::format("{} × {} × {}", k.grid_x, k.grid_y, k.grid_z));
      Add("Block", fmt::format("{} × {} × {}", k.block_x, k.block_y, k.block_z));
      if (k.registers) Add("Registers", fmt::format("{} per thread", k.registers));
      Add("Shared memory",
          FormatCount(uint64_t{k.static_shared_bytes} + k.dynamic_shared_bytes) + " B per block");
      // PyTorch's traces do not say.
      const bool unknown = !k.local_bytes && capture_.FindProperty(kNone, "source") == "pytorch";
      Add("Local memory",
          unknown ? "not in the trace" : FormatCount(k.local_bytes) + " B per thread");
    }
    const Device& device = capture_.devices[capture_.streams[kernel.stream].device];
    if (const auto occupancy = TheoreticalOccupancy(k, device)) {
      Add("Theoretical occupancy",
          FormatShare(occupancy->share) +
              (occupancy->limit == "none" ? "" : fmt::format(", limited by {}", occupancy->limit)));
    }
    AddLaunch(kernel);
  }

  void Of(const Copy& copy) {
    if (copy.bytes) Add("Size", FormatBytes(copy.bytes));
    AddOrigin(copy);
    BeginList("launch");
    AddLaunch(copy);
  }

  void Of(const Call& call) {
    Add("Kernel", capture_.strings[call.kernel]);
    Add("Library", capture_.strings[call.library]);
    Add("Thread", ThreadText(call.thread));
  }

  void Of(const Range& range) {
    Add("Kind", LabelOf(range.kind));
    Add("Domain", capture_.strings[range.domain]);
    Add("Thread", ThreadText(range.thread));
    if (range.open) Add("End", "still open when the capture ended");
    JsonCursor details(capture_.strings[range.details]);
    details.ForEachMember([&](std::string_view key) { Add(key, JsonText(details.Value())); });
  }

  void Of(const HostSample& sample) {
    Add("System call", capture_.strings[sample.system_call]);
    Add("Thread", ThreadText(sample.thread));
  }

  void Of(const GraphRun& run) {
    if (run.graph) Add("Graph", std::to_string(run.graph));
    Add("Kernels and copies", FormatCount(run.nodes));
  }

  void Of(const GpuStep& step) {
    Add("On the host",
        fmt::format("{}, from {}", FormatDuration(step.on_host.end - step.on_host.start),
                    FormatDuration(step.on_host.start - timeline_.origin)));
    Add("Process", ProcessLabel(capture_, step.process));
  }

 private:
  void BeginList(std::string_view key) { json_.End().Key(key).BeginArray(); }

  void Add(std::string_view label, std::string_view value) {
    if (!value.empty()) json_.BeginArray().Value(label).Value(value).End();
  }

  std::string ThreadText(uint32_t index) const {
    const Thread& thread = capture_.threads[index];
    return fmt::format("{}{}", static_cast<int64_t>(thread.tid),
                       thread.name ? fmt::format(" ({})", capture_.strings[thread.name]) : "");
  }

  template <class Work>
  void AddOrigin(const Work& work) {
    const Model& model = timeline_.model();
    const Places& places = model.places();
    const Origin& origin = model.OriginOf(work);
    line_ = places.site(origin.site).line;
    Add("Kind", NameOf(model.KindOf(work)));
    Add("Operator", places.names[model.OperatorOf(origin)]);
    Add("Shapes", places.names[places.operation(origin.operation).description]);
    Add("Module", places.DescribeModule(origin.module));
    Add("Line", places.DescribeLine(places.site(origin.site).line));
    Add("Inner line", places.DescribeLine(places.site(origin.site).library_line));
    if (origin.is_forward_stack) Add("Pass", "backward; the stack is its forward launch's");
  }

  template <class Work>
  void AddLaunch(const Work& work) {
    const Stream& stream = capture_.streams[work.stream];
    Add("GPU", std::to_string(capture_.devices[stream.device].ordinal));
    Add("Stream", std::to_string(stream.id));
    if (work.graph) Add("Graph", std::to_string(work.graph));
    if (work.call == kNone) return Add("Launch", "not in the capture");
    const Call& call = capture_.calls[work.call];
    Add("Launched by", capture_.strings[call.name]);
    Add("Library", capture_.strings[call.library]);
    Add("Launching thread", ThreadText(call.thread));
  }

  const Timeline& timeline_;
  const Capture& capture_;
  const KernelFigures* figures_;
  JsonWriter json_{false};
  // What a what-if can be about.
  bool is_kernel_ = false;
  LineId line_ = 0;
};

// Writes where an event is, so that the page can draw an arrow to it and go there.
void WritePlaceOfRow(JsonWriter& json, const Timeline& timeline, Lane::Table table, uint32_t row,
                     TimeSpan span) {
  for (uint32_t id = 0; id < timeline.lane_count(); ++id) {
    const Lane& lane = timeline.lane(id);
    if (lane.table != table) continue;
    for (size_t i = timeline.FirstFrom(lane, span.start);
         i < lane.rows.size() && timeline.SpanAt(lane, i).start == span.start; ++i) {
      if (lane.rows[i] == row) return WritePlace(json, timeline, {id, i});
    }
  }
  json.Null();
}

}  // namespace

void WritePlace(JsonWriter& json, const Timeline& timeline, EventId event) {
  const TimeSpan span = timeline.SpanAt(timeline.lane(event.lane), event.position);
  json.BeginObject().Field("lane", event.lane).Field("position", event.position);
  json.Field("start", span.start - timeline.origin).Field("end", span.end - timeline.origin).End();
}

std::string FactsJson(const Timeline& timeline, const KernelFigures* figures, EventId event) {
  Facts facts(timeline, figures);
  timeline.Visit(timeline.lane(event.lane), event.position,
                 [&](const auto& row) { facts.Of(row); });
  return facts.Take();
}

uint32_t LaunchOf(const Timeline& timeline, EventId event) {
  return timeline.Visit(timeline.lane(event.lane), event.position, [](const auto& row) {
    if constexpr (requires { row.call; }) return row.call;
    return kNone;
  });
}

uint32_t CorrelationOf(const Timeline& timeline, EventId event) {
  return timeline.Visit(timeline.lane(event.lane), event.position, [](const auto& row) {
    if constexpr (requires { row.correlation; }) return row.correlation;
    return 0u;
  });
}

StackId StackOfEvent(const Timeline& timeline, EventId event) {
  const uint32_t call = LaunchOf(timeline, event);
  const auto stack_of = [&](const auto& row) -> StackId {
    if constexpr (requires { row.graph_node; }) return timeline.model().OriginOf(row).stack;
    if (call != kNone) return timeline.model().OriginOf(call).stack;
    if constexpr (requires { row.native_stack; }) return row.stack ? row.stack : row.native_stack;
    if constexpr (requires { row.stack; }) return row.stack;
    return 0;
  };
  return timeline.Visit(timeline.lane(event.lane), event.position, stack_of);
}

void WriteFrame(JsonWriter& json, const Capture& capture, const Frame& frame) {
  json.BeginObject().Field("function", capture.strings[frame.function]);
  json.Field("file", capture.strings[frame.file]).Field("line", frame.line).End();
}

std::string EventJson(const Timeline& timeline, const KernelFigures* figures, EventId event) {
  const Capture& capture = timeline.capture;
  const Lane& lane = timeline.lane(event.lane);
  const TimeSpan span = timeline.SpanAt(lane, event.position);
  const Timeline::Name name = timeline.NameOf(timeline.NameAt(lane, event.position));
  JsonWriter json(false);
  json.BeginObject().Field("lane", event.lane).Field("position", event.position);
  json.Field("start", span.start - timeline.origin).Field("end", span.end - timeline.origin);
  json.Field("label", name.label).Field("full", name.full);
  json.Field("last", event.position + 1 == lane.rows.size());
  json.Field("correlation", CorrelationOf(timeline, event));
  json.Key("facts").Raw(FactsJson(timeline, figures, event)).Key("stack").BeginArray();
  for (const Frame& frame : capture.FramesOf(StackOfEvent(timeline, event)))
    WriteFrame(json, capture, frame);
  json.End().Key("launch");
  if (const uint32_t call = LaunchOf(timeline, event); call != kNone) {
    WritePlaceOfRow(json, timeline, Lane::Table::kCalls, call,
                    {capture.calls[call].start, capture.calls[call].end});
  } else {
    json.Null();
  }

  json.Key("launched").BeginArray();
  constexpr size_t kMostArrows = 20;
  size_t arrows = 0;
  if (lane.table == Lane::Table::kCalls) {
    ForEachWork(capture, [&]<class Work>(const Work& work) {
      if (work.call != lane.rows[event.position] || ++arrows > kMostArrows) return;
      uint32_t row = 0;
      if constexpr (std::is_same_v<Work, Kernel>) {
        row = &work - capture.kernels.data();
      } else {
        row = (&work - capture.copies.data()) | Lane::kCopyBit;
      }
      WritePlaceOfRow(json, timeline, Lane::Table::kWork, row, {work.start, work.end});
    });
  }
  return json.End().End().Take();
}

}  // namespace gputap

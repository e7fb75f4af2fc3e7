#include "export/kineto.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "analysis/occupancy.h"
#include "base/json_cursor.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "capture/labels.h"
#include "capture/migrate.h"
#include "capture/nesting.h"
#include "capture/slice.h"
#include "export/common.h"

namespace gputap {
namespace {

constexpr int64_t kStepTrack = 999'999'999;  // a "tid" above any real one

bool IsStepName(std::string_view name) {
  return name.starts_with("ProfilerStep#") && ParseNumber<int64_t>(name.substr(13));
}

class KinetoWriter {
 public:
  KinetoWriter(const Capture& capture, const KinetoOptions& options, ExportFile& file)
      : capture_(capture),
        options_(options),
        file_(file),
        out_(file.text),
        tracks_(capture),
        quoted_(capture.strings.size()),
        configs_(capture.configs.size()),
        flow_due_(capture.calls.size()),
        external_ids_(capture.calls.size()) {
    ForEachWork(capture, [&](const auto& work) {
      if (work.call != kNone) flow_due_[work.call] = true;
    });
  }

  void Run() {
    // TensorBoard cuts the file at its last bracket, so the events come last.
    out_ += KinetoHeader(capture_, tracks_, options_.origin) + ",\n  \"traceEvents\": [";
    WriteNames();
    if (options_.tensorboard) ends_.resize(capture_.ranges.size());
    WalkNesting(
        capture_, [&](uint32_t i, const auto& open) { WriteRange(i, open); },
        [&](uint32_t i, const auto& open) { WriteCall(i, open); });
    WriteUnnestedRanges();
    options_.tensorboard ? WriteSteps() : WriteMarkedSteps();
    // HolisticTraceAnalysis ignores stream 0, which is AMD's first.
    first_stream_ = std::ranges::any_of(capture_.streams, [](const Stream& s) { return !s.id; });
    ForEachWork(capture_, [&](const auto& work) { WriteWork(work); });
    WriteMemory();
    WriteCounters();
    if (!options_.tensorboard) WriteNodesAndWaits();
    out_ += "\n]}\n";
  }

 private:
  struct Track {
    int64_t pid, tid;
  };

  Track TrackOf(uint32_t thread) const {
    const Thread& row = capture_.threads[thread];
    return {tracks_.processes[row.process], static_cast<int64_t>(row.tid)};
  }

  int64_t StreamId(uint64_t id) const {
    return id == kNone ? -1 : static_cast<int64_t>(id + first_stream_);
  }

  static std::string Quote(std::string_view text) {
    std::string quoted;
    AppendJsonString(quoted, text);
    return quoted;
  }
  const std::string& Quoted(StringId id) {
    if (quoted_[id].empty()) quoted_[id] = Quote(capture_.strings[id]);
    return quoted_[id];
  }

  void Microseconds(std::string_view key, Nanos time) {
    file_.Print(",\"{}\":{}.{:03}", key, time / 1000, time % 1000);
  }

  // An event without its closing brace.
  void Begin(char phase, std::string_view category, std::string_view quoted_name, Track track,
             Nanos start) {
    file_.Drain();
    out_ += std::exchange(first_, false) ? "\n" : ",\n";
    file_.Print(R"({{"ph":"{}","cat":"{}","name":{},"pid":{},"tid":{})", phase, category,
                quoted_name, track.pid, track.tid);
    Microseconds("ts", start - options_.origin);
  }

  // A span, up to its first argument.
  void BeginSpan(std::string_view category, std::string_view quoted_name, Track track, Nanos start,
                 Nanos end, uint64_t external_id) {
    Begin('X', category, quoted_name, track, start);
    Microseconds("dur", end - start);
    file_.Print(R"(,"args":{{"External id":{})", external_id);
  }

  void Metadata(std::string_view what, Track track, std::string_view key, std::string_view text) {
    Begin('M', "__metadata", Quote(what), track, options_.origin);
    file_.Print(R"(,"args":{{"{}":{}}}}})", key, Quote(text));
  }

  void WriteNames() {
    for (uint32_t i = 0; i < capture_.processes.size(); ++i) {
      Metadata("process_name", {tracks_.processes[i], 0}, "name", ProcessLabel(capture_, i));
      Metadata("process_labels", {tracks_.processes[i], 0}, "labels", "CPU");
    }
    for (uint32_t i = 0; i < capture_.devices.size(); ++i) {
      const Track track{tracks_.devices[i], 0};
      Metadata("process_name", track, "name", ProcessLabel(capture_, capture_.devices[i].process));
      Metadata("process_labels", track, "labels", DeviceLabel(capture_, i));
    }
    for (uint32_t i = 0; i < capture_.threads.size(); ++i) {
      Metadata("thread_name", TrackOf(i), "name",
               fmt::format("thread {} ({})", TrackOf(i).tid,
                           capture_.strings[capture_.threads[i].name]));
    }
  }

  void StackArgument(StackId stack) {
    if (!stack) return;
    if (stack != last_stack_)
      last_stack_text_ = Quote(CallStackText(capture_, last_stack_ = stack));
    out_.append(",\"Call stack\":").append(last_stack_text_);
  }

  template <class CallOrNode>
  void OperatorArguments(const CallOrNode& row) {
    if (row.operation) out_.append(",\"Operator\":").append(Quoted(row.operation));
    if (row.arguments) out_.append(",\"Operator arguments\":").append(Quoted(row.arguments));
    if (row.begins_operation) out_ += ",\"Begins operator\":1";
  }

  void RangeArguments(const Range& range) {
    file_.Print(R"(,"Range kind":"{}")", LabelOf(range.kind));
    if (range.domain) out_.append(",\"Domain\":").append(Quoted(range.domain));
    if (range.sequence) {
      file_.Print(R"(,"Sequence number":{},"Fwd thread id":{:d})", range.sequence - 1,
                  range.kind == RangeKind::kBackward);
    }
    if (range.details) {
      const auto [entry, added] = details_.try_emplace(range.details);
      std::string& members = entry->second;
      if (added) {
        AppendStrictJson(members, capture_.strings[range.details]);
        const bool usable = members.starts_with("{\"");
        members = usable ? "," + members.substr(1, members.size() - 2) : "";
      }
      out_ += members;
    }
    StackArgument(range.stack);
    out_ += "}}";
  }

  void WriteRange(uint32_t index, const std::vector<uint32_t>& open) {
    const Range& range = capture_.ranges[index];
    const std::string& name = capture_.strings[range.name];
    const auto innermost = [&](bool python) {
      const auto found = std::find_if(open.rbegin(), open.rend(), [&](uint32_t i) {
        return (capture_.ranges[i].kind == RangeKind::kPythonFunction) == python;
      });
      return found == open.rend() ? kNone : *found;
    };
    if (range.kind == RangeKind::kPythonFunction) {
      BeginSpan("python_function", Quoted(range.name), TrackOf(range.thread), range.start,
                range.end, 0);
      const uint32_t caller = innermost(true);
      file_.Print(R"(,"Python id":{},"Python parent id":{}}}}})", index + 1,
                  caller == kNone ? "null" : std::to_string(caller + 1));
      return;
    }
    if (!options_.tensorboard) {
      const bool is_operator =
          range.kind == RangeKind::kOperator || range.kind == RangeKind::kBackward;
      BeginSpan(is_operator ? "cpu_op" : "user_annotation", Quoted(range.name),
                TrackOf(range.thread), range.start, range.end, index + 1);
      return RangeArguments(range);
    }
    // TensorBoard drops a range that outlasts its parent, even by a rounding error of start plus
    // length. It also acts on some names, and fails when they are not as it expects.
    const uint32_t parent = innermost(false);
    ends_[index] =
        std::max(range.start, std::min(range.end, parent == kNone ? kForever : ends_[parent]) - 1);
    has_steps_ |= IsStepName(name);
    std::string shown = Quoted(range.name);
    if (const auto it = options_.collective_ranges.find(index);
        it != options_.collective_ranges.end()) {
      shown = Quote(it->second);
    } else if (name.starts_with("ProfilerStep#") ? !IsStepName(name)
                                                 : TensorBoardCollective(name) == name) {
      shown = Quote("(" + name + ")");
    }
    BeginSpan("cpu_op", shown, TrackOf(range.thread), range.start, ends_[index], index + 1);
    RangeArguments(range);
  }

  // TensorBoard's operator view needs an operator around each launch. Where none was traced, the
  // line of Python that made the launch stands in.
  std::string StandInOperator(uint32_t index) {
    const Call& call = capture_.calls[index];
    if (const auto it = options_.collective_calls.find(index);
        it != options_.collective_calls.end()) {
      return std::string(it->second);
    }
    if (!call.stack) return capture_.strings[call.library ? call.library : call.name];
    const Frame& frame = capture_.frames[capture_.stacks[call.stack].frame];
    return fmt::format("{}({}): {}", BaseName(capture_.strings[frame.file]), frame.line,
                       capture_.strings[frame.function]);
  }

  void WriteCall(uint32_t index, const std::vector<uint32_t>& open) {
    const Call& call = capture_.calls[index];
    const Track track = TrackOf(call.thread);
    uint32_t owner = kNone;
    bool in_operator = false;
    for (const uint32_t i : open) {
      const RangeKind kind = capture_.ranges[i].kind;
      if (kind == RangeKind::kPythonFunction) continue;
      owner = i;
      in_operator = kind == RangeKind::kOperator || kind == RangeKind::kBackward;
      if (options_.collective_ranges.contains(i)) {
        in_operator = true;
        break;
      }
    }
    uint32_t& external_id = external_ids_[index] = owner + 1;
    if (options_.tensorboard && flow_due_[index] &&
        (!in_operator || options_.collective_calls.contains(index))) {
      const Nanos end = std::min(call.end, owner == kNone ? kForever : ends_[owner] - 1);
      external_id = capture_.ranges.size() + index + 1;
      BeginSpan("cpu_op", Quote(StandInOperator(index)), track, call.start,
                std::max(end, call.start), external_id);
      StackArgument(call.stack);
      out_ += "}}";
    }

    const std::string& name = capture_.strings[call.name];
    const bool driver = name.starts_with("cu") && !name.starts_with("cuda");
    BeginSpan(options_.tensorboard ? "Runtime"
              : driver             ? "cuda_driver"
                                   : "cuda_runtime",
              Quoted(call.name), track, call.start, call.end, external_id);
    file_.Print(",\"correlation\":{}", CorrelationOf(index, correlations_.Of(call)));
    if (call.sequence) file_.Print(",\"Sequence number\":{}", call.sequence - 1);
    if (call.library) out_.append(",\"library\":").append(Quoted(call.library));
    OperatorArguments(call);
    if (!options_.tensorboard) StackArgument(call.stack);
    out_ += "}}";
    if (!flow_due_[index]) return;
    Begin('s', "ac2g", "\"ac2g\"", track, call.start);
    file_.Print(",\"id\":{}}}", index + 1);
  }

  // TensorBoard joins on the id alone, so there each call has its own.
  uint32_t CorrelationOf(uint32_t call, uint32_t recorded) const {
    return options_.tensorboard ? call + 1 : recorded;
  }

  void WriteUnnestedRanges() {
    for (size_t id = 0; const Range& range : capture_.ranges) {
      if (Nests(range)) continue;
      const bool mark = range.kind == RangeKind::kMark;
      Begin(mark ? 'i' : 'b', "nvtx", Quoted(range.name), TrackOf(range.thread), range.start);
      file_.Print(R"(,"s":"t","id":{},"args":{{"External id":0)", ++id);
      RangeArguments(range);
      if (mark) continue;
      Begin('e', "nvtx", Quoted(range.name), TrackOf(range.thread), range.end);
      file_.Print(",\"id\":{}}}", id);
    }
  }

  // Steps get a track of their own, where they cannot cross a thread's ranges.
  Track StepTrack(int64_t pid) {
    if (step_tracks_.insert(pid).second)
      Metadata("thread_name", {pid, kStepTrack}, "name", "steps");
    return {pid, kStepTrack};
  }

  // As PyTorch's tools know steps. Where the job marked a step itself, they must not count it
  // twice.
  void WriteMarkedSteps() {
    std::set<std::pair<uint32_t, Nanos>> own;
    for (const Range& range : capture_.ranges) {
      if (IsStepName(capture_.strings[range.name])) own.emplace(range.thread, range.start);
    }
    for (const MarkedStep& step : capture_.steps) {
      const Track thread = TrackOf(step.thread);
      const bool is_there = own.contains({step.thread, step.start});
      BeginSpan("user_annotation",
                fmt::format(R"("{}#{}")", is_there ? "step" : "ProfilerStep", step.number),
                StepTrack(thread.pid), step.start, step.end, 0);
      file_.Print(
          R"(,"Thread":{},"Range kind":"annotation","Domain":"{}","Start delay":{},"End delay":{},"Found from":{}}}}})",
          thread.tid, kStepRangeDomain, step.start_delay, step.end_delay, Quoted(step.found_from));
    }
  }

  void WriteSteps() {
    if (has_steps_ || capture_.processes.empty()) return;
    const Track track = StepTrack(tracks_.processes[0]);
    uint64_t id = capture_.ranges.size() + capture_.calls.size();
    for (const Step& step : options_.steps) {
      const Nanos start = std::max(step.start, options_.origin);
      BeginSpan("cpu_op", fmt::format("\"ProfilerStep#{}\"", step.number), track, start,
                std::max(start, step.end - 1), ++id);
      out_ += "}}";
    }
  }

  std::string DescribeConfig(const LaunchConfig& config, const Device& device) const {
    if (!config.grid_x) return "";
    std::string text = fmt::format(
        R"(,"grid":[{},{},{}],"block":[{},{},{}],"registers per thread":{},"shared memory":{})",
        config.grid_x, config.grid_y, config.grid_z, config.block_x, config.block_y, config.block_z,
        config.registers, uint64_t{config.static_shared_bytes} + config.dynamic_shared_bytes);
    if (config.static_shared_bytes)
      text += fmt::format(R"(,"static shared memory":{})", config.static_shared_bytes);
    if (config.local_bytes)
      text += fmt::format(R"(,"local memory per thread":{})", config.local_bytes);
    if (!device.sm_count) return text;
    const double blocks = BlockCount(config) / device.sm_count;
    text += fmt::format(R"(,"blocks per SM":{:.6f})", blocks);
    // As PyTorch estimates it: the theoretical share, less what too few blocks leave empty.
    if (const auto occupancy = TheoreticalOccupancy(config, device);
        occupancy && occupancy->blocks_per_sm) {
      const double filled = std::min(1.0, blocks / occupancy->blocks_per_sm);
      text += fmt::format(R"(,"est. achieved occupancy %":{})",
                          std::lround(100 * occupancy->share * filled));
    }
    return text;
  }

  template <class Work>
  void WriteWork(const Work& work) {
    const Stream& stream = capture_.streams[work.stream];
    const Device& device = capture_.devices[stream.device];
    const auto stream_id = StreamId(stream.id);
    // Spans of one track must nest, so work that overlaps on one stream gets more tracks.
    Lanes& lanes = lanes_[{stream.device, stream.id}];
    const size_t lanes_before = lanes.size();
    const uint32_t lane = lanes.Place(work.start, work.end);
    const Track track{tracks_.devices[stream.device],
                      static_cast<int64_t>(stream_id + lane * uint64_t{1'000'000})};
    if (lanes.size() > lanes_before) {
      Metadata("thread_name", track, "name",
               fmt::format("stream {}{}", stream_id, lane ? fmt::format(" ({})", lane + 1) : ""));
    }

    const uint32_t external_id = work.call == kNone ? 0 : external_ids_[work.call];
    if constexpr (std::is_same_v<Work, Kernel>) {
      const LaunchConfig& config = capture_.configs[work.config];
      BeginSpan("kernel", Quoted(config.name), track, work.start, work.end, external_id);
      auto& [described_for, text] = configs_[work.config];
      if (std::exchange(described_for, &device) != &device) text = DescribeConfig(config, device);
      out_ += text;
    } else {
      BeginSpan(work.kind == CopyKind::kMemset ? "gpu_memset" : "gpu_memcpy",
                Quote(NameOfCopy(work)), track, work.start, work.end, external_id);
      const auto length = static_cast<double>(std::max<Nanos>(work.end - work.start, 1));
      file_.Print(R"x(,"bytes":{},"memory bandwidth (GB/s)":{:.6f})x", work.bytes,
                  work.bytes / length);
    }
    if (work.graph)
      file_.Print(R"(,"graph id":{},"graph node id":{})", work.graph, work.graph_node);
    file_.Print(R"(,"device":{},"context":{},"stream":{},"correlation":{}}}}})", device.ordinal,
                stream.context, stream_id, CorrelationOf(work.call, work.correlation));
    // An arrow has one head, so a graph's goes to its first work.
    if (work.call == kNone || !flow_due_[work.call]) return;
    flow_due_[work.call] = false;
    Begin('f', "ac2g", "\"ac2g\"", track, work.start);
    file_.Print(R"(,"bp":"e","id":{}}})", work.call + 1);
  }

  void WriteMemory() {
    // PyTorch's allocator gets its memory from CUDA's, so TensorBoard would count it twice.
    const bool only_pytorch =
        options_.tensorboard && std::ranges::any_of(capture_.memory, [](const MemoryEvent& event) {
          return event.allocator == Allocator::kPyTorch;
        });
    std::map<uint32_t, uint64_t> growth;
    for (MemoryEvent event : capture_.memory) {
      if (only_pytorch && event.allocator == Allocator::kCuda) continue;
      if (options_.tensorboard && event.total_allocated < 0) {
        const auto total = static_cast<int64_t>(growth[event.device] += event.bytes);
        event.total_allocated = event.total_reserved = std::max<int64_t>(total, 0);
      }
      WriteMemoryEvent(R"("[memory]")", event);
    }
    for (const MemoryEvent& request : capture_.failed_allocations)
      WriteMemoryEvent(R"("[OutOfMemory]")", request);
  }

  void WriteMemoryEvent(std::string_view quoted_name, const MemoryEvent& event) {
    const bool on_host = event.device == kNone;
    Begin('i', "cpu_instant_event", quoted_name, TrackOf(event.thread), event.start);
    file_.Print(
        R"(,"s":"t","args":{{"Device Type":{:d},"Device Id":{},"Bytes":{},"Allocator":"{}")",
        !on_host, on_host ? int64_t{-1} : capture_.devices[event.device].ordinal, event.bytes,
        LabelOf(event.allocator));
    if (event.address) file_.Print(",\"Addr\":{}", event.address);
    if (event.total_allocated >= 0) file_.Print(",\"Total Allocated\":{}", event.total_allocated);
    if (event.total_reserved >= 0) file_.Print(",\"Total Reserved\":{}", event.total_reserved);
    if (!options_.tensorboard) StackArgument(event.stack);
    out_ += "}}";
  }

  // As metadata, which other readers pass over.
  void WriteNodesAndWaits() {
    for (const CapturedNode& node : capture_.captured_nodes) {
      Begin('M', "__metadata", R"("graph_node")", {tracks_.processes[node.process], 0},
            options_.origin);
      file_.Print(R"(,"args":{{"graph id":{},"graph node id":{},"correlation":{},"kernel":{})",
                  node.graph, node.graph_node, node.correlation, Quoted(node.kernel));
      OperatorArguments(node);
      StackArgument(node.stack);
      out_ += "}}";
    }
    for (const CallWait& wait : capture_.waits) {
      Begin('M', "__metadata", R"("wait")", {tracks_.processes[wait.process], 0},
            std::max(wait.start, options_.origin));
      file_.Print(R"(,"args":{{"correlation":{},"stream":{},"wait_on_stream":{},)"
                  R"("wait_on_cuda_event_record_corr_id":{}}}}})",
                  wait.correlation, StreamId(wait.stream), StreamId(wait.event_stream),
                  wait.event_correlation);
    }
  }

  void WriteCounters() {
    if (capture_.processes.empty()) return;
    for (const CounterSample& sample : capture_.counters) {
      if (!std::isfinite(sample.value)) continue;
      const CounterTrack& counter = capture_.counter_tracks[sample.track];
      const int64_t pid = counter.device != kNone
                              ? tracks_.devices[counter.device]
                              : tracks_.processes[ProcessOfCounter(capture_, counter)];
      Begin('C', "counter", Quoted(counter.name), {pid, 0}, sample.start);
      if (counter.device != kNone)
        file_.Print(",\"id\":{}", capture_.devices[counter.device].ordinal);
      file_.Print(R"(,"args":{{{}:{}}}}})", counter.unit ? Quoted(counter.unit) : "\"value\"",
                  sample.value);
    }
  }

  const Capture& capture_;
  const KinetoOptions& options_;
  ExportFile& file_;
  std::string& out_;
  KinetoTracks tracks_;
  bool first_ = true;
  bool has_steps_ = false;
  std::set<int64_t> step_tracks_;
  OuterCorrelations correlations_{capture_};
  uint64_t first_stream_ = 0;

  std::vector<std::string> quoted_;                             // by string
  std::vector<std::pair<const Device*, std::string>> configs_;  // by config
  std::unordered_map<StringId, std::string> details_;
  StackId last_stack_ = 0;
  std::string last_stack_text_;

  std::vector<bool> flow_due_;          // by call: it launched work that has no arrow yet
  std::vector<uint32_t> external_ids_;  // by call
  std::vector<Nanos> ends_;             // by range, as written for TensorBoard
  std::map<std::pair<uint32_t, uint64_t>, Lanes> lanes_;
};

}  // namespace

void WriteKineto(const Capture& capture, const KinetoOptions& options, ExportFile& file) {
  KinetoWriter(capture, options, file).Run();
}

}  // namespace gputap

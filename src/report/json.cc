#include <algorithm>

#include "analysis/wording.h"
#include "base/json_writer.h"
#include "frameworks/kernel_names.h"
#include "report/collectives.h"
#include "report/compiled.h"
#include "report/efficiency.h"
#include "report/graphs.h"
#include "report/kernel.h"
#include "report/memory.h"
#include "report/modules.h"
#include "report/phases.h"
#include "report/render.h"
#include "report/replay.h"

namespace gputap {
namespace {

constexpr int kSchema = 1;
// Kernels are never cut, so that their totals add up.
constexpr size_t kMostRows = 1000;

template <class T>
std::optional<T> If(bool known, T value) {
  return known ? std::optional(value) : std::nullopt;
}

std::optional<std::string_view> Text(std::string_view text) { return If(!text.empty(), text); }

std::optional<std::string_view> NameOf(Release release) {
  if (release == Release::kUnknown || release == Release::kNotEntered) return std::nullopt;
  return release == Release::kSoft ? "soft" : "full";
}

class JsonReport {
 public:
  explicit JsonReport(const Report& report) : report_(report) {}

  std::string Write() {
    json_.BeginObject().Field("schema", kSchema);
    json_.Field("start_ns", report_.start).Field("duration_ns", report_.end - report_.start);
    List("incidents", report_.incidents);
    json_.Key("findings").BeginArray();
    for (const Finding& finding : report_.findings) WriteFinding(json_, report_, finding);
    json_.End();
    WriteStandstill();
    List("processes", report_.processes, SIZE_MAX);
    List("gpus", report_.gpus, SIZE_MAX);
    WriteTogether(json_, report_);
    WriteSteps();
    WriteCriticalPath(json_, report_);
    List("kinds", report_.kinds);
    List("modules", report_.modules, kMostRows,
         [&](const ModuleRow& row) { WriteModule(json_, report_, row); });
    List("graphs", report_.graphs.rows, kMostRows,
         [&](const GraphRow& row) { WriteGraph(json_, report_, row); });
    List("compiled_kernels", report_.compiled, kMostRows,
         [&](const CompiledRow& row) { WriteCompiledKernel(json_, report_, row); });
    WriteEfficiency(json_, report_, kMostRows);
    List("kernels", report_.kernels, SIZE_MAX);
    json_.Key("profiles").BeginArray();
    for (const ProfileReport& profile : report_.profiles) WriteProfile(json_, report_, profile);
    json_.End();
    List("lines", report_.lines);
    List("gaps", report_.gaps);
    List("copies", report_.copies);
    List("collectives", report_.collectives, kMostRows,
         [&](const CollectiveRow& row) { WriteCollective(json_, row); });
    List("calls", report_.calls);
    json_.Key("launch_latency").BeginObject().Field("count", report_.launch_latency.count);
    WriteSpread(json_, report_.launch_latency);
    json_.End();
    List("ranges", report_.ranges);
    List("operators", report_.operators);
    List("libraries", report_.libraries, kMostRows, [&](const RangeRow& row) {
      json_.Field("name", Name(row.name)).Field("count", row.count).Field("gpu_ns", row.gpu_time);
    });
    WriteMemory();
    WriteQuality();
    json_.End();
    return json_.Take() + '\n';
  }

 private:
  const std::string& Name(StringId id) const { return report_.Name(id); }

  template <class Row, class Visitor>
  void List(std::string_view key, const std::vector<Row>& rows, size_t most, Visitor fields) {
    json_.Key(key).BeginArray();
    for (size_t i = 0; i < std::min(most, rows.size()); ++i) {
      json_.BeginObject();
      fields(rows[i]);
      json_.End();
    }
    json_.End();
    if (rows.size() > most) json_.Field(fmt::format("{}_left_out", key), rows.size() - most);
  }

  template <class Row>
  void List(std::string_view key, const std::vector<Row>& rows, size_t most = kMostRows) {
    List(key, rows, most, [&](const Row& row) { Fields(row); });
  }

  void Texts(std::string_view key, const std::vector<std::string>& texts) {
    json_.Key(key).BeginArray();
    for (const std::string& text : texts) json_.Value(text);
    json_.End();
  }

  void Owner(uint32_t index) {
    const Process process = index == kNone ? Process{} : report_.processes[index].process;
    json_.Field("pid", If(index != kNone, process.pid));
    json_.Field("rank", If(process.rank >= 0, process.rank));
  }

  void Fields(const ProcessReport& row) {
    const Process& process = row.process;
    Owner(&row - report_.processes.data());
    json_.Field("inner_pid", If(process.inner_pid, process.inner_pid));
    json_.Field("world_size", If(process.world_size, process.world_size));
    json_.Field("host", Text(Name(process.host))).Field("command", Text(Name(process.command)));
    json_.Key("properties").BeginObject();
    for (const auto& [key, value] : row.properties) json_.Field(key, value);
    json_.End();
    Texts("notices", row.notices);
    json_.Field("release", NameOf(row.release));
    json_.Field("job_exited", row.release == Release::kJobExited).Field("dropped", row.dropped);
    json_.Field("traced_ns", If(row.traced, row.traced));
    json_.Key("steps").BeginObject().Field("count", row.steps.list.size());
    json_.Field("median_ns", If(!row.steps.list.empty(), row.median_step));
    json_.Field("source", Text(row.steps.found_from)).End();
  }

  void Fields(const GpuReport& gpu) {
    json_.Field("device", gpu.device.ordinal);
    Owner(gpu.process);
    json_.Field("name", Text(Name(gpu.device.name))).Field("uuid", Text(Name(gpu.device.uuid)));
    json_.Field("sm_count", If(gpu.device.sm_count, gpu.device.sm_count));
    json_.Field("kernel_count", gpu.kernel_count).Field("kernel_ns", gpu.kernel_time);
    json_.Field("span_ns", gpu.span).Field("busy_ns", gpu.split.busy());
    json_.Field("idle_ns", gpu.span - gpu.split.busy())
        .Field("compute_ns", gpu.split[Part::kCompute]);
    json_.Field("comm_ns", gpu.communication).Field("overlap_ns", gpu.overlap());
    json_.Field("copy_ns", gpu.copying).Field("copy_overlap_ns", gpu.copy_overlap);
    WriteSplit(json_.Key("split"), gpu.split);
    WriteSplit(json_.Key("median_step"), gpu.median_step);
    WriteSplit(json_.Key("normal_steps"), gpu.normal_steps);
    WriteSplit(json_.Key("slow_steps"), gpu.slow_steps);
    json_.Key("counters").BeginObject();
    for (const auto& [name, counter] : gpu.counters) {
      json_.Key(name).BeginObject().Field("unit", counter.unit).Field("mean", counter.mean());
      json_.Field("min", counter.min).Field("max", counter.max).End();
    }
    json_.End().Key("alignment");
    if (!gpu.alignment) {
      json_.Null();
      return;
    }
    const Alignment& alignment = *gpu.alignment;
    json_.BeginObject().Field("clock_offset_ns", alignment.clock_offset);
    json_.Field("clock_error_ns", alignment.clock_error).Field("collectives", alignment.matched);
    json_.Field("arrived_last", alignment.arrived_last).Field("waited_ns", alignment.waited).End();
  }

  void WriteSteps() {
    json_.Key("steps").BeginObject().Field("count", report_.step_count);
    WriteSpread(json_, report_.step_time);
    json_.Key("on_gpu").BeginObject();
    WriteSpread(json_, report_.step_on_gpu);
    json_.End().Field("source", Text(report_.step_source));
    json_.Field("untraced_ns", report_.untraced_step);
    json_.Field("certain", If(report_.step_count, report_.steps_are_certain));
    List("kinds", report_.phases, kMostRows, [&](const PhaseRow& row) { WritePhase(json_, row); });
    for (const ProcessReport& process : report_.processes) {
      if (process.steps.list.size() != report_.step_count) continue;
      List("list", process.steps.list, kMostRows, [&](const Step& step) {
        json_.Field("start_ns", step.start).Field("duration_ns", step.duration());
        json_.Field("work_ns", step.work_end - step.start);
        const size_t index = &step - process.steps.list.data();

        json_.Field("gpu_start_ns", step.on_gpu.start)
            .Field("gpu_duration_ns", step.on_gpu.duration());
        json_.Field("slow", step.is_slow());
        WriteBatch(json_, step);
        if (!process.step_activity.empty())
          WriteActivity(json_, report_, report_.sampling.OfStep(process.step_activity[index]));
      });
      break;
    }
    json_.End();
  }

  void Fields(const KernelRow& row) {
    const KernelUse& use = row.main_use;
    const LaunchConfig& config = use.config;
    json_.Field("name", Name(row.name)).Field("short_name", row.short_name);
    json_.Field("count", row.time.count).Field("total_ns", row.time.total);
    WriteSpread(json_, row.time);
    const Occupancy occupancy = use.occupancy.value_or(Occupancy{});
    json_.Field("occupancy", If(use.occupancy.has_value(), occupancy.share));
    json_.Field("occupancy_limit", Text(occupancy.limit));
    const bool known = config.grid_x;
    const auto triple = [&](uint32_t x, uint32_t y, uint32_t z) {
      return known ? fmt::format("[{}, {}, {}]", x, y, z) : "null";
    };
    json_.Key("grid").Raw(triple(config.grid_x, config.grid_y, config.grid_z));
    json_.Key("block").Raw(triple(config.block_x, config.block_y, config.block_z));
    json_.Field("registers", If(config.registers, config.registers));
    json_.Field("shared_bytes",
                If(known, uint64_t{config.static_shared_bytes} + config.dynamic_shared_bytes));
    json_.Field("local_bytes", If(known, config.local_bytes));
    json_.Field("library", Text(Name(report_.places->site(use.site).library)));
    json_.Field("communication", use.kind == WorkKind::kCommunication)
        .Field("kind", NameOf(use.kind));
    WriteRoofline(json_, row.roofline, row.time.total);
    WriteActivity(json_, report_, report_.sampling.OfKernel(row.activity));
    WriteSite(json_, report_, use.site);
  }

  void Fields(const KindRow& row) {
    json_.Field("kind", NameOf(row.kind)).Field("count", row.count).Field("gpu_ns", row.gpu_time);
  }

  void Fields(const StandstillGroup& group) {
    const Standstill& place = group.place;
    json_.Field("doing", NameOf(place.doing));
    List("processes", group.processes, SIZE_MAX, [&](uint32_t process) { Owner(process); });
    WriteSite(json_, report_, place.site);
    Host(place.state, place.system_call);
    json_.Field("call", Text(place.cuda_call)).Field("collective", Text(place.collective));
  }

  void WriteStandstill() {
    json_.Key("standstill");
    if (!report_.standstill) {
      json_.Null();
      return;
    }
    const HangVerdict& verdict = *report_.standstill;
    json_.BeginObject()
        .Field("kind", NameOf(verdict.kind))
        .Field("duration_ns", verdict.end - verdict.start);
    List("groups", verdict.groups);
    json_.End();
  }

  void Fields(const LineRow& row) {
    WriteLine(json_, report_, row.line);
    json_.Field("count", row.count).Field("gpu_ns", row.gpu_time);
    WriteRoofline(json_, row.roofline, row.gpu_time);
    WriteActivity(json_, report_, report_.sampling.OfKernel(row.activity));
    if (!row.library_lines.empty()) List("library_lines", row.library_lines);
  }

  void Host(HostState state, std::string_view system_call) {
    json_.Field("state", If(state != HostState::kUnknown, NameOf(state)));
    json_.Field("system_call", Text(system_call));
  }

  void Fields(const Blame& row) {
    json_.Field("cause", NameOf(row.cause.part));
    WriteSite(json_, report_, row.cause.site);
    Host(row.cause.state, Name(row.cause.system_call));
    json_.Field("call", Text(Name(row.cause.work)));
    json_.Field("count", row.count).Field("total_ns", row.total);
    json_.Field("longest_ns", If(row.longest, row.longest))
        .Field("longest_start_ns", row.longest_start);
  }

  void Fields(const CopyUse& row) {
    json_.Field("kind", NameOf(row.kind)).Field("source", NameOf(row.source));
    json_.Field("destination", NameOf(row.destination)).Field("count", row.count);
    json_.Field("bytes", row.bytes).Field("total_ns", row.total).Field("exposed_ns", row.exposed);
    json_.Field("bytes_per_second", If(row.total && row.bytes, Share(row.bytes, row.total) * 1e9));
  }

  void Fields(const CallRow& row) {
    json_.Field("name", Name(row.name)).Field("count", row.count);
    json_.Field("total_ns", row.total).Field("max_ns", row.longest);
  }

  void Fields(const RangeRow& row) {
    json_.Field("name", Name(row.name)).Field("domain", Text(Name(row.domain)));
    json_.Field("kind", NameOf(row.kind)).Field("count", row.count);
    json_.Field("host_ns", row.host_time).Field("gpu_ns", row.gpu_time);
    json_.Field("self_gpu_ns", row.self_gpu_time);
    WriteActivity(json_, report_, report_.sampling.OfRange(row.activity, row.count));
  }

  void Fields(const MemoryPeak& peak) {
    Owner(peak.process);
    json_.Field("device", peak.device).Field("allocator", NameOf(peak.allocator));
    json_.Field("peak_bytes", peak.bytes).Field("time_ns", peak.time);
    json_.Field("reserved_bytes", If(peak.reserved >= 0, peak.reserved));
    json_.Field("is_growth", peak.is_growth);
  }

  void Fields(const AllocationRow& row) {
    WriteLine(json_, report_, row.line);
    json_.Field("allocator", NameOf(row.allocator)).Field("count", row.count);
    json_.Field("bytes", row.bytes).Field("largest_bytes", row.largest);
  }

  void WriteMemory() {
    std::optional<int64_t> peak;
    for (const MemoryPeak& pool : report_.memory_peaks) {
      const bool on_gpu =
          pool.allocator == Allocator::kCuda || pool.allocator == Allocator::kPyTorch;
      if (on_gpu && !peak) peak = pool.bytes;
    }
    json_.Key("memory").BeginObject().Field("peak_bytes", peak);
    WriteAtPeak(json_, report_, kMostRows);
    List("out_of_memory", report_.out_of_memory, kMostRows, [&](const OutOfMemory& row) {
      Owner(row.held.process);
      WriteOutOfMemory(json_, report_, row, kMostRows);
    });
    List("pools", report_.memory_peaks);
    List("lines", report_.allocations);
    json_.End();
  }

  void Fields(const IncidentReport::Work& work) {
    json_.Field("name", work.name).Field("short_name", ShortKernelName(work.name));
    json_.Field("stream", work.stream);
    json_.Field("duration_ns", If(work.duration, work.duration));
    WriteSite(json_, report_, work.site);
  }

  void Fields(const IncidentReport::ThreadStack& stack) {
    Owner(stack.thread.process);
    json_.Field("tid", stack.thread.tid).Field("name", Text(Name(stack.thread.name)));
    Host(stack.state, Name(stack.system_call));
    List("stack", stack.frames, kMostRows, [&](LineId line) { WriteLine(json_, report_, line); });
  }

  void Fields(const IncidentReport& row) {
    const Incident& incident = row.incident;
    json_.Field("kind", Name(incident.kind)).Field("detail", Name(incident.detail));
    Owner(incident.process);
    json_.Field("start_ns", incident.start).Field("duration_ns", incident.end - incident.start);
    WriteSite(json_, report_, row.host.site);
    Host(row.host.state, Name(row.host.system_call));
    json_.Field("sampled_ns", row.host_time).Key("longest_work");
    if (row.longest_work) {
      json_.BeginObject();
      Fields(*row.longest_work);
      json_.End();
    } else {
      json_.Null();
    }
    List("unfinished", row.unfinished);
    List("threads", row.threads);
  }

  void WriteQuality() {
    uint64_t dropped = 0;
    Nanos traced = 0, cost = 0, longest_pause = 0;
    bool job_exited = false;
    std::vector<std::string> notices = report_.notices;
    for (const ProcessReport& process : report_.processes) {
      dropped += process.dropped;
      traced += process.traced;
      cost += process.cost;
      longest_pause = std::max(longest_pause, process.longest_pause);
      job_exited |= process.release == Release::kJobExited;
      for (const std::string& notice : process.notices) {
        if (std::find(notices.begin(), notices.end(), notice) == notices.end()) {
          notices.push_back(notice);
        }
      }
    }
    json_.Key("quality").BeginObject().Field("complete", report_.complete);
    json_.Field("dropped", dropped).Field("unfinished", report_.unfinished);
    json_.Field("kernels_with_stack", Share(report_.kernels_with_line, report_.kernel_count));
    json_.Field("gpu_time_with_line", Share(report_.gpu_time_with_line, report_.gpu_time));
    const Graphs& graphs = report_.graphs;
    json_.Field("gpu_time_with_own_line",
                Share(report_.gpu_time_with_line - graphs.time_with_line, report_.gpu_time));
    json_.Field("gpu_time_with_inferred_line",
                Share(graphs.time_with_inferred_line, report_.gpu_time));
    json_.Field("gpu_time_on_replay_call", Share(graphs.TimeOnReplayCall(), report_.gpu_time));
    json_.Field("release", ReleaseOf(report_)).Field("job_exited", job_exited);
    const auto was_entered = [](const ProcessReport& process) {
      return process.release != Release::kNotEntered;
    };
    json_.Field("entered", If(traced, std::ranges::all_of(report_.processes, was_entered)));
    json_.Field("estimated_cost", If(traced && cost, Share(cost, traced)));
    json_.Field("longest_pause_ns", If(traced, longest_pause));
    Texts("notices", notices);
    json_.End();
  }

  const Report& report_;
  JsonWriter json_;
};

}  // namespace

std::optional<std::string_view> ReleaseOf(const Report& report) {
  std::optional<std::string_view> worst;
  for (const ProcessReport& process : report.processes) {
    if (process.release == Release::kSoft || !worst) worst = NameOf(process.release);
  }
  return worst;
}

void WriteLine(JsonWriter& json, const Report& report, LineId id) {
  const Frame& frame = report.places->line(id);
  json.Field("file", Text(report.Name(frame.file)));
  json.Field("line", If(frame.line, frame.line));
  json.Field("function", Text(report.Name(frame.function)));
}

void WriteSite(JsonWriter& json, const Report& report, SiteId id) {
  const Site& site = report.places->site(id);
  WriteLine(json, report, site.line);
  if (site.library_line) {
    WriteLine(json.Key("library_line").BeginObject(), report, site.library_line);
    json.End();
  }
  json.Field("range", Text(report.Name(site.range)));
}

void WriteSpread(JsonWriter& json, const Spread& time) {
  const bool known = time.count;
  json.Field("mean_ns", If(known, time.mean())).Field("median_ns", If(known, time.median));
  json.Field("p99_ns", If(known, time.p99));
  json.Field("min_ns", If(known, time.min)).Field("max_ns", If(known, time.max));
}

void WriteActivity(JsonWriter& json, const Report& report, const ActivityReading& reading) {
  if (!report.sampling.interval) return;
  json.Key("counters").BeginObject();
  for (size_t i = 0; i < kActivityNames.size(); ++i)
    json.Field(kActivityNames[i], reading.shares[i]);
  json.Field("cannot_tell", Text(reading.doubt)).End();
}

void WriteSplit(JsonWriter& json, const TimeSplit& split) {
  if (!split.total()) {
    json.Null();
    return;
  }
  json.BeginObject().Field("total_ns", split.total());
  for (size_t i = 0; i < kPartCount; ++i) {
    const auto part = static_cast<Part>(i);
    if (part == Part::kInput) json.Field("idle_ns", split.idle()).Key("idle").BeginObject();
    json.Field(fmt::format("{}_ns", NameOf(part)), split[part]);
  }
  json.End().End();
}

void WriteFinding(JsonWriter& json, const Report& report, const Finding& finding) {
  json.BeginObject().Field("id", finding.id).Field("title", finding.title);
  json.Field("evidence", finding.evidence).Field("advice", finding.advice);
  json.Field("gain_ns", finding.gain).Field("gain_share", finding.share);
  json.Field("expected_share", finding.expected_share);
  if (finding.bytes) json.Field("gain_bytes", finding.bytes);
  json.Field("gain_is_upper_bound", true).Field("minor", finding.IsMinor());
  WriteSite(json, report, finding.site);
  json.Field("start_ns", If(finding.end, finding.start));
  json.Field("end_ns", If(finding.end, finding.end));
  json.Key("gpus").BeginArray();
  for (const uint32_t gpu : finding.gpus) json.Value(gpu);
  json.End().End();
}

std::string ReportJson(const Report& report) { return JsonReport(report).Write(); }

}  // namespace gputap

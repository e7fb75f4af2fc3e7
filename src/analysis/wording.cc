#include "analysis/wording.h"

#include "base/text.h"

namespace gputap {
namespace {

template <class Enum>
std::string_view Pick(Enum value, std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? names.begin()[index] : "unknown";
}

}  // namespace

std::string_view NameOf(Part part) {
  return Pick(part,
              {"compute", "exposed_comm", "exposed_copy", "input", "launch", "host_stall", "sync",
               "allocation", "module_load", "other_stream", "queued", "requests", "unknown"});
}

std::string_view NameOf(CopyKind kind) {
  return Pick(kind, {"unknown", "host_to_device", "device_to_host", "device_to_device",
                     "host_to_host", "peer_to_peer", "memset"});
}

std::string_view NameOf(MemoryKind kind) {
  return Pick(kind, {"unknown", "pageable", "pinned", "device", "array", "managed"});
}

std::string_view NameOf(RangeKind kind) {
  return Pick(kind, {"nvtx", "nvtx_async", "mark", "annotation", "operator", "backward",
                     "python_function"});
}

std::string_view NameOf(HostState state) {
  return Pick(state, {"unknown", "running", "waiting_for_cpu", "blocked", "throttled", "stopped",
                      "collecting_garbage"});
}

std::string_view NameOf(Allocator allocator) {
  return Pick(allocator, {"cuda", "pinned_host", "pytorch", "pytorch_host"});
}

std::string_view NameOf(HangKind kind) {
  return Pick(kind, {"idle", "absent_rank", "mismatched_collectives", "dead_rank", "gpu_error",
                     "endless_kernel", "all_ranks_wait", "lock", "gil", "data_loader", "stopped",
                     "blocked"});
}

std::string_view NameOf(Doing doing) {
  return Pick(doing,
              {"works", "waits_for_gpu", "waits_in_collective", "waits_for_work", "waits_for_data",
               "waits_for_lock", "holds_gil", "blocked", "runs_host_code", "stopped", "ended"});
}

std::string_view Describe(Part part) {
  return Pick(part,
              {"compute", "exposed communication", "exposed copies", "waiting for input",
               "waiting for a launch", "host stalled", "after a synchronisation",
               "allocating or freeing", "compiling or loading code", "waiting on another stream",
               "between queued kernels", "waiting for requests", "cause unknown"});
}

std::string DescribeState(HostState state, std::string_view system_call) {
  if (state == HostState::kBlocked && !system_call.empty()) {
    return fmt::format("blocked in {}", system_call);
  }
  return std::string(Pick(state, {"", "running", "waiting for a CPU", "blocked",
                                  "throttled by its cgroup", "stopped", "collecting garbage"}));
}

std::string DescribeDetail(const Report& report, const Cause& cause) {
  if (cause.at_graph_break) return "at a graph break";
  return cause.work ? report.Name(cause.work)
                    : DescribeState(cause.state, report.Name(cause.system_call));
}

std::string Describe(const Report& report, const Cause& cause) {
  const std::string more = DescribeDetail(report, cause);
  if (more.empty() || !IsIdle(cause.part)) return std::string(Describe(cause.part));
  return fmt::format("{}: {}", Describe(cause.part), more);
}

std::string Describe(const CopyUse& copy) {
  std::string text(NameOf(copy.kind));
  for (char& c : text) c = c == '_' ? ' ' : c;
  const MemoryKind host = copy.kind == CopyKind::kHostToDevice ? copy.source : copy.destination;
  if (!copy.crosses_bus() || host == MemoryKind::kUnknown) return text;
  return fmt::format("{} ({})", text, NameOf(host));
}

std::string Describe(const Report& report, const GpuReport& gpu) {
  const Process& process = report.processes[gpu.process].process;
  if (report.processes.size() == 1) return fmt::format("GPU {}", gpu.device.ordinal);
  if (process.rank < 0) return fmt::format("GPU {} of pid {}", gpu.device.ordinal, process.pid);
  for (const GpuReport& other : report.gpus) {
    if (&other != &gpu && other.process == gpu.process) {
      return fmt::format("rank {} GPU {}", process.rank, gpu.device.ordinal);
    }
  }
  return fmt::format("rank {}", process.rank);
}

std::string RankOrPid(const Process& process) {
  return process.rank >= 0 ? fmt::format("rank {}", process.rank)
                           : fmt::format("pid {}", process.pid);
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", FormatCount(count), noun, count == 1 ? "" : "s");
}

std::string FormatFlopRate(double flops_per_second) {
  const bool is_tera = flops_per_second >= 1e12;
  return fmt::format("{} {}FLOP/s", ThreeDigits(flops_per_second / (is_tera ? 1e12 : 1e9)),
                     is_tera ? 'T' : 'G');
}

std::string FormatRate(const Roofline& roofline) {
  // Without peaks, which of the two limits it is a guess. No GPU has under ten FLOPs for each byte.
  constexpr double kLeastBalance = 10;
  const bool computes = roofline.rated > 0 ? roofline.IsUnderCompute()
                                           : roofline.flops > kLeastBalance * roofline.bytes;
  return computes ? FormatFlopRate(Share(roofline.flops, roofline.covered) * kSecond)
                  : FormatBandwidth(roofline.bytes, static_cast<Nanos>(roofline.covered));
}

std::string FormatBandwidth(double bytes, Nanos time) {
  return time > 0 && bytes > 0 ? FormatBytes(bytes * kSecond / time) + "/s" : "";
}

}  // namespace gputap

#include "analysis/time/kernels.h"

namespace gputap {
namespace {

// A launch call returns well within this, unless it waits.
constexpr Nanos kLongKernel = 30 * kMicrosecond;

}  // namespace

KernelCounts CountKernels(const Model& model, const Scope& scope, const JoinedCounters& counters) {
  struct Slot {
    uint32_t use;
    Durations* durations;
  };
  const Capture& capture = model.capture;
  IdsMap<Slot> slots;
  std::vector<uint32_t> last_uses(capture.streams.size(), kNone);
  KernelCounts counts{std::vector<GpuKernels>(capture.devices.size())};
  for (const Kernel& kernel : capture.kernels) {
    if (!scope.Holds(kernel)) continue;
    const uint32_t device = capture.streams[kernel.stream].device;
    GpuKernels& gpu = counts.gpus[device];
    const Origin& origin = model.OriginOf(kernel);
    const WorkKind kind = model.KindOf(kernel);
    const bool at_start_up =
        kernel.start < model.process(capture.devices[device].process).start_up_end;
    const uint32_t sort =
        device << 8 | static_cast<uint32_t>(kind) << 2 | origin.recomputes << 1 | at_start_up;
    const auto [slot, added] =
        slots.try_emplace(Ids{sort, kernel.config, origin.site, origin.operation});
    if (added) {
      LaunchConfig config = capture.configs[kernel.config];
      config.name = model.Name(config.name);
      config.mangled_name = 0;
      slot->second = {static_cast<uint32_t>(gpu.kernels.size()), &counts.durations[config.name]};
      gpu.kernels.push_back({.config = config,
                             .occupancy = TheoreticalOccupancy(config, capture.devices[device]),
                             .site = origin.site,
                             .kind = kind,
                             .at_start_up = at_start_up,
                             .first_start = kernel.start,
                             .operation = origin.operation,
                             .in_backward = origin.in_backward,
                             .recomputes = origin.recomputes,
                             .checkpoint_site = model.Read(origin.stack).checkpoint_site});
    }
    const Nanos duration = std::max<Nanos>(0, kernel.end - kernel.start);
    KernelUse& use = gpu.kernels[slot->second.use];
    if (const uint32_t last = std::exchange(last_uses[kernel.stream], slot->second.use);
        last != kNone) {
      use.previous = last;
      gpu.kernels[last].next = slot->second.use;
    }
    const CallKind launch =
        kernel.call == kNone ? CallKind::kOther : capture.calls[kernel.call].kind;
    ++use.count;
    use.in_graphs += kernel.graph || launch == CallKind::kGraphLaunch;
    use.total += duration;
    if (!at_start_up && model.Read(origin.stack).compiles) gpu.tuning_time += duration;
    if (!counters.by_kernel.empty())
      use.activity.Add(counters.by_kernel[&kernel - capture.kernels.data()]);
    ++gpu.kernel_count;
    gpu.kernel_time += duration;
    slot->second.durations->Add(duration);
    if (launch == CallKind::kLaunch) {
      const Nanos returned = capture.calls[kernel.call].end;
      counts.launch_latency.Add(kernel.start - returned);
      gpu.long_launches += duration > kLongKernel;
      gpu.blocking_launches += duration > kLongKernel && returned >= kernel.end;
    }
  }
  return counts;
}

}  // namespace gputap

#include <algorithm>

#include "analysis/findings/rule.h"

namespace gputap {

void FindSharedGpu(const RuleContext& context) {
  // In a trace that was cut down or lost records, the missing work would look the same.
  const Report& report = context.report;
  const bool has_launches =
      std::ranges::any_of(report.calls, [](const CallRow& call) { return IsLaunch(call.kind); });
  if (!context.process.traced || context.process.dropped || !has_launches) return;
  if (!context.process.Property("probes.drop").empty()) return;
  const Blamed held = context.Sum(Part::kUnknown);
  if (Share(held.total, context.gpu.split.total()) < 0.1 || held.count < 3) return;
  const StringId uuid = context.gpu.device.uuid;
  const size_t users = std::ranges::count(report.gpus, uuid, [](auto& g) { return g.device.uuid; });
  context.Add(
      {.id = "shared-gpu",
       .title = "Launched work waits for the GPU, which another process may be using",
       .evidence = fmt::format(
           "Work was queued, yet none of this process's ran, for {}, in {} of "
           "{} on average.{} Another process's turns also lengthen kernels, so their rates here "
           "are too low.",
           context.Cost(held.total), Counted(held.count, "gap"),
           FormatDuration(Share(held.total, held.count)),
           uuid && users > 1 ? fmt::format(" {} of the recorded processes use this GPU.", users)
                             : ""),
       .advice = "See who else uses it with nvidia-smi. Give the job a GPU of its own, or share "
                 "through MPS, which runs processes side by side. If it is alone, look for a wait "
                 "on another GPU's event or on a host function.",
       .gain = held.total,
       .start = held.top.longest_start,
       .end = held.top.longest_start + held.top.longest});
}

}  // namespace gputap

#include "analysis/replay/untraced.h"

namespace gputap {
namespace {

using namespace replay;

constexpr double kTracingShareOfLaunch = 0.5;

}  // namespace

Factors WithoutTracing(const Report& report, const Replay& replay) {
  Factors factors = replay.NoChange();
  for (TaskId id = 0; id < factors.size(); ++id) {
    const Task& task = replay.tasks().all[id];
    const Replay::TaskSum& sum = replay.SumOf(id);
    if (!sum.total || !report.processes[task.process].traced) continue;
    if (task.kind == TaskKind::kLaunch) factors[id] = 1 - kTracingShareOfLaunch;
    if (task.kind == TaskKind::kGraphLaunch)
      factors[id] = std::min(1.0, Share(sum.count * kUntracedGraphLaunch, sum.total));
  }
  return factors;
}

std::optional<Nanos> PredictUntracedStep(const Report& report, const Replay& replay) {
  if (!replay.withheld().empty() || !replay.has_steps() ||
      !std::ranges::all_of(report.processes, &ProcessReport::traced))
    return std::nullopt;
  return replay.Run(WithoutTracing(report, replay)).times.median;
}

}  // namespace gputap

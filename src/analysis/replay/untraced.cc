#include "analysis/replay/untraced.h"

namespace gputap {
namespace {

using namespace replay;

// Tracing takes 13 to 18% of the time of the benchmark's two launch-bound jobs, partly inside each
// launch and partly in the caches that the code after it finds cold. That comes to at most 5 µs for
// a launch. See docs/performance.md.
constexpr double kShareOfTracing = 0.15;
constexpr Nanos kMostForLaunch = 5 * kMicrosecond;

}  // namespace

Factors WithoutTracing(const Report& report, const Replay& replay) {
  Factors factors = replay.NoChange();
  for (TaskId id = 0; id < factors.size(); ++id) {
    const Task& task = replay.tasks().all[id];
    const Replay::TaskSum& sum = replay.SumOf(id);
    if (!sum.total || !report.processes[task.process].traced) continue;
    if (task.kind == TaskKind::kLaunch || task.kind == TaskKind::kDispatch)
      factors[id] = 1 - std::min(kShareOfTracing, Share(sum.count * kMostForLaunch, sum.total));
    if (task.kind == TaskKind::kGraphLaunch)
      factors[id] = std::min(1.0, Share(sum.count * kUntracedGraphLaunch, sum.total));
  }
  return factors;
}

std::optional<Nanos> PredictUntracedStep(const Report& report, const Replay& replay) {
  if (!replay.withheld().empty() || !replay.has_steps() ||
      !std::ranges::all_of(report.processes, &ProcessReport::traced))
    return std::nullopt;
  // As a share, since only some of the steps may be replayed.
  const double left =
      Share(replay.Run(WithoutTracing(report, replay)).times.median, replay.unchanged().median);
  return static_cast<Nanos>(left * static_cast<double>(report.step_time.median));
}

}  // namespace gputap

#include <algorithm>

#include "analysis/findings/rule.h"

namespace gputap {

void FindStepOutlier(const RuleContext& context) {
  const ProcessReport& process = context.process;
  const std::vector<Step>& steps = process.steps.list;
  const Step* slowest = nullptr;
  for (const Step& step : steps) {
    if (step.is_slow() && (!slowest || step.on_gpu.duration() > slowest->on_gpu.duration()))
      slowest = &step;
  }
  const auto apart = WhatSetsSlowStepsApart(context.gpu, process);
  if (!slowest || !apart) return;
  // The recorder holds the job for a moment as it starts and stops.
  const bool at_edge =
      slowest->number == process.first_step || slowest->number == process.last_step;
  if (at_edge && process.slow_excess < process.longest_pause * 3 / 2) return;
  const auto [part, more] = *apart;
  const Blamed blamed = context.Sum(
      [&](const Blame& blame) { return blame.cause.part == part ? blame.in_slow_steps : 0; });
  SiteId site = blamed.top.cause.site;
  if (part == Part::kCompute) {
    const auto long_enough = [&](const KernelUse& use) {
      return Share(use.total, use.count) > more / 2.0;
    };
    if (const KernelUse* kernel = context.SumKernels(long_enough).top) site = kernel->site;
  }
  // These have findings of their own, which name the cause better.
  const bool explained = part == Part::kInput || part == Part::kHostStall ||
                         (part == Part::kModuleLoad && context.HasFound("recompiling")) ||
                         (part == Part::kUnknown && context.HasFound("shared-gpu"));
  if (explained && Share(context.gpu.split[part], context.gpu.split.total()) >= kWorthReporting) {
    return;
  }
  context.Add(
      {.id = "step-outlier",
       .title = "Some steps take far longer than the rest",
       .evidence = fmt::format(
           "{} of {} took up to {}, against a median of {}, and lost {}. What "
           "sets them apart: {}, {} more than in a normal step.",
           FormatCount(process.slow_steps), Counted(steps.size(), "step"),
           FormatDuration(slowest->on_gpu.duration()), FormatDuration(process.median_on_gpu),
           context.Cost(process.slow_excess), Describe(part), FormatDuration(more)),
       .advice = "Look for periodic work, such as logging, evaluation, checkpoints or recompiling. "
                 "gputap diff --slow-steps compares these steps with the normal ones.",
       .gain = process.slow_excess,
       .site = site,
       .start = slowest->on_gpu.start,
       .end = slowest->on_gpu.end});
}

}  // namespace gputap

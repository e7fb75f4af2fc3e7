#include "analysis/findings/rule.h"

namespace gputap {

void FindStartUp(const RuleContext& context) {
  const TimeSplit& start_up = context.gpu.start_up;
  const auto largest = std::ranges::find_if(context.gpu.blames, &Blame::at_start_up);
  if (largest == context.gpu.blames.end()) return;
  const Nanos lost = start_up.total() - start_up[Part::kCompute];
  if (Share(lost, context.gpu.split.total()) < kWorthReporting) return;
  const bool has_steps = !context.process.steps.list.empty();
  context.Add(
      {.id = "start-up",
       .title = has_steps ? "Time goes to start-up, before the first step"
                          : "Time goes to start-up, as kernels run for the first time",
       .evidence = fmt::format(
           "The GPU did not compute for {} of it, most of all: {}. That is a cost of start-up, "
           "and {}.",
           FormatDuration(lost), Describe(context.report, largest->cause),
           has_steps ? "0 ns a step" : "the same kernels then ran again without it"),
       .advice = fmt::format(
           "It matters only for a short run. {}",
           has_steps
               ? "To see the steps alone, add --steps 1-."
               : fmt::format("To see the rest alone, add --from {:.3f}s.",
                             Share(context.process.start_up_end - context.report.start, kSecond))),
       .gain = lost},
      *largest);
}

}  // namespace gputap

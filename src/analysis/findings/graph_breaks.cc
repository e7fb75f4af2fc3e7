#include "analysis/findings/rule.h"

namespace gputap {

void FindGraphBreaks(const RuleContext& context) {
  const Blamed wait =
      context.Sum([](const Blame& blame) { return blame.cause.at_graph_break ? blame.total : 0; });
  // A whole graph also fuses more, and so launches less between the breaks.
  const Blamed between = context.Sum([](const Blame& blame) {
    return blame.cause.part == Part::kLaunch && !blame.cause.at_graph_break ? blame.total : 0;
  });
  if (Share(wait.total, context.RunningTime()) < kWorthReporting) return;
  context.Add(
      {.id = "graph-breaks",
       .title = "The GPU waits at graph breaks of torch.compile",
       .evidence =
           fmt::format("It was idle for {} where the job leaves or re-enters compiled code, "
                       "most of all here.",
                       context.Cost(wait.total)),
       .advice = "Run with TORCH_LOGS=graph_breaks to see why. Replace a branch on a tensor with "
                 "torch.where, and move .item() and print out of the compiled function. "
                 "fullgraph=True then keeps it whole.",
       .gain = wait.total + std::min(wait.total, between.total)},
      wait.top);
}

}  // namespace gputap

#include "analysis/findings/rule.h"

namespace gputap {

void FindDataMovement(const RuleContext& context) {
  const Suspects kernels = context.SumKernels(Waste::kDataMovement);
  if (!kernels.top) return;
  const bool joins = Contains(Lower(context.NameOf(*kernels.top)), "cat");
  context.Add(
      {.id = "data-movement",
       .title = "Kernels spend much of the time only copying or converting tensors",
       .evidence = fmt::format("They took {}, most of all {}.", context.Cost(kernels.total),
                               context.OperatorOf(*kernels.top)),
       .advice =
           joins ? "Allocate the whole result once, and write each part into its slice. For a "
                   "cache of keys and values, use a static one."
                 : "Keep tensors in one type and layout. " +
                       context.Advise({.pytorch = ".to(), .float(), .contiguous(), .repeat() and "
                                                  ".reshape() of a transposed tensor all copy.",
                                       .other = "Convert them once, outside the loop."}),
       .cure = Cure::kFewerKernels},
      kernels, kWorthAGeneralFinding);
}

}  // namespace gputap

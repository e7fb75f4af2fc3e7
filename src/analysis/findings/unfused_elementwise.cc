#include "analysis/findings/rule.h"

namespace gputap {

void FindUnfusedElementwise(const RuleContext& context) {
  const Suspects kernels = context.SumKernels(Waste::kUnfusedElementwise);
  if (!kernels.top) return;
  context.Add(
      {.id = "unfused-elementwise",
       .title = "Chains of elementwise kernels each pass over memory",
       .evidence =
           fmt::format("Chains of three or more took {}, most of all {}. Each kernel writes a "
                       "result that the next reads back.",
                       context.Cost(kernels.total), context.OperatorOf(*kernels.top)),
       .advice = context.Advise(
           {.pytorch = "Fuse them with torch.compile, on the model or on this function. Or use a "
                       "fused operator, such as F.gelu or F.rms_norm.",
            .jax = "Put them under one jax.jit.",
            .cupy = "Fuse them with cupy.fuse, or write one ElementwiseKernel.",
            .other = "Fuse them into one kernel."}),
       .cure = Cure::kFewerKernels},
      kernels, kWorthAGeneralFinding);
}

}  // namespace gputap

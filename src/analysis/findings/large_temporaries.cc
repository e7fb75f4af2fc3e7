#include "analysis/findings/rule.h"

namespace gputap {

void FindLargeTemporaries(const RuleContext& context) {
  const Suspects all = context.SumKernels(Waste::kLargeTemporary);
  Suspects makers = context.SumKernels([&](const KernelUse& use) {
    const auto& cost = context.report.places->operation(use.operation).cost;
    const bool counts = context.WasteOf(use).reason == Waste::kLargeTemporary;
    return counts && cost && !use.in_backward && cost->written > 2 * cost->read ? 1.0 : 0.0;
  });
  if (!makers.top) return;
  const OperatorCost cost =
      context.report.places->operation(makers.top->operation).cost.value_or(OperatorCost{});
  makers.gain = all.gain;
  makers.savings = all.savings;
  context.Add(
      {.id = "large-temporaries",
       .title = "Broadcasting makes a temporary far larger than the inputs and the result",
       .evidence = fmt::format("{} writes {} from {} of inputs, and a reduction then shrinks it. "
                               "Making and reading such tensors took {}.",
                               context.OperatorOf(*makers.top), FormatBytes(cost.written),
                               FormatBytes(cost.read), context.Cost(all.total)),
       .advice = "Write it as a matrix product (matmul, einsum, torch.cdist), or let torch.compile "
                 "fuse it into the reduction.",
       .cure = Cure::kFewerKernels},
      makers, kWorthAGeneralFinding);
}

}  // namespace gputap

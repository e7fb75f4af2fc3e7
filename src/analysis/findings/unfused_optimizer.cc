#include "analysis/findings/rule.h"

namespace gputap {

namespace {

void FindSeveralPasses(const RuleContext& context) {
  const Suspects kernels = context.SumKernels(Waste::kMultiPassOptimizer);
  if (!kernels.top) return;
  context.Add(
      {.id = "multi-pass-optimizer",
       .title = "The optimizer passes over its state once for each operator",
       .evidence = fmt::format("Its foreach kernels took {}.", context.Cost(kernels.total)),
       .advice = "Give the optimizer fused=True, or accumulate gradients over more batches.",
       .cure = Cure::kFewerKernels},
      kernels, kWorthAGeneralFinding);
}

}  // namespace

void FindUnfusedOptimizer(const RuleContext& context) {
  // Fewer are an optimizer's own bookkeeping, beside kernels that take many tensors.
  constexpr uint64_t kManyKernelsAStep = 20;
  FindSeveralPasses(context);
  Suspects kernels = context.SumKernels(Waste::kUnfusedOptimizer);
  uint64_t count = 0;
  for (const KernelUse& use : context.gpu.kernels) {
    if (context.WasteOf(use).reason == Waste::kUnfusedOptimizer) count += use.count;
  }
  const size_t steps = std::max<size_t>(1, context.process.steps.list.size());
  if (!kernels.top || count < kManyKernelsAStep * steps) return;
  const std::set<SiteId> lines = context.LinesOfUnfusedOptimizer();
  const Blamed idle = context.Sum([&](const Blame& blame) {
    const bool is_own = lines.contains(context.report.places->OnlyLines(blame.cause.site));
    return is_own && blame.cause.part == Part::kLaunch ? blame.total : 0;
  });
  std::string evidence = fmt::format("It launched {}, which took {}.", Counted(count, "kernel"),
                                     context.Cost(kernels.total));
  if (Share(idle.total, context.RunningTime()) >= kWorthReporting)
    evidence += fmt::format(" The GPU waited for their launches for {}.", context.Cost(idle.total));
  kernels.gain += idle.total;
  context.Add({.id = "unfused-optimizer",
               .title = "The optimizer launches several kernels for each parameter",
               .evidence = evidence,
               .advice = "Give the optimizer fused=True, or else foreach=True. For an optimizer of "
                         "your own, compile its step with torch.compile.",
               .cure = Cure::kKernelsAndLaunches},
              kernels, kWorthReporting);
}

}  // namespace gputap

#include "analysis/findings/rule.h"

namespace gputap {

void FindRecomputation(const RuleContext& context) {
  Suspects kernels = context.SumKernels(Waste::kRecomputation);
  if (!kernels.top) return;
  // The line to change is the one that asks for a checkpoint, in the forward pass.
  KernelUse example = *kernels.top;
  const Suspects forward = context.SumKernels(
      [](const KernelUse& use) { return use.checkpoint_site && !use.in_backward ? 1.0 : 0.0; });
  if (forward.top) example.site = forward.top->checkpoint_site;
  kernels.top = &example;
  const std::optional<double> memory = MemoryInUse(context.gpu);
  context.Add(
      {.id = "recomputation",
       .title = "The backward pass computes activations again",
       .evidence = fmt::format(
           "Running the forward pass again, for torch.utils.checkpoint, took {}. {}",
           context.Cost(kernels.total),
           memory ? fmt::format("At most {} of the GPU's memory was in use.", FormatShare(*memory))
                  : "The capture does not tell how much memory was free."),
       .advice = "As far as memory allows, turn checkpointing off (in Transformers, "
                 "gradient_checkpointing_disable()), or keep it for only some layers.",
       .cure = Cure::kFewerKernels},
      kernels, kWorthReporting);
}

}  // namespace gputap

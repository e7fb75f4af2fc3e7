#include "analysis/findings/rule.h"

namespace gputap {

void FindUnfusedAttention(const RuleContext& context) {
  const Suspects kernels = context.SumKernels(Waste::kUnfusedAttention);
  if (!kernels.top) return;
  context.Add(
      {.id = "unfused-attention",
       .title = "Attention runs as separate products and a softmax",
       .evidence = fmt::format("They write all the scores to memory and read them back, which took "
                               "{}, most of all {}.",
                               context.Cost(kernels.total), context.OperatorOf(*kernels.top)),
       .advice = context.Advise(
           {.pytorch = "Use torch.nn.functional.scaled_dot_product_attention, or in Transformers "
                       "attn_implementation=\"sdpa\". If this is that call, it has fallen back to "
                       "its math kernel: give it 4-dimensional tensors in half precision.",
            .jax = "Use jax.nn.dot_product_attention with implementation=\"cudnn\".",
            .other = "Use a fused attention kernel, such as FlashAttention's or cuDNN's."}),
       .cure = Cure::kFewerKernels},
      kernels, kWorthReporting);
}

}  // namespace gputap

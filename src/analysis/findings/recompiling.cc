#include "analysis/findings/rule.h"

namespace gputap {

void FindRecompiling(const RuleContext& context) {
  const Blamed wait =
      context.Sum([](const Blame& blame) { return blame.cause.compiles ? blame.total : 0; });
  if (!wait.total) return;
  const Nanos tuning = context.gpu.tuning_time;
  context.Add(
      {.id = "recompiling",
       .title = "The job compiles code while the GPU waits",
       .evidence = fmt::format(
           "The GPU was idle for {} while the launching thread compiled.{}",
           context.Cost(wait.total),
           tuning ? fmt::format(" The compiler's own trials of kernels took another {}.",
                                FormatDuration(tuning))
                  : ""),
       .advice =
           "If these were the job's first steps, record it again later. Otherwise something is new "
           "at each call: " +
           context.Advise(
               {.pytorch = "TORCH_LOGS=recompiles says what. Pad sizes to a few, mark those that "
                           "vary with torch._dynamo.mark_dynamic, and pass changing numbers as "
                           "tensors.",
                .jax = "JAX_LOG_COMPILES=1 says what. Pad shapes to a few, keep static arguments "
                       "constant, and make each jitted function only once.",
                .other = "pad sizes to a few, and keep constants of kernels the same."}),
       .gain = wait.total + tuning},
      wait.top);
}

}  // namespace gputap

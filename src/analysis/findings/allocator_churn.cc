#include "analysis/findings/rule.h"
#include "frameworks/words.h"

namespace gputap {

void FindAllocatorChurn(const RuleContext& context) {
  if (context.HasFound("allocator-retries")) return;
  const Blamed wait = context.Sum(Part::kAllocation);
  if (wait.count < 3) return;  // a job that is still starting up
  const std::string& call = context.report.Name(wait.top.cause.work);
  context.Add(
      {.id = "allocator-churn",
       .title = "Memory is allocated and freed through the driver again and again",
       .evidence = fmt::format("The GPU was idle for {} because of such calls. {} here held it up "
                               "{}, for up to {}.",
                               context.Cost(wait.total), call, Counted(wait.top.count, "time"),
                               FormatDuration(wait.top.longest)),
       .advice =
           Contains(call, "Host") ? "Allocate pinned buffers once and reuse them."
           : ContainsAnyOf(call, "MemMap MemUnmap MemCreate MemRelease MemSetAccess")
               ? "Keep mapped memory, and reuse it. With expandable segments, each "
                 "torch.cuda.empty_cache() unmaps pages that must be mapped again."
               : context.Advise(
                     {.pytorch =
                          "Reuse buffers, and do not call torch.cuda.empty_cache() in the loop. If "
                          "memory is nearly full or sizes vary, try "
                          "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                      .jax =
                          "Let XLA keep its pool: do not set XLA_PYTHON_CLIENT_ALLOCATOR=platform.",
                      .cupy = "Keep CuPy's memory pool on, and do not call free_all_blocks() in "
                              "the loop.",
                      .other = "Allocate buffers once and reuse them, or use a pool, as "
                               "cudaMallocAsync does."}),
       .gain = wait.total,
       .cure = Cure::kAllocations},
      wait.top);
}

}  // namespace gputap

#include "analysis/findings/rule.h"

namespace gputap {

// It takes all the driver's time for memory, where most of that is at the lines that flush.
void FindAllocatorRetries(const RuleContext& context) {
  std::set<SiteId> sites;
  uint64_t flushes = 0;
  for (const CacheFlushes& row : context.report.cache_flushes) {
    if (row.process != context.gpu.process) continue;
    sites.insert(row.site);
    flushes += row.count;
  }
  const auto at_flush = [&](const Blame& blame) {
    const bool flushed = sites.contains(context.report.places->OnlyLines(blame.cause.site));
    return flushed && blame.cause.part == Part::kAllocation ? blame.total : 0;
  };
  const Blamed own = context.Sum(at_flush), all = context.Sum(Part::kAllocation);
  // cuBLAS and cuDNN each start with cudaFree(0) and an allocation, which looks the same.
  constexpr uint64_t kFewestFlushes = 3;
  if (flushes < kFewestFlushes) return;
  // The cache must be filled again after each flush, wherever the job next allocates.
  if (!own.total || own.total * 4 < all.total) return;
  context.Add(
      {.id = "allocator-retries",
       .title = "Memory is so full that PyTorch empties its cache and tries again",
       .evidence = fmt::format("That happened {}, mostly for a block that this line asked for. "
                               "Freeing the cache and filling it again left the GPU idle for {}.",
                               Counted(flushes, "time"), context.Cost(all.total)),
       .advice = "Leave more room: use a smaller batch, or checkpoint activations. If sizes vary, "
                 "pad them to a few, or try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
       .gain = all.total,
       .cure = Cure::kAllocations},
      own.top);
}

}  // namespace gputap

#include "analysis/memory/memory.h"

#include "analysis/memory/flushes.h"
#include "analysis/memory/growth.h"
#include "analysis/memory/holders.h"
#include "analysis/memory/out_of_memory.h"

namespace gputap {
namespace {

std::optional<CacheMiss> FindCacheMiss(const Model& model, const Scope& scope,
                                       const MemoryPool& pool) {
  std::optional<CacheMiss> worst;
  for (const MemoryBlock& block : pool.blocks) {
    const MemoryEvent& event = model.capture.memory[block.made];
    if (event.total_reserved < 0 || !scope.HoldsOnHost(pool.process, event.start)) continue;
    auto level = std::ranges::lower_bound(pool.levels, block.made, {}, &MemoryLevel::event);
    if (level == pool.levels.begin()) continue;
    --level;
    const int64_t reserved = model.capture.memory[level->event].total_reserved;
    if (reserved < 0 || level->bytes < 0 || event.total_reserved <= reserved) continue;
    const int64_t cached = reserved - level->bytes;
    if (cached >= block.bytes && (!worst || cached > worst->cached))
      worst = {event.start, cached, HolderOf(block)};
  }
  return worst;
}

void Explain(const Model& model, const Scope& scope, const MemoryPool& pool, const PoolPeak& found,
             MemoryPeak& peak) {
  const Capture& capture = model.capture;
  SumHolders(model.places(), found, peak);
  // Less than is allocated is no true figure.
  const int64_t reserved = capture.memory[found.level.event].total_reserved;
  if (reserved >= peak.bytes) peak.reserved_then = reserved;
  if (pool.device != kNone) {
    peak.gpu_used = GpuMemoryUsed(capture, pool.device, peak.time, Side::kAfter);
    if (const auto size = static_cast<int64_t>(capture.devices[pool.device].memory_bytes); size > 0)
      peak.gpu_size = size;
  }
  for (const MemoryBlock* block : found.blocks) {
    if (block->role == MemoryRole::kTemporaries && block->bytes > peak.largest_temporary.bytes)
      peak.largest_temporary = HolderOf(*block);
  }
  peak.growth = FindGrowth(model, scope, pool);
  peak.cache_miss = FindCacheMiss(model, scope, pool);
}

MemoryPeak PeakOf(const Model& model, const Scope& scope, const MemoryPool& pool) {
  const Capture& capture = model.capture;
  const PoolPeak found = FindPeak(model, scope, pool);
  MemoryPeak peak{.process = pool.process,
                  .allocator = pool.allocator,
                  .bytes = found.level.bytes,
                  .time = capture.memory[found.level.event].start,
                  .is_growth = pool.is_growth,
                  .stands_for_gpu = pool.stands_for_gpu};
  if (pool.device != kNone) peak.device = capture.devices[pool.device].ordinal;
  for (const MemoryLevel& level : pool.levels) {
    const MemoryEvent& event = capture.memory[level.event];
    if (scope.HoldsOnHost(pool.process, event.start))
      peak.reserved = std::max(peak.reserved, event.total_reserved);
  }
  if (peak.bytes && pool.stands_for_gpu) Explain(model, scope, pool, found, peak);
  return peak;
}

}  // namespace

MemoryUse CountMemory(const Model& model, const Scope& scope) {
  const std::vector<MemoryPool> pools = ReplayMemory(model);
  MemoryUse use{.failures = ExplainFailures(model, scope, pools),
                .flushes = FindCacheFlushes(model, scope)};
  IdsMap<AllocationRow> allocations;
  for (const MemoryPool& pool : pools) {
    if (MemoryPeak peak = PeakOf(model, scope, pool); peak.bytes)
      use.peaks.push_back(std::move(peak));
    for (const MemoryBlock& block : pool.blocks) {
      if (!scope.HoldsOnHost(pool.process, model.capture.memory[block.made].start)) continue;
      const LineId line = model.places().site(block.site).line;
      AllocationRow& row = allocations[Ids{line, static_cast<uint32_t>(pool.allocator)}];
      row = {line, pool.allocator, row.count + 1, row.bytes + block.bytes,
             std::max<uint64_t>(row.largest, block.bytes)};
    }
  }
  for (const auto& [key, row] : allocations) use.allocations.push_back(row);
  return use;
}

const MemoryPeak* MainPeak(const std::vector<MemoryPeak>& largest_first) {
  const auto found = std::ranges::find_if(largest_first, &MemoryPeak::stands_for_gpu);
  return found == largest_first.end() ? nullptr : &*found;
}

std::string DescribePlace(const Places& places, const MemoryHolder& holder) {
  if (holder.role == MemoryRole::kUnknown)
    return holder.bytes < 0 ? "(older blocks, freed)" : "(origin not recorded)";
  return holder.site ? places.DescribeSite(holder.site) : "(no stack)";
}

}  // namespace gputap

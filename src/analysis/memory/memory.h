// How much memory each pool held at its peak, what held it, and what is wrong with that.
#pragma once

#include "frameworks/memory_roles.h"
#include "model/scope.h"

namespace gputap {

// Blocks from one place. Memory of unknown origin is a holder with no place and no blocks.
struct MemoryHolder {
  SiteId site = 0;
  StringId operation = 0;
  MemoryRole role = MemoryRole::kUnknown;
  int64_t bytes = 0;
  uint64_t blocks = 0;
  ModuleId module = 0;
};

// A pool that ends each step with more than the step before.
struct MemoryGrowth {
  int64_t bytes = 0;  // in all
  size_t steps = 0;
  Nanos start = 0, end = 0;
  MemoryHolder holder;  // the line whose blocks pile up most
};

// The allocator took more from the driver, though its cache held more than was asked for.
struct CacheMiss {
  Nanos time = 0;
  int64_t cached = 0;
  MemoryHolder request;
};

struct MemoryPeak {
  uint32_t process = 0;
  std::optional<uint32_t> device;
  Allocator allocator = Allocator::kCuda;
  int64_t bytes = 0;
  int64_t reserved = -1;  // the most, at any time
  Nanos time = 0;
  bool is_growth = false;       // counted from the start of the capture, for want of a total
  bool stands_for_gpu = false;  // see MemoryPool

  // The rest is only for a pool that stands for its GPU.
  std::vector<MemoryHolder> holders;  // the largest first; they add up to `bytes`
  std::vector<MemoryHolder> modules;  // the same by module alone; empty where none is known
  // At `time`. The GPU's figures are of all its processes.
  std::optional<int64_t> reserved_then, gpu_used, gpu_size;
  MemoryHolder largest_temporary;  // one block
  std::optional<MemoryGrowth> growth;
  std::optional<CacheMiss> cache_miss;  // the one with the most in the cache
};

// A pool's last request that failed for good.
struct OutOfMemory {
  size_t count = 0;  // of such requests
  MemoryHolder request;
  std::vector<LineId> stack;  // innermost first
  MemoryPeak held;            // at that moment
};

// PyTorch's allocator gave its cache back to the driver, to make room for requests from one site.
struct CacheFlushes {
  uint32_t process = 0;
  SiteId site = 0;  // with lines only
  uint64_t count = 0;
};

struct AllocationRow {
  LineId line = 0;
  Allocator allocator = Allocator::kCuda;
  uint64_t count = 0, bytes = 0, largest = 0;
};

struct MemoryUse {
  std::vector<MemoryPeak> peaks;
  std::vector<AllocationRow> allocations;
  std::vector<OutOfMemory> failures;
  std::vector<CacheFlushes> flushes;
};
MemoryUse CountMemory(const Model& model, const Scope& scope);

// The peak that reports explain: the first that stands for its GPU. May be null.
const MemoryPeak* MainPeak(const std::vector<MemoryPeak>& largest_first);

// "model.py:12 (forward)", or why there is no such place.
std::string DescribePlace(const Places& places, const MemoryHolder& holder);

}  // namespace gputap

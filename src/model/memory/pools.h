// Replays a capture's allocations and frees, to tell which blocks were alive at any moment, where
// each came from and what it was for. Reports, SQL and exports all take their peaks from here.
//
// Moments are indices of Capture::memory, since many events can have the same time.
#pragma once

#include "frameworks/memory_roles.h"
#include "model/scope.h"

namespace gputap {

struct MemoryBlock {
  enum class Fate : uint8_t {
    kKept,  // to the end of the capture
    kFreed,
    kLost,  // its free would not have been seen, so nothing is known of it after `end`
  };

  int64_t bytes = 0;
  uint32_t made = 0;
  uint32_t end = kNone;
  StackId stack = 0;       // for the backward pass, the forward's
  SiteId site = 0;         // with lines only
  StringId operation = 0;  // the outermost operator or backward node; a name of Places
  ModuleId module = 0;
  Fate fate = Fate::kKept;
  MemoryRole role = MemoryRole::kOther;

  bool IsAliveAfter(uint32_t event) const { return made <= event && event < end; }
};

// What a pool held after one of its events.
struct MemoryLevel {
  uint32_t event = 0;
  int64_t bytes = 0;
};

// One allocator of one process on one GPU.
struct MemoryPool {
  uint32_t process = 0;
  uint32_t device = kNone;
  Allocator allocator = Allocator::kCuda;
  bool is_growth = true;  // levels count from the start of the capture, for want of a total
  // It says best what is on its GPU: PyTorch's where there is one, since the driver then sees only
  // the segments that PyTorch divides.
  bool stands_for_gpu = false;
  std::vector<MemoryBlock> blocks;  // in the order of their making
  std::vector<MemoryLevel> levels;
};

std::vector<MemoryPool> ReplayMemory(const Model& model);

struct PoolPeak {
  MemoryLevel level;                       // of 0 bytes when the scope holds nothing
  std::vector<const MemoryBlock*> blocks;  // in the pool
  // The rest of the level. In a pool that counts growth it is negative, if older blocks were freed.
  int64_t unknown_bytes = 0;
};

// What the pool held at one of its levels.
PoolPeak BlocksAt(const MemoryPool& pool, const MemoryLevel& level);
// The first moment in the scope at which the pool held most.
PoolPeak FindPeak(const Model& model, const Scope& scope, const MemoryPool& pool);

}  // namespace gputap

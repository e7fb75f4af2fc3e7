// Sums the blocks that a pool held at one moment.
#pragma once

#include "analysis/memory/memory.h"
#include "model/memory/pools.h"

namespace gputap {

MemoryHolder HolderOf(const MemoryBlock& block);

// Fills in `holders` and `modules`.
void SumHolders(const Places& places, const PoolPeak& held, MemoryPeak& peak);

// NVML's reading of the memory in use on the GPU, within a second after `time` or before it.
enum class Side { kAfter, kBefore };
std::optional<int64_t> GpuMemoryUsed(const Capture& capture, uint32_t device, Nanos time,
                                     Side side);

}  // namespace gputap

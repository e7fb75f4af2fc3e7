// Hears what PyTorch's caching allocator reports to its profiler: each block, and each request that
// it cannot meet. It makes those calls whether or not a profiler runs.
#pragma once

#include "agent/patches.h"

namespace gputap::agent {

void HookTorchAllocator(const unwind::Module& module, Patches& patches);

}  // namespace gputap::agent

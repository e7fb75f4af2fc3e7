#pragma once

#include "analysis/memory/memory.h"

namespace gputap {

// Needs only the CUDA calls, and so works on a capture with no memory events.
std::vector<CacheFlushes> FindCacheFlushes(const Model& model, const Scope& scope);

}  // namespace gputap

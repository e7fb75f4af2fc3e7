#pragma once

#include "analysis/report.h"
#include "model/memory/pools.h"

namespace gputap {

// One for each pool that refused a request.
std::vector<OutOfMemory> ExplainFailures(const Model& model, const Scope& scope,
                                         const std::vector<MemoryPool>& pools);

Finding FindingOf(const Report& report, const OutOfMemory& failure);

}  // namespace gputap

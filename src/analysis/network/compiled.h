// The kernels that were compiled from Python, with what the job's files said of them.
#pragma once

#include "model/scope.h"

namespace gputap {

// One kernel of one source file, launched from one line, over all GPUs.
struct CompiledRow {
  StringId name = 0;
  SiteId site = 0;  // with lines only
  StringId operators = 0, shapes = 0, file = 0;
  uint32_t line = 0;
  uint64_t count = 0;
  Nanos gpu_time = 0;
};

// Adds a capture to `rows`, and leaves the largest first.
void CountCompiledKernels(const Model& model, const Scope& scope, std::vector<CompiledRow>& rows);

}  // namespace gputap

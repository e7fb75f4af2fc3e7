// A trace of a whole program may begin with work that never comes again.
#pragma once

#include "model/steps/steps.h"

namespace gputap {

// By process, when that ended on the GPU, or INT64_MIN. `steps` is by process too.
std::vector<Nanos> FindStartUpEnds(const Capture& capture, const std::vector<ProcessSteps>& steps);

}  // namespace gputap

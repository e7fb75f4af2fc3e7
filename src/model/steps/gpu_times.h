// A host that runs ahead ends a step long before the GPU does.
#pragma once

#include "model/steps/steps.h"

namespace gputap {

// An idle GPU starts work sooner than this after its launch.
constexpr Nanos kLongestLatency = 200 * kMicrosecond;

// Sets each step's `on_gpu`, unless it has one: the step, with each edge delayed until the
// process's main stream had finished the kernels launched before that edge. They are in order, and
// may be empty. Also sets `cut`.
void AddGpuTimes(const Capture& capture, std::vector<ProcessSteps>& processes);

}  // namespace gputap

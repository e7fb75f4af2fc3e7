// CUPTI records only the last turn of a loop (a conditional node) in a graph that was built before
// it started. The earlier turns look like a wait before the body's first kernel.
#pragma once

#include "model/model.h"

namespace gputap {

// By device, the time that such turns took. docs/graphs.md has the rule.
std::vector<Track> FindHiddenLoops(const Model& model);

}  // namespace gputap

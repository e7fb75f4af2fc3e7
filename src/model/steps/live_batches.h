// Tells the batch of each step of a generating loop that has no ranges to say it, from its stacks,
// its operators' shapes and its uploads. docs/servers.md has the rules.
#pragma once

#include "model/steps/steps.h"

namespace gputap {

// By step, whether its thread spent most of the time after its last call awaiting work.
std::vector<bool> FindWaitsForRequests(const Capture& capture, const std::vector<Step>& steps);

// Returns whether any step has got a batch.
bool LabelLiveBatches(const Capture& capture, const std::vector<bool>& waits_for_requests,
                      std::vector<Step>& steps);

}  // namespace gputap

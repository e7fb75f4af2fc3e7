// Tells the recorder which call made each node of a CUDA graph, so that replays get exact lines.
// A stream capture makes a node inside each launch, and instantiating the graph clones them all.
#pragma once

#include "agent/context.h"
#include "nvidia/cupti.h"

namespace gputap::agent {

void EnableGraphNodeHooks(const nvidia::Cupti& cupti, CUpti_SubscriberHandle subscriber);

// For CUPTI's callbacks of the resource domain.
void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& resource);

}  // namespace gputap::agent

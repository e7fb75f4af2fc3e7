// Records what streams and threads wait for. Recording an event writes nothing to the ring: it is
// only noted here, for the waits that name it later.
#pragma once

#include "agent/known_calls.h"

namespace gputap::agent {

// Before any hook runs.
void PrepareWaits(const nvidia::Cupti& cupti);

// After a call with a WaitRole has returned.
void OnWaitCall(Context& context, const Known& known, const CUpti_CallbackData& call, Nanos start);

}  // namespace gputap::agent

// Records what the driver allocates, maps and frees.
#pragma once

#include "agent/known_calls.h"

namespace gputap::agent {

// After a call whose role IsAboutMemory() has returned. `from` is that call's record.
void OnMemoryCall(Context& context, Role role, const CUpti_CallbackData& call,
                  const wire::CallRecord& from);

}  // namespace gputap::agent

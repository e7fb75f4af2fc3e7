#pragma once

#include <sys/types.h>

#include <vector>

#include "base/status.h"

namespace gputap {

// The processes of the user's only GPU job; for root, of anyone's. Of several, the error lists
// them.
Result<std::vector<pid_t>> OnlyGpuJob();

}  // namespace gputap

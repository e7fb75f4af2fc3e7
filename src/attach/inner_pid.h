// A container's own pids. Every container has the same few, so one never names a job by itself.
#pragma once

#include "attach/process.h"

namespace gputap {

// Our pid for "PID", or for "HOST:INNER": the process INNER in the container of the process HOST.
Result<pid_t> ResolvePid(std::string_view word);

// Where `pid` is the inner pid of processes that use a GPU, the fix becomes a list of them.
Error SuggestOuterPids(Error error, pid_t pid);

}  // namespace gputap

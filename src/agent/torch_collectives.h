// Gives each of PyTorch's NCCL collectives its size, type, group and sequence number.
//
// For every collective, libtorch_cuda.so constructs a ParamCommsDebugInfo, and at once opens the
// operator "record_param_comms". The constructor's mangled name vouches for its arguments. Only the
// operator has the sequence number; see DescribeNextOperator().
#pragma once

#include "agent/patches.h"

namespace gputap::agent {

void HookTorchCollectives(const unwind::Module& module, Patches& patches);

}  // namespace gputap::agent

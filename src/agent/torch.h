// PyTorch's RecordFunction callbacks, reached by symbol name.
#pragma once

#include "agent/context.h"
#include "agent/patches.h"

namespace gputap::agent {

// Does nothing unless the module, which must be pinned, is the right part of PyTorch. An ABI
// that fails the checks gets a notice.
void HookTorchOperators(const unwind::Module& module);

void UnhookTorchOperators();

// Whether operators' arguments are read. That starts with the source, and slows a launch-bound job,
// so the recorder turns it off once it knows them.
void ReadShapes(bool wanted);

// The next operator of this thread is that of a collective, and becomes a range with these details
// and its sequence number. A callback for all operators would slow the job, so this one is called
// once.
void DescribeNextOperator(Context& context, Key details);

// Has each operator tell its Python stack, for calls that come with none. See late_calls.h.
void HookTorchSites();

// See Call::sequence in capture/rows.h.
uint32_t AutogradSequence(Context& context);

}  // namespace gputap::agent

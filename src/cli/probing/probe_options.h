#pragma once

#include "cli/verb.h"
#include "record/options.h"

namespace gputap {

// Fits the other options to the probes in `options`, or refuses. Warns of helpers that will do
// nothing.
Status PrepareForProbes(RecordOptions& options);

}  // namespace gputap

// Takes gputap's own cost out of a replay. docs/whatif.md has the method, and how well it does.
#pragma once

#include "analysis/replay/replay.h"

namespace gputap {

// Processes that another tool traced are left as they are.
replay::Factors WithoutTracing(const Report& report, const Replay& replay);

// Nothing unless gputap recorded every process, and they have steps.
std::optional<Nanos> PredictUntracedStep(const Report& report, const Replay& replay);

}  // namespace gputap

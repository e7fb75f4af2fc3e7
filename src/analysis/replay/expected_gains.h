#pragma once

#include "analysis/report.h"

namespace gputap {

// Sets the expected gain of each finding whose cure the report's replay can try, and has no doubt
// of.
void ExpectGains(Report& report);
// Likewise for those of the first three findings that have one, all cured at once.
void ExpectGainTogether(Report& report);

}  // namespace gputap

#pragma once

#include "analysis/report.h"

namespace gputap {

// By expected gain, or where there is none by the bound. A cause comes before its effects.
void RankFindings(std::vector<Finding>& findings);

}  // namespace gputap

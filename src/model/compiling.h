// When a job was compiling code, and which launches lie on either side of a graph break.
#pragma once

#include "model/model.h"

namespace gputap {

// By process; a row is the site that made it compile. Threads that launch nothing may compile in
// the background, and are left out.
std::vector<Track> FindCompiling(const Model& model);

// The site of the graph break between two calls that follow each other, or 0. Both may be kNone.
SiteId GraphBreakBetween(const Model& model, uint32_t call_before, uint32_t call_after);

}  // namespace gputap

// Which line of each stack is to blame: the innermost that the user wrote.
#pragma once

#include "model/places.h"

namespace gputap {

// As to a function that was given to torch.compile. Eager code there is what it could not compile.
enum class Region : uint8_t { kOutside, kEager, kCompiled };

struct StackReading {
  SiteId site = 0;  // with lines only
  // Inside a data loader: the line that asked for the batch, and below it the dataset's. Else
  // `site`.
  SiteId loading_site = 0;
  SiteId checkpoint_site = 0;   // the line that called torch.utils.checkpoint
  ModuleId module = 0;          // the innermost
  bool recomputes = false;      // the forward pass, for the backward pass
  bool only_internals = false;  // no frame of the user's, or of a package that matters
  bool loads_data = false;
  bool compiles = false;
  bool resumes = false;  // after a graph break
  Region region = Region::kOutside;
};

// By StackId.
std::vector<StackReading> ReadStacks(const Capture& capture, Places& places);

}  // namespace gputap

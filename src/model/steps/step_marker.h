// Chooses what divides one step from the next.
#pragma once

#include <optional>
#include <string>

#include "model/steps/calls.h"

namespace gputap {

// It holds for the capture that it was found in.
struct StepMarker {
  enum class Kind : uint8_t {
    kProfilerStep,  // each ProfilerStep#N range is a step
    kOnlyRange,     // so is each range called `name`, whatever numbers it holds
    kSinglePass,    // all the calls are one step
    kRange,         // a step starts with each range called `name`
    kEngineRange,   // ... with each range of a serving engine whose name starts with `name`
    kEngineLoop,    // ... with each turn of a generating loop; see engine_stacks.h
    kKernel,        // ... with each launch of a kernel whose name contains `name`
    kGraphLaunch,   // ... with each graph launch
    kAtCall,        // ... with each call that has `signature`
    kAfterCall,     // ... with the first GPU work after each such call
    kOptimizer,     // ... with the first GPU work after the range `name`, from `stack`, has ended
    kSynchronize,   // ... with the first GPU work after any synchronisation
  };

  Kind kind = Kind::kAfterCall;
  std::string name;
  uint64_t signature = 0;
  std::optional<StackId> stack;
  bool has_graphs = false;
  bool is_certain = true;  // false where another unit fits the evidence too

  std::string Describe() const;
};

// `name` is the user's, or empty. While `more_may_come`, weak evidence is not enough, since a
// model's layers repeat too.
std::optional<StepMarker> ChooseStepMarker(const ProcessRows& rows, std::string_view name,
                                           bool more_may_come);

// For recordings of one step each, which hold no next step to end it.
std::optional<StepMarker> RangeThatSoundsLikeStep(const ProcessRows& rows);

}  // namespace gputap

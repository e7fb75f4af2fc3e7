#pragma once

#include "model/steps/engine_stacks.h"
#include "model/steps/step_marker.h"
#include "model/steps/steps.h"

namespace gputap {

// Cuts a stream of events into steps. The part before the first boundary is no step.
class StepClock {
 public:
  StepClock(StepMarker marker, uint32_t process) : marker_(std::move(marker)), process_(process) {}

  // Batches come in time order, each sorted by start. A range comes in the batch of its end.
  void Feed(const ProcessRows& rows, std::vector<Step>& finished);
  // Ends the step that is under way with its last call, where the marker shows it to be whole.
  void Close(std::vector<Step>& finished);

  const StepMarker& marker() const { return marker_; }
  void ForgetNames() {
    name_matches_.clear();
    engine_.ForgetNames();
  }

 private:
  struct PendingCall {
    Nanos start;
    Nanos end;
    uint64_t hash;
  };

  bool StartsWithRange() const;
  bool EndsWithRange() const;
  bool NameMatches(const Capture& capture, StringId name);
  bool StartsStep(const ProcessRows& rows, uint32_t index);
  void OnRange(const Range& range, std::vector<Step>& finished);
  void OnCall(const ProcessRows& rows, uint32_t index, std::vector<Step>& finished);
  void Absorb(Nanos before);
  void Begin(Nanos time, uint32_t thread, std::vector<Step>& finished);

  StepMarker marker_;
  uint32_t process_;
  std::optional<Step> current_;
  EngineTurns engine_;
  bool armed_ = false;               // the next GPU work starts a step
  Nanos last_mark_end_ = INT64_MIN;  // of the range or call that began the step
  std::vector<bool> launches_;       // by thread; the waits of other threads divide nothing
  // Calls whose step is not known until a range arrives.
  std::vector<PendingCall> pending_;
  std::vector<int8_t> name_matches_;  // by StringId: 1, 0, or -1 for not yet known
};

}  // namespace gputap

// Where in a generating loop's step each stack is. See frameworks/engine_frames.h.
#pragma once

#include "model/steps/calls.h"

namespace gputap {

struct EnginePlace {
  enum class Stage : uint8_t { kOutside, kPrepares, kRunsModel, kFinishes };

  Stage stage = Stage::kOutside;
  bool batches = false;  // the loop is that of continuous batching
  bool prefills = false;
  bool uploads_batch = false;
  bool embeds = false;
  bool is_settled = false;  // frames further in do not change the stage
};

class EngineStacks {
 public:
  const EnginePlace& Read(const Capture& capture, StackId stack);
  void ForgetNames() { places_.clear(); }

 private:
  std::vector<std::optional<EnginePlace>> places_;  // by stack
};

// Follows the calls of a process. A step begins when the loop has run the model, has finished with
// the result, and starts over.
class EngineTurns {
 public:
  bool BeginsStep(const Capture& capture, const Call& call);
  void ForgetNames() { stacks_.ForgetNames(); }

 private:
  EngineStacks stacks_;
  bool ran_model_ = false, finished_ = false;
};

bool HasEngineLoop(const Capture& capture);
// Whether such a loop makes most of the launches, and has begun a step at least twice.
bool EngineLoopMarksSteps(const ProcessRows& rows);

}  // namespace gputap

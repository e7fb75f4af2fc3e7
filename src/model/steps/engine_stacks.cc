#include "model/steps/engine_stacks.h"

#include <algorithm>
#include <ranges>

#include "frameworks/engine_frames.h"

namespace gputap {
namespace {

using Stage = EnginePlace::Stage;

EngineFrame RoleOf(const Capture& capture, const Frame& frame) {
  return EngineFrameOf(capture.strings[frame.file], capture.strings[frame.function]);
}

// `place` is that of the frame's caller.
EnginePlace Enter(const Capture& capture, EnginePlace place, const Frame& frame) {
  using enum EngineFrame;
  place.embeds |= IsEmbeddingFile(capture.strings[frame.file]);
  if (place.is_settled) return place;
  const EngineFrame role = RoleOf(capture, frame);
  if (role == kBeginsRequest) return {.stage = Stage::kPrepares, .prefills = true};
  if (role == kLoop || role == kBatchingLoop)
    return {.stage = Stage::kFinishes, .batches = role == kBatchingLoop};
  if (place.stage == Stage::kOutside || role == kOther) return place;
  if (role == kChoosesToken) {
    place.is_settled = true;
    return place;
  }
  // An encoder's pass comes before the loop, and prepares for it.
  const bool is_in_loop = place.stage == Stage::kFinishes || role == kPrefills;
  place.is_settled = is_in_loop && (role == kRunsModel || role == kPrefills);
  place.stage = place.is_settled ? Stage::kRunsModel : Stage::kPrepares;
  place.prefills |= role == kPrefills;
  place.uploads_batch |= role == kUploadsBatch;
  return place;
}

}  // namespace

const EnginePlace& EngineStacks::Read(const Capture& capture, StackId stack) {
  if (stack >= places_.size()) {
    places_.resize(capture.stacks.size());
    places_[0] = EnginePlace{};
  }
  std::vector<StackId> unread;
  for (StackId id = stack; !places_[id]; id = capture.stacks[id].parent) unread.push_back(id);
  for (const StackId id : std::views::reverse(unread)) {
    const StackNode& node = capture.stacks[id];
    places_[id] = Enter(capture, *places_[node.parent], capture.frames[node.frame]);
  }
  return *places_[stack];
}

bool EngineTurns::BeginsStep(const Capture& capture, const Call& call) {
  const Stage stage = stacks_.Read(capture, call.stack).stage;
  if (stage == Stage::kOutside || !QueuesWork(call.kind)) return false;
  if (stage == Stage::kFinishes) {
    finished_ = ran_model_;
    return false;
  }
  const bool begins = std::exchange(finished_, false);
  ran_model_ = stage == Stage::kRunsModel || (ran_model_ && !begins);
  return begins;
}

bool HasEngineLoop(const Capture& capture) {
  return std::ranges::any_of(capture.frames, [&](const Frame& frame) {
    const EngineFrame role = RoleOf(capture, frame);
    return role == EngineFrame::kLoop || role == EngineFrame::kBatchingLoop;
  });
}

bool EngineLoopMarksSteps(const ProcessRows& rows) {
  if (!HasEngineLoop(rows.capture)) return false;
  EngineStacks stacks;
  EngineTurns turns;
  size_t work = 0, inside = 0, steps = 0;
  for (const uint32_t index : rows.calls) {
    const Call& call = rows.events.calls[index];
    if (!QueuesWork(call.kind)) continue;
    ++work;
    inside += stacks.Read(rows.capture, call.stack).stage != Stage::kOutside;
    steps += turns.BeginsStep(rows.capture, call);
  }
  return steps >= 2 && inside * 2 > work;
}

}  // namespace gputap

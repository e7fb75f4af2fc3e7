#include "model/steps/period.h"

#include <algorithm>

#include "base/text.h"
#include "frameworks/compilers.h"
#include "frameworks/frames.h"
#include "model/steps/loop_traits.h"

namespace gputap {
namespace {

using Kind = StepMarker::Kind;

// A live search waits this long for an outer loop to show, and longer while kernels keep coming
// that it has not seen.
constexpr Nanos kShortestWatch = 250 * kMillisecond;
constexpr Nanos kLongestWatch = 2 * kSecond;

class PeriodFinder {
 public:
  PeriodFinder(const ProcessRows& rows, bool more_may_come)
      : sequence_(rows), more_may_come_(more_may_come), enough_(kFewestRepeats + more_may_come) {}

  std::optional<Period> Find() {
    if (more_may_come_ && !HasSettled()) return std::nullopt;
    const std::vector<Loop> loops = sequence_.FindLoops(enough_);
    const Loop* loop = nullptr;
    for (const Loop& outer : loops) {
      if (!loop || Encloses(outer, *loop)) loop = &outer;
    }
    if (WaitsEndSteps(loop)) return FromWaits();
    if (loop && IsLayer(sequence_, *loop)) return FromLayers(*loop);
    if (loop) return PeriodOf(*loop);
    if (sequence_.graph_launches < enough_) return std::nullopt;
    return Period{{.kind = Kind::kGraphLaunch, .is_certain = false}, sequence_.graph_launches};
  }

 private:
  bool HasSettled() const {
    if (sequence_.span >= kLongestWatch) return true;
    const bool waits_rarely =
        !sequence_.waits.empty() && sequence_.waits.size() < enough_ && !sequence_.graph_launches;
    const auto is_new_kernel = [&](const RepeatedCall& call) {
      return sequence_.rows.events.calls[call.example].kind == CallKind::kLaunch &&
             call.positions[0] * 2 > sequence_.order.size();
    };
    return sequence_.span >= kShortestWatch && !waits_rarely &&
           std::ranges::none_of(sequence_.calls, is_new_kernel);
  }

  bool Encloses(const Loop& outer, const Loop& inner) {
    if (inner.repeats < outer.repeats * kFewestRepeats || !IsWholeIteration(sequence_, inner))
      return true;
    if (StrongestWaitOf(inner) && StrongestWaitOf(outer) > StrongestWaitOf(inner)) return true;
    const bool prepares = PreparesFor(sequence_, outer, inner);
    if (prepares) is_certain_ = false;
    return prepares;
  }

  // A server's steps are not alike, but each ends in a wait.
  bool WaitsEndSteps(const Loop* loop) const {
    constexpr size_t kWaitsPerHeartbeat = 10;
    const size_t waits = sequence_.waits.size();
    if (waits < enough_) return false;
    if (!loop) {
      return std::ranges::none_of(sequence_.calls, [&](const RepeatedCall& call) {
        return sequence_.rows.events.calls[call.example].kind == CallKind::kGraphLaunch &&
               call.count() > 2 * waits + 2;
      });
    }
    if (loop->repeats * 3 < waits * 2)
      return !loop->is_exact && loop->repeats * kWaitsPerHeartbeat <= waits;
    if (waits * 3 >= loop->repeats * 2) return true;
    return !IsWholeIteration(sequence_, *loop) || WaitsPrepareFor(sequence_, *loop);
  }

  Period FromWaits() const {
    std::map<uint32_t, size_t> by_call;
    size_t most = 0;
    for (const uint32_t position : sequence_.waits)
      most = std::max(most, ++by_call[sequence_.order[position]]);
    const size_t waits = sequence_.waits.size();
    // With waits on several lines, a step may hold more than one.
    return {{.kind = Kind::kSynchronize,
             .has_graphs = sequence_.graph_launches * 2 > waits,
             .is_certain = is_certain_ && most * 3 >= waits * 2},
            waits};
  }

  // Too few passes were seen for them to show as a loop.
  std::optional<Period> FromLayers(const Loop& layer) {
    if (more_may_come_) return std::nullopt;
    const std::vector<uint32_t>& layers = sequence_.calls[layer.markers[0]].positions;
    for (uint32_t call = 0; call < sequence_.calls.size(); ++call) {
      const std::vector<uint32_t>& at = sequence_.calls[call].positions;
      if (at.size() < 2 || at.size() * kFewestRepeats > layers.size()) continue;
      const auto first = std::ranges::lower_bound(layers, at[0]),
                 last = std::ranges::lower_bound(layers, at[1]);
      const size_t between = last - first;
      // A call that comes before and after a single pass has all the layers in between.
      if (between < kFewestRepeats || between == layers.size() ||
          between * (at.size() + 1) < layers.size())
        continue;
      is_certain_ = false;
      return PeriodOf(sequence_.LoopAt(call));
    }
    if (IsLayerOfWholePass(sequence_, layer)) return Period{{Kind::kSinglePass}, 1};
    return std::nullopt;
  }

  // The program jumps back to an earlier line, in the outermost function in which it does so.
  std::optional<StepMarker> WhereLoopJumpsBack(const Loop& loop) const {
    std::optional<std::pair<size_t, uint32_t>> best;  // depth, line
    uint32_t from = 0, to = 0;
    for (size_t i = 0; i < loop.typical.size(); ++i) {
      const uint32_t before = loop.typical[i], after = loop.typical[(i + 1) % loop.typical.size()];
      const auto parting = PartingOf(sequence_.rows.capture, sequence_.ExampleOf(before).stack,
                                     sequence_.ExampleOf(after).stack);
      if (!parting || parting->second_line > parting->first_line) continue;
      if (best && std::pair(parting->depth, parting->second_line) >= *best) continue;
      best = {parting->depth, parting->second_line};
      from = before;
      to = after;
    }
    if (!best) return std::nullopt;
    // Where the pieces differ, other calls may follow the last of this one.
    const bool starts_plainly = !loop.is_exact && std::ranges::count(loop.markers, to);
    if (!starts_plainly && std::ranges::count(loop.markers, from))
      return StepMarker{.kind = Kind::kAfterCall, .signature = sequence_.calls[from].signature};
    if (std::ranges::count(loop.markers, to))
      return StepMarker{.kind = Kind::kAtCall, .signature = sequence_.calls[to].signature};
    return std::nullopt;
  }

  // Waits for the device or an event are written on purpose; one for a stream hides in .item(). One
  // inside a model's code is the least likely to end a step.
  int IntentOf(const Call& call) const {
    if (call.kind != CallKind::kSynchronize) return 0;
    const std::string& name = sequence_.rows.capture.strings[call.name];
    if (Contains(name, "Ctx") || Contains(name, "Device")) return 4;
    return Contains(name, "Event") ? 3 : IsInsideModel(call) ? 1 : 2;
  }

  bool IsInsideModel(const Call& call) const {
    const StringPool& strings = sequence_.rows.capture.strings;
    return std::ranges::any_of(
        sequence_.rows.capture.FramesOf(call.stack), [&](const Frame& frame) {
          return IsForwardFunction(strings[frame.function]) ||
                 CompilerFrameOf(strings[frame.file], strings[frame.function]) ==
                     CompilerFrame::kEntry;
        });
  }

  int StrongestWaitOf(const Loop& loop) const {
    int strongest = 0;
    for (const auto& [call, count] : loop.per_piece)
      strongest = std::max(strongest, IntentOf(sequence_.ExampleOf(call)));
    return strongest;
  }

  // Without lines: a wait ends the step, or else the longest pause does.
  StepMarker WhereLoopPauses(const Loop& loop) const {
    const auto rank = [&](uint32_t call) {
      const Call& example = sequence_.ExampleOf(call);
      const int intent = IntentOf(example);
      const auto depth = intent ? std::ssize(sequence_.rows.capture.FramesOf(example.stack)) : 0;
      return std::tuple(
          intent, -depth,
          sequence_.calls[call].pause_after / std::ssize(sequence_.calls[call].positions));
    };
    const uint32_t last = std::ranges::max(loop.markers, {}, rank);
    // A trace of a whole program begins with its first step.
    const uint32_t first = sequence_.order[0];
    if (!std::get<0>(rank(last)) && sequence_.rows.events.recordings.empty() && !more_may_come_ &&
        std::ranges::count(loop.markers, first) &&
        StartsWork(sequence_.rows.capture, sequence_.ExampleOf(first)))
      return {.kind = Kind::kAtCall, .signature = sequence_.calls[first].signature};
    return {.kind = Kind::kAfterCall, .signature = sequence_.calls[last].signature};
  }

  Period PeriodOf(const Loop& loop) const {
    std::optional<StepMarker> marker = WhereLoopJumpsBack(loop);
    if (!marker) marker = WhereLoopPauses(loop);
    marker->has_graphs =
        sequence_.graph_launches + 1 >= loop.repeats && sequence_.graph_launches < 2 * loop.repeats;
    marker->is_certain = is_certain_;
    return {*marker, loop.repeats};
  }

  const CallSequence sequence_;
  const bool more_may_come_;
  const size_t enough_;
  bool is_certain_ = true;
};

}  // namespace

std::optional<Period> FindPeriod(const ProcessRows& rows, bool more_may_come) {
  return PeriodFinder(rows, more_may_come).Find();
}

}  // namespace gputap

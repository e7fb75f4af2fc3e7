#include "model/steps/step_marker.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "frameworks/range_names.h"
#include "model/steps/engine_stacks.h"
#include "model/steps/period.h"
#include "model/steps/range_families.h"

namespace gputap {
namespace {

using Kind = StepMarker::Kind;

// A job that trains shows its optimizer within this time.
constexpr Nanos kWaitForOptimizer = 2 * kSecond;
// Ranges that nothing confirms are believed after this time.
constexpr Nanos kWaitForPeriod = kSecond;

std::optional<StepMarker> FromName(const ProcessRows& rows, std::string_view name) {
  const StringPool& strings = rows.capture.strings;
  std::vector<bool> seen(strings.size());
  std::optional<StepMarker> by_prefix;
  const std::string wanted = WithoutNumbers(name);
  for (const uint32_t index : rows.ranges) {
    const StringId id = rows.events.ranges[index].name;
    if (seen[id]) continue;
    seen[id] = true;
    const std::string family = WithoutNumbers(strings[id]);
    if (strings[id] == name) return StepMarker{Kind::kRange, std::string(name)};
    if (!by_prefix && family.starts_with(wanted)) by_prefix = StepMarker{Kind::kRange, family};
  }
  if (by_prefix) return by_prefix;
  seen.assign(seen.size(), false);
  for (const uint32_t index : rows.calls) {
    const StringId id = rows.KernelOf(index);
    if (seen[id]) continue;
    seen[id] = true;
    if (Contains(strings[id], name)) return StepMarker{Kind::kKernel, std::string(name)};
  }
  return std::nullopt;
}

// The calls of one optimizer from one line.
struct OptimizerUse {
  StringId name = 0;
  StackId stack = 0;
  size_t count = 0;
  Nanos first_start = 0, last_end = 0;
};

// Of several that each come once a step: the one on the later line, else the one that wraps the
// others.
bool EndsStepBetter(const Capture& capture, const OptimizerUse& a, const OptimizerUse& b) {
  const std::optional<Parting> parting = PartingOf(capture, a.stack, b.stack);
  return parting ? parting->first_line > parting->second_line : a.last_end > b.last_end;
}

// A GAN steps its critic up to a few times for each step of its generator.
std::optional<StepMarker> FromOptimizers(const Capture& capture,
                                         std::map<uint64_t, OptimizerUse> uses) {
  constexpr size_t kMostPerStep = 8;
  OptimizerUse most;
  for (const auto& [key, use] : uses) {
    if (use.count > most.count) most = use;
  }
  // A warm-up has a line of its own, and is over before the loop begins.
  std::erase_if(uses, [&](const auto& entry) { return entry.second.last_end <= most.first_start; });
  const OptimizerUse* best = nullptr;
  for (const auto& [key, use] : uses) {
    if (use.count < 2 || use.count * kMostPerStep < most.count) continue;
    const bool as_often = best && use.count <= best->count + 1 && best->count <= use.count + 1;
    if (!best || (as_often ? EndsStepBetter(capture, use, *best) : use.count < best->count))
      best = &use;
  }
  if (!best) return std::nullopt;
  // A loop with a line for each of two branches steps on both.
  const auto is_namesake = [&](const auto& entry) { return entry.second.name == best->name; };
  const bool has_namesakes = std::ranges::count_if(uses, is_namesake) > 1;
  return StepMarker{.kind = Kind::kOptimizer,
                    .name = capture.strings[best->name],
                    .stack = has_namesakes ? std::optional(best->stack) : std::nullopt};
}

std::optional<StepMarker> FromFrameworks(const ProcessRows& rows) {
  std::map<uint64_t, OptimizerUse> optimizers;
  std::string_view engine;
  for (const uint32_t index : rows.ranges) {
    const Range& range = rows.events.ranges[index];
    if (range.open || range.kind == RangeKind::kPythonFunction) continue;
    const std::string& name = rows.capture.strings[range.name];
    if (IsProfilerStep(name)) return StepMarker{Kind::kProfilerStep};
    // A wrapper may add vLLM's range around another engine's own.
    if (const auto prefix = EngineStepPrefix(name)) engine = std::max(engine, *prefix);
    if (!IsOptimizerStep(name)) continue;
    OptimizerUse& use = optimizers[uint64_t{range.name} << 32 | range.stack];
    use = {range.name, range.stack, use.count + 1, use.count ? use.first_start : range.start,
           range.end};
  }
  if (auto marker = FromOptimizers(rows.capture, std::move(optimizers))) return marker;
  if (engine.empty()) return std::nullopt;
  return StepMarker{Kind::kEngineRange, std::string(engine)};
}

bool BuildsAutogradGraph(const ProcessRows& rows) {
  std::unordered_map<uint32_t, uint32_t> first_by_thread;
  for (const uint32_t index : rows.calls) {
    const Call& call = rows.events.calls[index];
    if (call.sequence &&
        first_by_thread.emplace(call.thread, call.sequence).first->second != call.sequence)
      return true;
  }
  return std::ranges::any_of(
      rows.ranges, [&](uint32_t i) { return rows.events.ranges[i].kind == RangeKind::kBackward; });
}

// Whether the ranges are the steps, given what the calls alone suggest.
bool MarksSteps(const RangeFamily& family, const std::optional<Period>& period) {
  // Fewer launches than this are a part of a model, whatever their range is called.
  constexpr size_t kFewestLaunchesOfStep = 10;
  const bool is_named_so = family.sounds_like_step || family.loads_data;
  if (!period) return is_named_so || family.is_outermost;
  if (family.count * 3 < period->repeats * 2) return is_named_so || family.covers_work;
  if (period->marker.kind != Kind::kSinglePass && family.count * 2 <= period->repeats * 3)
    return is_named_so || family.covers_work;
  return family.loads_data || (family.sounds_like_step && family.covers_work &&
                               family.launches >= kFewestLaunchesOfStep * family.count);
}

}  // namespace

std::optional<StepMarker> ChooseStepMarker(const ProcessRows& rows, std::string_view name,
                                           bool more_may_come) {
  if (!name.empty()) return FromName(rows, name);
  if (auto marker = FromFrameworks(rows)) return marker;
  if (rows.calls.empty()) return std::nullopt;
  const Nanos span =
      rows.events.calls[rows.calls.back()].end - rows.events.calls[rows.calls.front()].start;
  if (more_may_come && span < kWaitForOptimizer && BuildsAutogradGraph(rows)) return std::nullopt;
  if (EngineLoopMarksSteps(rows)) return StepMarker{Kind::kEngineLoop};

  const std::optional<Period> period = FindPeriod(rows, more_may_come);
  for (const RangeFamily& family : FindRangeFamilies(rows)) {
    const bool is_plain = family.sounds_like_step && family.covers_work;
    if (family.count < kFewestRepeats) {
      const bool holds_steps = period && period->repeats >= kFewestRepeats;
      if (is_plain && !holds_steps && !more_may_come)
        return StepMarker{Kind::kOnlyRange, family.name};
    } else if (family.span * 2 >= span && MarksSteps(family, period)) {
      if (more_may_come && !period && !is_plain && span < kWaitForPeriod) return std::nullopt;
      return StepMarker{.kind = Kind::kRange,
                        .name = family.name,
                        .is_certain = period || family.sounds_like_step || family.loads_data};
    }
  }
  return period ? std::optional(period->marker) : std::nullopt;
}

std::optional<StepMarker> RangeThatSoundsLikeStep(const ProcessRows& rows) {
  for (const RangeFamily& family : FindRangeFamilies(rows)) {
    if (family.sounds_like_step) return StepMarker{Kind::kOnlyRange, family.name};
  }
  return std::nullopt;
}

std::string StepMarker::Describe() const {
  switch (kind) {
    case Kind::kProfilerStep:
      return "ProfilerStep ranges";
    case Kind::kSinglePass:
      return "a single pass through a model's layers";
    case Kind::kOnlyRange:
    case Kind::kRange:
      return fmt::format("the range '{}'", name);
    case Kind::kEngineRange:
      return fmt::format("the engine's range '{}…'", Trim(name));
    case Kind::kEngineLoop:
      return "Transformers' generating loop";
    case Kind::kKernel:
      return fmt::format("the kernel '{}'", name);
    case Kind::kOptimizer:
      return fmt::format("the optimizer ({})", std::string_view(name).substr(name.find('#') + 1));
    case Kind::kGraphLaunch:
      return "graph launches";
    case Kind::kSynchronize:
      return has_graphs ? "graph launches" : "launches that end in a synchronisation";
    case Kind::kAtCall:
    case Kind::kAfterCall:
      break;
  }
  return has_graphs ? "graph launches" : "the period of the launch sequence";
}

}  // namespace gputap

#include "model/part.h"

#include <functional>

#include "base/text.h"

namespace gputap {
namespace {

constexpr std::string_view kOfSteps = "steps";

// The property is "FIRST LAST steps" or "FIRST LAST FROM TO", where FIRST and LAST are those of
// GpuSpanOfWhole().
std::vector<std::string_view> WordsOfPart(const Capture& capture) {
  return Split(capture.FindProperty(kNone, kPartProperty), ' ');
}

Interval FindGpuSpan(const Capture& capture) {
  if (const std::optional<Interval> known = GpuSpanOfWhole(capture)) return *known;
  Interval span{kForever, 0};
  const auto cover = [&](const auto& rows) {
    for (const auto& work : rows)
      span = {std::min(span.start, work.start), std::max(span.end, work.end)};
  };
  cover(capture.kernels);
  cover(capture.copies);
  return span;
}

// Writes into the capture what a part could not tell without the rest.
void AddMeaning(Capture& capture, std::string_view marker,
                const std::function<bool(const Step&)>& is_kept, std::string_view bounds) {
  const Model model(capture, {std::string(marker)});
  for (uint32_t i = 0; i < capture.calls.size(); ++i) {
    const Origin& origin = model.OriginOf(i);
    if (origin.stack == capture.calls[i].native_stack ||
        (!model.PathOf(i).backward_node && !origin.is_forward_stack))
      continue;
    capture.calls[i].stack = origin.stack;
    capture.calls[i].sequence = 0;
  }
  for (CapturedNode& node : capture.captured_nodes) {
    const auto known = model.origins().by_node.find({node.process, node.graph, node.graph_node});
    if (known != model.origins().by_node.end())
      node.stack = model.origins().all[known->second.origin].stack;
  }
  capture.steps.clear();
  for (uint32_t process = 0; process < capture.processes.size(); ++process) {
    const ProcessSteps& steps = model.process(process).steps;
    for (const Step& step : steps.list) {
      if (!is_kept(step)) continue;
      capture.steps.push_back({step.start, step.end, step.on_gpu.start - step.start,
                               step.on_gpu.end - step.end, step.thread, step.number,
                               capture.strings.Intern(steps.found_from)});
    }
  }
  const Interval span = FindGpuSpan(capture);
  capture.properties.push_back(
      {kNone, capture.strings.Intern(kPartProperty),
       capture.strings.Intern(fmt::format("{} {} {}", span.start, span.end, bounds))});
}

}  // namespace

Capture CutWindow(Capture whole, std::string_view marker, const Selection& selection) {
  const auto is_inside = [&](const Step& step) {
    return step.start >= selection.from && step.end <= selection.to;
  };
  AddMeaning(whole, marker, is_inside, fmt::format("{} {}", selection.from, selection.to));
  return Slice(whole, selection);
}

// Steps start at other times in each process, so each is cut by its own.
Capture CutSteps(Capture whole, std::string_view marker, const Selection& selection, size_t first,
                 size_t last) {
  const auto is_chosen = [&](const Step& step) {
    return step.number >= first && step.number <= last;
  };
  AddMeaning(whole, marker, is_chosen, kOfSteps);
  Capture result;
  for (const uint32_t process : selection.processes) {
    Selection one{kForever, 0, TimeSpan{kForever, 0}, {process}, selection.devices};
    for (const MarkedStep& step : whole.steps) {
      if (whole.threads[step.thread].process != process) continue;
      one.from = std::min(one.from, step.start);
      one.to = step.end;
      one.on_gpu = {std::min(one.on_gpu->start, step.start + step.start_delay),
                    step.end + step.end_delay};
    }
    Capture part = Slice(whole, one);
    if (!result.processes.empty())
      std::erase_if(part.notices, [](const Notice& notice) { return notice.process == kNone; });
    Merge(result, std::move(part));
  }
  Finish(result);
  return result;
}

Capture CutScope(const Model& model, const Scope& scope, std::string_view marker) {
  Selection selection{scope.window().start, scope.window().end};
  if (!scope.is_steps()) return CutWindow(model.capture, marker, selection);
  uint32_t first = UINT32_MAX, last = 0;
  for (uint32_t process = 0; process < model.capture.processes.size(); ++process) {
    selection.processes.push_back(process);
    if (scope.steps(process).empty()) continue;
    first = std::min(first, scope.steps(process).front().number);
    last = std::max(last, scope.steps(process).back().number);
  }
  return CutSteps(model.capture, marker, selection, first, last);
}

bool IsPart(const Capture& capture) {
  const std::vector<std::string_view> words = WordsOfPart(capture);
  return words.size() == 4 || (words.size() == 3 && words[2] == kOfSteps && !capture.steps.empty());
}

std::optional<Interval> GpuSpanOfWhole(const Capture& capture) {
  if (!IsPart(capture)) return std::nullopt;
  const std::vector<std::string_view> words = WordsOfPart(capture);
  const auto first = ParseNumber<Nanos>(words[0]), last = ParseNumber<Nanos>(words[1]);
  if (!first || !last || *first < 0 || *first > *last) return std::nullopt;
  return Interval{*first, *last};
}

void NarrowToPart(const Capture& capture, ScopeOptions& options) {
  const std::vector<std::string_view> words = WordsOfPart(capture);
  if (words.size() == 4) {
    options.from = TimePoint{ParseNumber<Nanos>(words[2]).value_or(0)};
    options.to = TimePoint{ParseNumber<Nanos>(words[3]).value_or(kForever)};
  } else if (IsPart(capture) && options.steps == ScopeOptions::Steps::kAnyTime) {
    options.steps = ScopeOptions::Steps::kWhole;
  }
}

}  // namespace gputap

#include "model/steps/steps.h"

#include <algorithm>

#include "frameworks/compilers.h"
#include "model/durations.h"
#include "model/part.h"
#include "model/steps/batches.h"
#include "model/steps/gpu_times.h"
#include "model/steps/step_clock.h"

namespace gputap {
namespace {

using Kind = StepMarker::Kind;

std::vector<StringId> KernelsLaunched(const Capture& capture) {
  std::vector<StringId> launched;
  for (const Kernel& kernel : capture.kernels) {
    if (kernel.call == kNone) continue;
    const Call& call = capture.calls[kernel.call];
    if (call.kind != CallKind::kLaunch || call.kernel) continue;
    launched.resize(capture.calls.size());
    launched[kernel.call] = capture.configs[kernel.config].name;
  }
  return launched;
}

// A compiler's trials of kernels repeat and synchronise, and are no steps of the job's.
void DropCompilersCalls(const Capture& capture, std::vector<RowLists>& lists) {
  std::vector<bool> frames, stacks(capture.stacks.size());
  for (const Frame& frame : capture.frames) {
    frames.push_back(CompilerFrameOf(capture.strings[frame.file],
                                     capture.strings[frame.function]) == CompilerFrame::kCompiles);
  }
  if (!std::ranges::count(frames, true)) return;
  for (StackId id = 1; id < stacks.size(); ++id)
    stacks[id] = stacks[capture.stacks[id].parent] || frames[capture.stacks[id].frame];
  // XLA makes them on threads of its own, while the job's thread waits in the compiler.
  std::vector<Track> compiling(lists.size());
  for (const HostSample& sample : capture.host_samples) {
    if (stacks[sample.stack])
      compiling[capture.threads[sample.thread].process].Add(sample.start, sample.end);
  }
  for (size_t process = 0; process < lists.size(); ++process) {
    std::erase_if(lists[process].calls, [&](uint32_t index) {
      const Call& call = capture.calls[index];
      return call.stack ? stacks[call.stack] : compiling[process].At(call.start) != nullptr;
    });
  }
}

// Runs a new clock for each stretch of tracing, so that no step spans the time between two.
ProcessSteps CutIntoSteps(ProcessRows rows, const StepMarker& marker, uint32_t process,
                          const std::vector<Nanos>& restarts) {
  ProcessSteps steps{.found_from = marker.Describe(), .is_certain = marker.is_certain};
  const auto take_before = [](std::span<const uint32_t>& indices, const auto& table, Nanos time) {
    const auto end =
        std::ranges::partition_point(indices, [&](uint32_t i) { return table[i].start < time; });
    const std::span<const uint32_t> taken(indices.begin(), end);
    indices = indices.subspan(taken.size());
    return taken;
  };
  for (size_t i = 0; i <= restarts.size(); ++i) {
    const Nanos until = i < restarts.size() ? restarts[i] : kForever;
    ProcessRows window = rows;
    window.calls = take_before(rows.calls, rows.events.calls, until);
    window.ranges = take_before(rows.ranges, rows.events.ranges, until);
    StepClock clock(marker, process);
    clock.Feed(window, steps.list);
    clock.Close(steps.list);
  }
  return steps;
}

// PyTorch opens a ProfilerStep at each step(), so a profiler that stops right after one leaves a
// short range that launches nothing. It may hold the profiler's own synchronisation.
bool EndsWithStub(const ProcessRows& rows, const std::vector<Step>& steps) {
  if (steps.size() < 2) return false;
  const Step& last = steps.back();
  const Step& previous = steps[steps.size() - 2];
  const auto gives_work = [&](const Step& step) {
    return std::ranges::any_of(rows.calls, [&](uint32_t index) {
      const Call& call = rows.events.calls[index];
      return call.start >= step.start && call.start < step.end && QueuesWork(call.kind);
    });
  };
  return last.duration() < previous.duration() && !gives_work(last) && gives_work(previous);
}

ProcessSteps Search(const ProcessRows& rows, uint32_t process, std::string_view name,
                    std::string_view recorded, const std::vector<Nanos>& restarts) {
  std::optional<StepMarker> marker;
  if (name.empty() && !recorded.empty()) marker = ChooseStepMarker(rows, recorded, false);
  if (!marker) marker = ChooseStepMarker(rows, name, false);
  ProcessSteps steps;
  if (marker) steps = CutIntoSteps(rows, *marker, process, restarts);
  if (marker && marker->kind == Kind::kProfilerStep && EndsWithStub(rows, steps.list))
    steps.list.pop_back();
  // Calls that repeat three times may do so by chance.
  const bool is_guess = marker && marker->is_certain &&
                        (marker->kind == Kind::kSynchronize || marker->kind == Kind::kAfterCall);
  if (is_guess && steps.list.size() < 2) steps = {};
  if (!steps.list.empty() || restarts.empty()) return steps;
  if (name.empty()) marker = RangeThatSoundsLikeStep(rows);
  if (marker && marker->kind == Kind::kRange) marker->kind = Kind::kOnlyRange;
  return marker && marker->kind == Kind::kOnlyRange ? CutIntoSteps(rows, *marker, process, restarts)
                                                    : steps;
}

ProcessSteps FromMarks(const ProcessRows& rows, uint32_t process,
                       const std::vector<const MarkedStep*>& marks) {
  ProcessSteps steps;
  auto index = rows.calls.begin();
  for (const MarkedStep* mark : marks) {
    if (mark->end <= mark->start || (!steps.list.empty() && mark->start < steps.list.back().end))
      continue;
    Step step{mark->start, mark->end, mark->start, process, mark->thread};
    for (; index != rows.calls.end() && rows.events.calls[*index].start < step.end; ++index) {
      const Call& call = rows.events.calls[*index];
      if (call.start < step.start || !IsPartOfStep(call)) continue;
      step.kind += KindHashOf(rows, *index);
      step.work_end = std::clamp(call.end, step.work_end, step.end);
    }
    if (IsPart(rows.capture)) step.number = mark->number;
    constexpr Nanos kLongestDelay = 3600 * kSecond;
    if (std::min(mark->start_delay, mark->end_delay) >= 0 &&
        std::max(mark->start_delay, mark->end_delay) < kLongestDelay)
      step.on_gpu = {step.start + mark->start_delay,
                     std::max(step.start + mark->start_delay, step.end + mark->end_delay)};
    steps.list.push_back(step);
    steps.found_from =
        mark->found_from ? rows.capture.strings[mark->found_from] : "the recorder's step marks";
  }
  return steps;
}

// A step is slow when it exceeds the median of like steps by half, and by six median deviations.
// A server's steps are alike by their batches, and are never held against those of another sort.
void FindSlowSteps(std::vector<Step>& steps) {
  constexpr size_t kFewestToCompare = 5;
  struct Usual {
    Nanos median = 0, limit = kForever;
  };
  const auto usual_of = [](const std::vector<Nanos>& durations) {
    if (durations.size() < kFewestToCompare) return Usual{};
    const Nanos median = Median(durations);
    return Usual{median, median + std::max(median / 2, 6 * MedianDeviation(durations))};
  };
  const auto kind_of = [](const Step& step) {
    return step.batch.is_known() ? SizeClassOf(step.batch) : step.kind;
  };
  std::vector<Nanos> all;
  std::unordered_map<uint64_t, std::vector<Nanos>> by_kind;
  for (const Step& step : steps) {
    if (!step.batch.is_known()) all.push_back(step.running());
    by_kind[kind_of(step)].push_back(step.running());
  }
  const Usual overall = usual_of(all);
  std::unordered_map<uint64_t, Usual> usual;
  for (const auto& [kind, durations] : by_kind) usual[kind] = usual_of(durations);
  for (Step& step : steps) {
    const Usual& own = usual[kind_of(step)];
    const Usual& like = own.limit == kForever && !step.batch.is_known() ? overall : own;
    if (step.running() > like.limit) step.excess = step.running() - like.median;
  }
}

}  // namespace

std::vector<ProcessSteps> FindSteps(const Capture& capture, std::string_view marker) {
  std::vector<RowLists> lists = ListRows(capture, capture);
  DropCompilersCalls(capture, lists);
  const std::vector<StringId> launched = KernelsLaunched(capture);
  const auto restarts = RestartsOf(capture);
  std::vector<std::vector<const MarkedStep*>> marks(lists.size());
  for (const MarkedStep& mark : capture.steps)
    marks[capture.threads[mark.thread].process].push_back(&mark);

  const std::string_view recorded_marker = capture.FindProperty(kNone, kStepMarkerProperty);
  const bool is_part = IsPart(capture);
  std::vector<ProcessSteps> found;
  for (uint32_t process = 0; process < lists.size(); ++process) {
    const ProcessRows rows{
        capture, capture, lists[process].calls, lists[process].ranges, lists[process].kernels,
        launched};
    const bool is_marked = marker.empty() && (!marks[process].empty() || is_part);
    found.push_back(is_marked ? FromMarks(rows, process, marks[process])
                              : Search(rows, process, marker, recorded_marker, restarts[process]));
  }
  AddGpuTimes(capture, found);
  AddBatches(capture, found);
  for (ProcessSteps& steps : found) {
    for (uint32_t number = 0; Step& step : steps.list) {
      step.number = std::max(step.number, number + 1);
      number = step.number;
    }
    FindSlowSteps(steps.list);
  }
  return found;
}

}  // namespace gputap

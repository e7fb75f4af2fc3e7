#include "model/steps/batches.h"

#include <cmath>

#include "frameworks/range_names.h"
#include "model/durations.h"
#include "model/steps/engine_stacks.h"
#include "model/steps/live_batches.h"

namespace gputap {
namespace {

// By process. A wrapper may add vLLM's range around another engine's own; the one that marks the
// steps is kept.
std::vector<std::vector<const Range*>> FindEngineRanges(const Capture& capture) {
  std::vector<std::vector<const Range*>> found(capture.processes.size());
  std::vector<std::string_view> engines(found.size());
  for (const Range& range : capture.ranges) {
    if (range.kind == RangeKind::kPythonFunction) continue;
    const auto prefix = EngineStepPrefix(capture.strings[range.name]);
    const uint32_t process = capture.threads[range.thread].process;
    if (!prefix || *prefix < engines[process]) continue;
    if (std::exchange(engines[process], *prefix) != *prefix) found[process].clear();
    found[process].push_back(&range);
  }
  return found;
}

// A step that holds several of the engine's has no one batch. Returns whether any has.
bool Label(const Capture& capture, const std::vector<const Range*>& ranges,
           std::vector<Step>& steps) {
  bool any = false;
  for (Step& step : steps) {
    const auto first = std::ranges::lower_bound(ranges, step.start, {}, &Range::start);
    const auto last = std::ranges::lower_bound(ranges, step.end, {}, &Range::start);
    if (last - first == 1) step.batch = BatchOfRange(capture.strings[(*first)->name]);
    any |= step.batch.is_known();
  }
  return any;
}

// By process and step: from the start of the first GPU work that it launched to the end of the
// last.
std::vector<std::vector<Interval>> FindWorkSpans(const Capture& capture,
                                                 const std::vector<ProcessSteps>& found) {
  std::vector<std::vector<Interval>> spans(found.size());
  std::vector<Track> on_host(found.size()), on_gpu(found.size());
  for (uint32_t process = 0; process < found.size(); ++process) {
    for (const Step& step : found[process].list) {
      on_host[process].Add(step.start, step.end, spans[process].size());
      on_gpu[process].Add(step.on_gpu.start, step.on_gpu.end, spans[process].size());
      spans[process].push_back({step.on_gpu.end, step.on_gpu.start});
    }
  }
  ForEachWork(capture, [&](const auto& work) {
    const uint32_t process = capture.ProcessOfStream(work.stream);
    const Interval* step = work.call == kNone ? on_gpu[process].At(work.start)
                                              : on_host[process].At(capture.calls[work.call].start);
    if (!step) return;
    Interval& span = spans[process][step->row];
    span = {std::min(span.start, work.start), std::max(span.end, work.end)};
  });
  return spans;
}

// By step, whether every request that later steps answer may have come after it.
std::vector<bool> MayLeaveNoRequest(const std::vector<Step>& steps) {
  std::vector<bool> result(steps.size());
  uint32_t running = 0;  // the fewest that there were before the next step
  for (size_t i = steps.size() - 1; i > 0; --i) {
    const EngineBatch& next = steps[i].batch;
    running = next.generating ? next.generating : running - std::min(running, next.requests);
    result[i - 1] = next.is_known() && !running;
  }
  return result;
}

void SplitQuietTimes(const std::vector<Interval>& work, const std::vector<bool>& may_wait,
                     std::vector<Step>& steps) {
  const auto quiet_after = [&](size_t i) {
    return std::max<Nanos>(0, steps[i].on_gpu.end - work[i].end);
  };
  std::vector<Nanos> with_requests;
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    if (!may_wait[i]) with_requests.push_back(quiet_after(i));
  }
  const Nanos usual = Median(std::move(with_requests));
  for (size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (may_wait[i]) step.waiting = std::max<Nanos>(0, quiet_after(i) - usual);
    step.between = std::max<Nanos>(0, step.running() - std::max<Nanos>(0, work[i].duration()));
  }
}

}  // namespace

void AddBatches(const Capture& capture, std::vector<ProcessSteps>& found) {
  const std::vector<std::vector<const Range*>> ranges = FindEngineRanges(capture);
  const bool has_engine_loop = HasEngineLoop(capture);
  std::vector<std::vector<Interval>> work;
  for (uint32_t process = 0; process < found.size(); ++process) {
    std::vector<Step>& steps = found[process].list;
    std::vector<bool> may_wait;
    if (Label(capture, ranges[process], steps)) {
      may_wait = MayLeaveNoRequest(steps);
    } else {
      if (!has_engine_loop) continue;
      may_wait = FindWaitsForRequests(capture, steps);
      if (!LabelLiveBatches(capture, may_wait, steps)) continue;
    }
    if (work.empty()) work = FindWorkSpans(capture, found);
    SplitQuietTimes(work[process], may_wait, steps);
  }
}

uint64_t SizeClassOf(const EngineBatch& batch) {
  constexpr double kClassesInADoubling = 4;
  const auto class_of = [](uint32_t size) -> uint64_t {
    return size ? 1 + std::llround(std::log2(size) * kClassesInADoubling) : 0;
  };
  return static_cast<uint64_t>(batch.phase) << 32 | uint64_t{batch.tokens.has_value()} << 16 |
         class_of(SizeOf(batch));
}

}  // namespace gputap

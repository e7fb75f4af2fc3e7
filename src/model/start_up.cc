#include "model/start_up.h"

#include <unordered_set>

#include "model/durations.h"

namespace gputap {
namespace {

Nanos BeforeSteps(const std::vector<Step>& steps, Nanos start) {
  // Anything shorter may be the rest of a step.
  const Nanos two_steps =
      2 * (steps.back().on_gpu.end - steps.front().on_gpu.start) / std::ssize(steps);
  return steps.front().start - start > two_steps ? steps.front().on_gpu.start : INT64_MIN;
}

// A warm-up runs each kernel for the first time, and far more slowly than the job then repeats it.
Nanos BeforeRepeats(const Capture& capture, const std::vector<const Kernel*>& kernels) {
  constexpr double kTimesSlower = 10;
  constexpr size_t kMostRunsOfEach = 10;
  std::unordered_set<uint32_t> seen;
  size_t warming = 0;
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (seen.insert(kernels[i]->config).second) warming = i + 1;
  }
  const size_t repeating = kernels.size() - warming;
  // One kernel that is launched again and again is no pass of a program.
  if (seen.size() < 2 || repeating * 2 < warming) return INT64_MIN;
  // A job that has long been repeating itself is past its start, whatever new kernel comes then.
  if (warming > kMostRunsOfEach * seen.size()) return INT64_MIN;
  const Kernel& first = *kernels.front();
  const Nanos start = first.call == kNone ? first.start : capture.calls[first.call].start;
  const Nanos end = kernels[warming - 1]->end;
  const bool was_slow =
      Share(end - start, warming) > kTimesSlower * Share(kernels.back()->end - end, repeating);
  return was_slow ? end : INT64_MIN;
}

}  // namespace

std::vector<Nanos> FindStartUpEnds(const Capture& capture, const std::vector<ProcessSteps>& steps) {
  std::vector<std::vector<const Kernel*>> without_steps(steps.size());
  if (std::ranges::any_of(steps, [](const ProcessSteps& own) { return own.list.empty(); })) {
    for (const Kernel& kernel : capture.kernels) {
      const uint32_t process = capture.ProcessOfStream(kernel.stream);
      if (steps[process].list.empty()) without_steps[process].push_back(&kernel);
    }
  }
  const Nanos start = capture.calls.empty() ? kForever : capture.calls.front().start;
  std::vector<Nanos> ends;
  ends.reserve(steps.size());
  for (size_t process = 0; process < steps.size(); ++process) {
    ends.push_back(steps[process].list.size() >= 2
                       ? BeforeSteps(steps[process].list, start)
                       : BeforeRepeats(capture, without_steps[process]));
  }
  return ends;
}

}  // namespace gputap

#include "model/movement.h"

#include <utility>

#include "base/text.h"
#include "capture/names.h"

namespace gputap {
namespace {

bool MovesWork(CallKind kind) { return QueuesWork(kind) || kind == CallKind::kSynchronize; }

Nanos TimeOf(const std::map<uint32_t, Nanos>& times, uint32_t process) {
  const auto found = times.find(process);
  return found == times.end() ? 0 : found->second;
}

}  // namespace

// The recorder keeps only the outermost frame of the driver. Where that has no name, the runtime's
// call around it may.
std::optional<SampledCall> CudaCallIn(const Capture& capture, StackId native_stack) {
  constexpr int kFramesToRuntime = 8;
  std::optional<SampledCall> call;
  for (int depth = 0; native_stack && depth < kFramesToRuntime; ++depth) {
    const StackNode& node = capture.stacks[native_stack];
    const Frame& frame = capture.frames[node.frame];
    const std::string_view library = BaseName(capture.strings[frame.file]);
    native_stack = node.parent;
    if (!call && !library.starts_with("libcuda")) break;
    const std::string& function = capture.strings[frame.function];
    if (function.starts_with("cu")) return SampledCall{frame.function, KindOfCall(function)};
    call.emplace();
  }
  return call;
}

bool ShowsGpuProgress(const Capture& capture, const HostSample& sample) {
  if (!sample.native_stack || sample.same_call) return false;
  const std::optional<SampledCall> call = CudaCallIn(capture, sample.native_stack);
  return call && MovesWork(call->kind);
}

void Movement::Feed(const Capture& capture, const Events& events) {
  const auto note = [](std::map<uint32_t, Nanos>& times, uint32_t process, Nanos time) {
    times[process] = std::max(times[process], time);
  };
  for (const Call& call : events.calls) {
    if (IsLaunch(call.kind)) note(progress_, capture.threads[call.thread].process, call.end);
  }
  for (const HostSample& sample : events.host_samples) {
    const Thread& thread = capture.threads[sample.thread];
    if (sample.stack && thread.tid == capture.processes[thread.process].pid) {
      const StackId before = std::exchange(main_stacks_[thread.process], sample.stack);
      if (before && before != sample.stack) main_thread_moved_.insert(thread.process);
    }
    // A thread's first native stack has nothing to be compared with.
    if (!sample.native_stack || !std::exchange(seen_threads_[sample.thread], true)) continue;
    if (ShowsGpuProgress(capture, sample)) note(progress_, thread.process, sample.end);
  }
  // A kernel that only waits keeps the GPU at 100%, and leaves its memory alone.
  for (const CounterSample& sample : events.counters) {
    const CounterTrack& track = capture.counter_tracks[sample.track];
    const std::string& name = capture.strings[track.name];
    const bool in_part = name == kUtilizationTrack && sample.value < 1;
    if (sample.value > 0 && (in_part || name == kMemoryUtilizationTrack))
      note(gpu_signs_, track.process, sample.start);
  }
}

Nanos Movement::LastProgress(uint32_t process) const { return TimeOf(progress_, process); }

bool Movement::HasMoved(uint32_t process) const {
  return LastProgress(process) || (LastSignOfWork(process) && main_thread_moved_.contains(process));
}

Nanos Movement::LastSignOfWork(uint32_t process) const {
  return std::max(LastProgress(process), TimeOf(gpu_signs_, process));
}

}  // namespace gputap

#include "record/sinks/window.h"

#include <algorithm>

namespace gputap {
namespace {

uint64_t SizeOf(const Events& events) {
  uint64_t bytes = sizeof(Batch);
  Events::ForEachTable(
      [&](auto table) { bytes += (events.*table).capacity() * sizeof((events.*table)[0]); });
  return bytes;
}

// Ids wrap around.
bool IsLater(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) > 0; }

}  // namespace

void Backlog::Push(Batch batch) {
  batch.open_ranges = {};
  bytes_ += SizeOf(batch.events);
  batches_.push_back(std::move(batch));
}

Batch Backlog::Pop() {
  bytes_ -= SizeOf(batches_.front().events);
  Batch batch = std::move(batches_.front());
  batches_.pop_front();
  return batch;
}

void WindowFilter::SetWindow(uint32_t process, Nanos start, Nanos end) {
  windows_.resize(std::max<size_t>(windows_.size(), process + 1));
  Window& window = windows_[process];
  if (start >= window.end && start != kForever)
    window = {};  // the next window of an always-on capture
  window.start = start;
  window.end = end;
}

bool WindowFilter::Window::KeepCall(const Call& call) {
  has_calls = true;
  if (Has(call.start)) return true;
  if (!call.correlation) return false;
  if (call.start < start) {
    if (!last_before || IsLater(call.correlation, last_before)) last_before = call.correlation;
  } else if (!first_after || IsLater(first_after, call.correlation)) {
    first_after = call.correlation;
  }
  return false;
}

bool WindowFilter::Window::KeepWork(uint32_t correlation, Nanos time) const {
  // The GPU's times are converted to the host's, and may seem to come a little before the launch.
  constexpr Nanos kClockError = kMillisecond;
  if (start == kForever) return false;
  if (!has_calls || !correlation) return Has(time);
  return (last_before ? IsLater(correlation, last_before) : time >= start - kClockError) &&
         (!first_after || IsLater(first_after, correlation));
}

// The range around the next step reaches a little way into this one.
bool WindowFilter::Window::KeepRange(const Range& range) const {
  const Nanos overlap = std::min(range.end, end) - std::max(range.start, start);
  if (overlap <= 0) return range.start == range.end && Has(range.start);
  return overlap * 10 > std::min(range.end - range.start, end - start);
}

bool WindowFilter::Window::KeepRecording(Recording& recording) const {
  const Nanos length = recording.end - recording.start;
  const Nanos from = std::max(recording.start, start), to = std::min(recording.end, end);
  if (to < from) return false;
  if (to - from < length)
    recording.cost = static_cast<Nanos>(static_cast<double>(recording.cost) * (to - from) / length);
  // A row that has ended by itself, and not with the release, may be followed by others.
  const bool is_last = to < recording.end || recording.release != Release::kUnknown;
  recording.start = from;
  recording.end = is_last ? std::max(to, last_gpu_end) : to;
  return true;
}

void WindowFilter::Apply(const Capture& capture, Events& events) {
  windows_.resize(std::max(windows_.size(), capture.processes.size()));
  const auto of_thread = [&](uint32_t thread) -> Window& {
    return windows_[capture.threads[thread].process];
  };
  const auto drop_work = [&](const auto& row) {
    Window& window = windows_[capture.ProcessOfStream(row.stream)];
    if (!window.KeepWork(row.correlation, row.start)) return true;
    if constexpr (requires { row.end; })
      window.last_gpu_end = std::max(window.last_gpu_end, row.end);
    return false;
  };
  std::erase_if(events.calls,
                [&](const Call& row) { return !of_thread(row.thread).KeepCall(row); });
  std::erase_if(events.kernels, drop_work);
  std::erase_if(events.copies, drop_work);
  std::erase_if(events.unfinished, drop_work);
  std::erase_if(events.ranges,
                [&](const Range& row) { return !of_thread(row.thread).KeepRange(row); });
  const auto is_outside = [&](const MemoryEvent& row) {
    return !of_thread(row.thread).Has(row.start);
  };
  std::erase_if(events.memory, is_outside);
  std::erase_if(events.failed_allocations, is_outside);
  std::erase_if(events.waits,
                [&](const CallWait& row) { return !windows_[row.process].Has(row.start); });
  std::erase_if(events.host_samples,
                [&](const HostSample& row) { return !of_thread(row.thread).Has(row.end); });
  std::erase_if(events.counters, [&](const CounterSample& row) {
    const uint32_t process = capture.counter_tracks[row.track].process;
    if (process == kNone) return false;
    const Window& window = windows_[process];
    return row.start < window.start || row.start >= std::max(window.end, window.last_gpu_end);
  });
  for (Recording recording : std::exchange(events.recordings, {})) {
    if (windows_[recording.process].KeepRecording(recording))
      events.recordings.push_back(recording);
  }
}

}  // namespace gputap

#include "model/steps/gpu_times.h"

namespace gputap {
namespace {

// Delays the edges of one process's steps. Feed it the kernels of one stream, in order.
class Edges {
 public:
  explicit Edges(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      times_.push_back(std::max(step.start, times_.empty() ? step.start : times_.back()));
      times_.push_back(std::max(step.end, times_.back()));
    }
  }

  void Add(const Capture& capture, const Kernel& kernel) {
    if (kernel.call != kNone) {
      if (next_ < times_.size() && kernel.start >= times_[next_]) {
        const Call& call = capture.calls[kernel.call];
        // The first kernel may have queued behind work that the capture does not hold.
        if (busy_until_ == INT64_MIN && kernel.start - call.end > kLongestLatency)
          busy_until_ = kernel.start;
        SettleUntil(call.start, busy_until_);
      }
      last_launched_ = &kernel;
    }
    busy_until_ = std::max(busy_until_, kernel.end);
  }

  // From `cut` on, launches have no kernels in the capture, so the host is taken to keep its lead.
  void Finish(Nanos cut, std::vector<Step>& steps) {
    if (last_launched_) SettleUntil(cut, last_launched_->end);
    for (; next_ < times_.size(); ++next_) times_[next_] += lead_;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!steps[i].on_gpu.end) steps[i].on_gpu = {times_[2 * i], times_[2 * i + 1]};
    }
  }

 private:
  void SettleUntil(Nanos launch, Nanos finished) {
    for (; next_ < times_.size() && times_[next_] <= launch; ++next_) {
      const Nanos delayed = std::max({times_[next_], finished, next_ ? times_[next_ - 1] : 0});
      lead_ = delayed - times_[next_];
      times_[next_] = delayed;
    }
  }

  std::vector<Nanos> times_;  // those before next_ are delayed
  size_t next_ = 0;
  Nanos busy_until_ = INT64_MIN, lead_ = 0;
  const Kernel* last_launched_ = nullptr;
};

// A long kernel on a side stream overlaps many steps and holds none of them up.
struct Streams {
  uint32_t main = kNone;     // the one with the most kernels
  uint32_t last_launch = 0;  // on any of them, as an index of the calls
  Nanos cut = kForever;      // the start of the next launch after that
};

std::vector<Streams> StreamsByProcess(const Capture& capture) {
  std::vector<uint64_t> counts(capture.streams.size());
  std::vector<uint32_t> last_calls(counts.size());
  for (const Kernel& kernel : capture.kernels) {
    if (kernel.call == kNone) continue;
    ++counts[kernel.stream];
    last_calls[kernel.stream] = kernel.call;
  }
  std::vector<Streams> processes(capture.processes.size());
  for (uint32_t stream = 0; stream < counts.size(); ++stream) {
    if (!counts[stream]) continue;
    Streams& own = processes[capture.ProcessOfStream(stream)];
    if (own.main == kNone || counts[stream] > counts[own.main]) own.main = stream;
    own.last_launch = std::max(own.last_launch, last_calls[stream]);
  }
  if (processes.empty()) return processes;
  const uint32_t first = std::ranges::min(processes, {}, &Streams::last_launch).last_launch;
  for (uint32_t i = first + 1; i < capture.calls.size(); ++i) {
    const Call& call = capture.calls[i];
    if (!IsLaunch(call.kind)) continue;
    Streams& own = processes[capture.threads[call.thread].process];
    // The driver call inside the last runtime call is no further launch.
    if (i > own.last_launch && call.start >= capture.calls[own.last_launch].end)
      own.cut = std::min(own.cut, call.start);
  }
  return processes;
}

}  // namespace

void AddGpuTimes(const Capture& capture, std::vector<ProcessSteps>& found) {
  if (std::ranges::all_of(found, [](const ProcessSteps& p) { return p.list.empty(); })) return;
  const std::vector<Streams> streams = StreamsByProcess(capture);
  std::vector<Edges> edges;
  edges.reserve(found.size());
  std::vector<Edges*> by_stream(capture.streams.size());
  for (uint32_t process = 0; process < found.size(); ++process) {
    edges.emplace_back(found[process].list);
    if (streams[process].main != kNone) by_stream[streams[process].main] = &edges.back();
  }
  for (const Kernel& kernel : capture.kernels) {
    if (Edges* own = by_stream[kernel.stream]) own->Add(capture, kernel);
  }
  for (uint32_t process = 0; process < found.size(); ++process) {
    found[process].cut = streams[process].cut;
    edges[process].Finish(found[process].cut, found[process].list);
  }
}

}  // namespace gputap

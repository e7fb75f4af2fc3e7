// Sweeps over all GPU work in time order, and gives each moment of each GPU to one Part.
#include "analysis/time/split.h"

#include "analysis/time/from_outside.h"
#include "analysis/time/hidden_loops.h"
#include "analysis/time/idle_causes.h"
#include "model/durations.h"
#include "model/part.h"

namespace gputap {
namespace {

constexpr Nanos kNever = INT64_MIN;

// Of one sort of work on one GPU, the piece that ends last.
struct Running {
  Nanos end = kNever;
  uint32_t row = 0;
};

struct GpuState {
  Nanos now = kNever;
  Running compute, communication, copy;
  Nanos busy_until = kNever;
  uint32_t last_call = kNone, last_stream = kNone;
  IdsMap<Blame> blames;
};

struct ProcessState {
  Track steps;
  std::array<uint32_t, 2> middle_steps{};
  Track untraced;
  std::vector<Nanos> restarts;
};

// The steps nearest to the median from below and from above, which are one if it is the median.
std::array<uint32_t, 2> MiddleSteps(const std::vector<Step>& steps, Nanos last_kernel) {
  std::vector<Nanos> lengths;
  for (const Step& step : steps) lengths.push_back(step.on_gpu.duration());
  const Nanos median = Median(lengths);
  uint32_t below = kNone, above = kNone;
  for (uint32_t i = 0; i < steps.size() && steps[i].on_gpu.start <= last_kernel; ++i) {
    if (lengths[i] <= median && (below == kNone || lengths[i] > lengths[below])) below = i;
    if (lengths[i] >= median && (above == kNone || lengths[i] < lengths[above])) above = i;
  }
  return {below == kNone ? above : below, above == kNone ? below : above};
}

class Sweep {
 public:
  Sweep(const Model& model, const Scope& scope)
      : model_(model),
        scope_(scope),
        capture_(model.capture),
        span_of_whole_(GpuSpanOfWhole(capture_)),
        causes_(model),
        times_(capture_.devices.size()),
        gpus_(capture_.devices.size()),
        processes_(capture_.processes.size()) {
    const auto untraced = UntracedTimes(capture_);
    auto restarts = RestartsOf(capture_);
    std::vector<Nanos> last_kernels(processes_.size(), kForever);
    size_t unseen = processes_.size();
    for (auto kernel = capture_.kernels.rbegin(); unseen && kernel != capture_.kernels.rend();
         ++kernel) {
      Nanos& last = last_kernels[capture_.ProcessOfStream(kernel->stream)];
      if (last != kForever) continue;
      last = kernel->start;
      --unseen;
    }
    for (uint32_t i = 0; i < processes_.size(); ++i) {
      ProcessState& state = processes_[i];
      for (uint32_t index = 0; const Step& step : scope.steps(i))
        state.steps.Add(step.on_gpu.start, step.on_gpu.end, index++);
      state.middle_steps = MiddleSteps(scope.steps(i), last_kernels[i]);
      for (const Interval& hole : untraced[i]) state.untraced.Add(hole.start, hole.end);
      state.restarts = std::move(restarts[i]);
    }
  }

  std::vector<GpuTime> Run() {
    CountCopies();
    const std::vector<Kernel>& kernels = capture_.kernels;
    const std::vector<Copy>& copies = capture_.copies;
    for (uint32_t k = 0, c = 0; k < kernels.size() || c < copies.size();) {
      if (c == copies.size() || (k < kernels.size() && kernels[k].start <= copies[c].start)) {
        const bool communicates = model_.IsCommunication(kernels[k].config);
        Begin(kernels[k], k, communicates ? &GpuState::communication : &GpuState::compute);
        ++k;
      } else {
        Begin(copies[c], c, &GpuState::copy);
        ++c;
      }
    }
    for (uint32_t device = 0; device < gpus_.size(); ++device) {
      if (gpus_[device].now != kNever) Close(device);
    }
    return std::move(times_);
  }

 private:
  uint32_t ProcessOf(uint32_t device) const { return capture_.devices[device].process; }

  void CountCopies() {
    IdsMap<uint32_t> rows;
    copy_uses_.assign(capture_.copies.size(), kNone);
    for (size_t i = 0; i < capture_.copies.size(); ++i) {
      const Copy& copy = capture_.copies[i];
      if (!scope_.Holds(copy)) continue;
      const uint32_t device = capture_.streams[copy.stream].device;
      std::vector<CopyUse>& uses = times_[device].copies;
      const CopyUse first{
          .kind = copy.kind,
          .source = copy.source,
          .destination = copy.destination,
          .migration = copy.migration,
          .site = model_.SiteOf(copy),
          .at_start_up = copy.start < model_.process(ProcessOf(device)).start_up_end,
          .first_start = copy.start};
      const uint32_t route =
          static_cast<uint32_t>(copy.kind) << 24 | static_cast<uint32_t>(copy.source) << 16 |
          static_cast<uint32_t>(copy.destination) << 8 | static_cast<uint32_t>(copy.migration);
      const auto [row, added] =
          rows.try_emplace(Ids{device, first.site, route, first.at_start_up}, uses.size());
      if (added) uses.push_back(first);
      CopyUse& use = uses[copy_uses_[i] = row->second];
      ++use.count;
      use.bytes += copy.bytes;
      use.total += std::max<Nanos>(0, copy.end - copy.start);
    }
  }

  template <class Work>
  void Begin(const Work& work, uint32_t row, Running GpuState::* sort) {
    const uint32_t device = capture_.streams[work.stream].device;
    GpuState& gpu = gpus_[device];
    if (gpu.now == kNever) {
      gpu.now = span_of_whole_ ? std::clamp(scope_.extent().start,
                                            std::min(span_of_whole_->start, work.start), work.start)
                               : work.start;
      const auto& steps = processes_[ProcessOf(device)].steps.intervals();
      if (!steps.empty()) Idle({device, steps.front().start, gpu.now, kNone, work.call}, false);
    }
    BusyUntil(device, work.start);
    Idle({device, gpu.now, work.start, gpu.last_call, work.call, work.stream != gpu.last_stream},
         true);
    gpu.now = work.start;
    if (work.end > (gpu.*sort).end) gpu.*sort = {work.end, row};
    if (work.end >= gpu.busy_until) {
      gpu.busy_until = work.end;
      gpu.last_call = work.call;
      gpu.last_stream = work.stream;
    }
  }

  // From the GPU's last work to `end`, where the last step ends.
  void CloseLastStep(uint32_t device, Nanos end) {
    const GpuState& gpu = gpus_[device];
    const uint32_t process = ProcessOf(device);
    // The GPU was not idle after a launch whose work the capture ended too early to get.
    const uint32_t launch = model_.FirstLaunchFrom(process, gpu.now);
    const Nanos next_launch = std::min(model_.process(process).steps.cut,
                                       launch == kNone ? kForever : capture_.calls[launch].start);
    const Nanos known = std::min(end, std::max(gpu.now, next_launch));
    Idle({.device = device,
          .start = gpu.now,
          .end = known,
          .call_before = gpu.last_call,
          .launches_nothing = gpu.last_call != kNone},
         false);
    if (known < end) Record(device, known, end, {Part::kUnknown}, false);
  }

  void Close(uint32_t device) {
    GpuState& gpu = gpus_[device];
    GpuTime& time = times_[device];
    BusyUntil(device, kForever);
    if (span_of_whole_) {
      const Nanos end = std::min(span_of_whole_->end, scope_.extent().end);
      Idle({device, gpu.now, end, gpu.last_call}, true);
      gpu.now = std::max(gpu.now, end);
    }

    const auto& steps = processes_[ProcessOf(device)].steps.intervals();
    if (!steps.empty()) CloseLastStep(device, steps.back().end);
    for (Nanos& part : time.median_step.parts) part /= 2;  // of the two middle steps
    for (const auto& [key, blame] : gpu.blames) time.blames.push_back(blame);
  }

  void BusyUntil(uint32_t device, Nanos limit) {
    GpuState& gpu = gpus_[device];
    while (gpu.now < std::min(limit, gpu.busy_until)) {
      Nanos until = limit;
      for (const Running* running : {&gpu.compute, &gpu.communication, &gpu.copy}) {
        if (running->end > gpu.now) until = std::min(until, running->end);
      }
      scope_.ForEachPiece(ProcessOf(device), gpu.now, until,
                          [&](Nanos start, Nanos end) { Busy(device, start, end); });
      gpu.now = until;
    }
  }

  void Busy(uint32_t device, Nanos start, Nanos end) {
    const GpuState& gpu = gpus_[device];
    GpuTime& time = times_[device];
    const bool computes = gpu.compute.end > start, communicates = gpu.communication.end > start;
    if (communicates) time.communication += end - start;
    if (gpu.copy.end > start) {
      time.copying += end - start;
      if (computes) time.copy_overlap += end - start;
    }
    Cause cause{Part::kCompute};
    if (!computes && communicates) {
      const Kernel& kernel = capture_.kernels[gpu.communication.row];
      time.exposed_by_kernel[gpu.communication.row] += end - start;
      cause = {.part = Part::kCommunication,
               .site = model_.SiteOf(kernel),
               .work = model_.Name(capture_.configs[kernel.config].name)};
    } else if (!computes) {
      cause = {Part::kCopy, model_.SiteOf(capture_.copies[gpu.copy.row])};
      const uint32_t use = copy_uses_[gpu.copy.row];
      if (use != kNone) time.copies[use].exposed += end - start;
    }
    Record(device, start, end, cause, true);
  }

  // Between the work of two recordings, the GPU may have run what was launched between them.
  bool JoinsRecordings(const Gap& gap) const {
    const std::vector<Nanos>& restarts = processes_[ProcessOf(gap.device)].restarts;
    if (restarts.empty() || gap.call_before == kNone || gap.call_after == kNone) return false;
    return std::ranges::upper_bound(restarts, capture_.calls[gap.call_before].start) !=
           std::ranges::upper_bound(restarts, capture_.calls[gap.call_after].start);
  }

  // Idle time before a GPU's first work and after its last counts only inside a step.
  void Idle(const Gap& gap, bool in_span) {
    if (gap.start >= gap.end) return;
    bool traced = !JoinsRecordings(gap);
    processes_[ProcessOf(gap.device)].untraced.ForEachOverlap(
        gap.start, gap.end, [&](Nanos, Nanos, uint32_t) { traced = false; });
    if (!traced) return;
    const auto record = [&](Nanos from, Nanos until, const Cause& cause) {
      scope_.ForEachPiece(ProcessOf(gap.device), from, until, [&](Nanos start, Nanos end) {
        Record(gap.device, start, end, cause, in_span);
      });
    };
    for (const IdlePiece& piece : causes_.Explain(gap)) {
      hidden_loops_[gap.device].Divide(
          piece.start, piece.end,
          [&](Nanos from, Nanos until, uint32_t) { record(from, until, {Part::kCompute}); },
          [&](Nanos from, Nanos until) { record(from, until, piece.cause); });
    }
  }

  void Record(uint32_t device, Nanos start, Nanos end, const Cause& cause, bool in_span) {
    GpuTime& time = times_[device];
    const ProcessState& process = processes_[ProcessOf(device)];
    const std::vector<Step>& steps = scope_.steps(ProcessOf(device));
    Nanos in_slow_steps = 0;
    process.steps.ForEachOverlap(start, end, [&](Nanos from, Nanos until, uint32_t step) {
      (steps[step].is_slow() ? time.slow_steps : time.normal_steps)[cause.part] += until - from;
      if (cause.part != Part::kRequests)
        time.by_phase[static_cast<size_t>(steps[step].batch.phase)][cause.part] += until - from;
      if (steps[step].is_slow()) in_slow_steps += until - from;
      time.median_step[cause.part] +=
          (until - from) * std::ranges::count(process.middle_steps, step);
    });
    if (in_span) time.span += end - start;
    // At the edges, the GPU may have been running work that was launched outside the capture.
    if (!in_span && cause.part == Part::kUnknown) return;
    time.split[cause.part] += end - start;
    const bool at_start_up = start < model_.process(ProcessOf(device)).start_up_end;
    if (at_start_up) time.start_up[cause.part] += end - start;
    if (cause.part == Part::kCompute) return;
    Blame& blame = gpus_[device].blames[cause.Key(at_start_up)];
    blame.cause = cause;
    blame.at_start_up = at_start_up;
    ++blame.count;
    blame.total += end - start;
    blame.in_slow_steps += in_slow_steps;
    if (end - start > kLongHostWork) blame.in_long_gaps += end - start - in_slow_steps;
    if (end - start <= blame.longest) return;
    blame.longest = end - start;
    blame.longest_start = start;
  }

  const Model& model_;
  const Scope scope_;
  const Capture& capture_;
  const std::optional<Interval> span_of_whole_;
  IdleCauses causes_;
  const std::vector<Track> hidden_loops_ = FindHiddenLoops(model_);
  std::vector<GpuTime> times_;
  std::vector<uint32_t> copy_uses_;  // by copy: its row in its GPU's `copies`, or kNone
  std::vector<GpuState> gpus_;
  std::vector<ProcessState> processes_;
};

}  // namespace

std::vector<GpuTime> SplitTime(const Model& model, const Scope& scope) {
  std::vector<GpuTime> times = Sweep(model, scope).Run();
  AddTimeFromOutside(model, scope, times);
  for (GpuTime& time : times)
    std::ranges::sort(time.blames, {},
                      [](const Blame& b) { return std::pair(-b.total, b.longest_start); });
  return times;
}

}  // namespace gputap

#include "record/triggers/watchdog.h"

#include <algorithm>

#include "base/text.h"

namespace gputap {
namespace {

// Less than this is the scheduler's noise, and too short for the host's samples to explain.
constexpr Nanos kSmallestExcess = 15 * kMillisecond;
constexpr uint64_t kFewestOfKind = 5;
constexpr uint64_t kFewestOfAll = 32;
// GPU work is read at most this long after later work is.
constexpr Nanos kGpuLag = 500 * kMillisecond;

}  // namespace

void Watchdog::Lengths::Add(Nanos length) {
  constexpr size_t kKept = 31;
  if (latest_.size() < kKept) latest_.emplace_back();
  latest_[count_++ % kKept] = length;
}

Nanos Watchdog::Lengths::Median() const {
  std::vector<Nanos> sorted = latest_;
  std::ranges::nth_element(sorted, sorted.begin() + sorted.size() / 2);
  return sorted[sorted.size() / 2];
}

void Watchdog::Report(Nanos start, Nanos end, uint32_t thread, const char* kind,
                      const std::string& detail) {
  found_.push_back({start, end, builder_.capture().threads[thread].process, thread,
                    builder_.String(kind), builder_.String(detail)});
}

// A step of a new kind is compared with the one kind that the job keeps repeating, or on a server
// with the longest step so far.
std::optional<Nanos> Watchdog::UsualLength(const Step& step, Watched& watched) {
  const Lengths& own = watched.kinds[step.kind];
  const Lengths& commonest = watched.kinds[watched.commonest_kind];
  if (own.count() >= kFewestOfKind) return own.Median();
  if (commonest.count() >= kFewestOfAll && commonest.count() * 10 >= watched.step_count * 9)
    return commonest.Median();
  if (watched.step_count >= kFewestOfAll) return watched.longest;
  return std::nullopt;
}

void Watchdog::JudgeStep(const Step& step, Watched& watched) {
  constexpr size_t kMostKinds = 1 << 14;
  ++steps_;
  watched.last_step_end = step.end;
  const Nanos quiet =
      request_waits_.Within(builder_.capture(), step.thread, step.start, step.end, step.work_end);
  const Nanos length = step.duration() - quiet;
  const std::optional<Nanos> usual =
      rules_.step_factor && length > kSmallestExcess ? UsualLength(step, watched) : std::nullopt;
  const bool outlier =
      usual && static_cast<double>(length) > rules_.step_factor * static_cast<double>(*usual) &&
      length - *usual > kSmallestExcess;
  if (outlier) {
    Report(step.start, step.end, step.thread, "slow-step",
           fmt::format("a step took {}, where its kind takes {}", FormatDuration(length),
                       FormatDuration(*usual)));
  } else if (rules_.step_limit && length > rules_.step_limit) {
    Report(step.start, step.end, step.thread, "slow-step",
           fmt::format("a step took {}, over the limit of {}", FormatDuration(length),
                       FormatDuration(rules_.step_limit)));
  } else {
    request_waits_.LearnFrom(step);
    watched.longest = std::max(watched.longest, length);
  }
  if (watched.kinds.size() > kMostKinds)
    std::erase_if(watched.kinds, [](auto& kind) { return kind.second.count() < kFewestOfKind; });
  if (watched.kinds.size() > kMostKinds / 2 + kMostKinds / 4 && !watched.kinds.contains(step.kind))
    watched.kinds.clear();
  Lengths& own = watched.kinds[step.kind];
  own.Add(quiet ? std::clamp(step.work_end - step.start, Nanos{0}, length + kSmallestExcess)
                : length);
  ++watched.step_count;
  if (own.count() > watched.kinds[watched.commonest_kind].count())
    watched.commonest_kind = step.kind;
}

uint32_t Watchdog::MainThreadOf(uint32_t process) {
  return builder_.ThreadOf(process, builder_.capture().processes[process].pid);
}

bool Watchdog::WaitsForWork(uint32_t thread, Nanos from, Nanos to) {
  return request_waits_.Within(builder_.capture(), thread, from, to, from) * 2 > to - from;
}

// NVML's readings come about five times a second, so only longer gaps are seen.
void Watchdog::FindGapsFromOutside(const Batch& batch) {
  const Capture& capture = builder_.capture();
  for (const CounterSample& sample : batch.events.counters) {
    const CounterTrack& track = capture.counter_tracks[sample.track];
    if (capture.strings[track.name] != kUtilizationTrack || !processes_[track.process].outside)
      continue;
    Nanos& idle_since = gpus_[track.device].idle_since;
    if (sample.value == 0) {
      if (!idle_since) idle_since = sample.start;
      continue;
    }
    const Nanos since = std::exchange(idle_since, 0);
    const uint32_t thread = MainThreadOf(track.process);
    if (!since || sample.start - since <= rules_.gap || WaitsForWork(thread, since, sample.start))
      continue;
    Report(since, sample.start, thread, "gap",
           fmt::format("GPU {} was idle for about {}", capture.devices[track.device].ordinal,
                       FormatDuration(sample.start - since)));
  }
}

void Watchdog::FindHangFromOutside(uint32_t process, const Batch& batch) {
  Watched& watched = processes_[process];
  if (!watched.first_seen) watched.first_seen = batch.cut;
  const Nanos since = std::max(watched.first_seen, batch.movement->LastSignOfWork(process));
  watched.last_call.start = since;
  if (batch.cut - since <= rules_.hang) watched.hang_reported = false;
  if (batch.cut - since <= rules_.hang || watched.hang_reported || watched.ended) return;
  const uint32_t thread = MainThreadOf(process);
  if (WaitsForWork(thread, batch.cut - rules_.hang, batch.cut)) return;
  watched.hang_reported = true;
  Report(since, batch.cut, thread, "hang",
         fmt::format("the job gave its GPU no new work for {}", FormatDuration(batch.cut - since)));
}

void Watchdog::FindGaps(const Batch& batch) {
  const Capture& capture = builder_.capture();
  gpus_.resize(capture.devices.size());
  for (const Kernel& row : batch.events.kernels)
    gpus_[capture.streams[row.stream].device].work.emplace_back(row.start, row.end);
  for (const Copy& row : batch.events.copies)
    gpus_[capture.streams[row.stream].device].work.emplace_back(row.start, row.end);
  for (size_t device = 0; device < gpus_.size(); ++device) {
    auto& [work, busy_until, idle_since] = gpus_[device];
    const Call& last_call = processes_[capture.devices[device].process].last_call;
    std::ranges::sort(work);
    auto next = work.begin();
    for (; next != work.end() && next->first < batch.cut - kGpuLag;
         busy_until = std::max(busy_until, (next++)->second)) {
      const Nanos gap = next->first - busy_until;
      if (!busy_until || !last_call.end || gap <= rules_.gap) continue;
      if (!WaitsForWork(last_call.thread, busy_until, next->first)) {
        Report(busy_until, next->first, last_call.thread, "gap",
               fmt::format("GPU {} was idle for {}", capture.devices[device].ordinal,
                           FormatDuration(gap)));
      }
    }
    work.erase(work.begin(), next);
  }
}

// No launching thread has come back from CUDA for long, and either GPU work has not ended or the
// thread is not merely waiting for work. In a job that hung before it was traced, that is the main
// one.
void Watchdog::FindHang(uint32_t process, Nanos now) {
  Watched& watched = processes_[process];
  if (!watched.first_seen) watched.first_seen = now;
  Call last = watched.last_call;
  const Nanos silence = now - (last.end ? last.end : watched.first_seen);
  if (silence <= rules_.hang || watched.hang_reported || watched.ended) return;
  if (!last.end) {
    last.start = watched.first_seen;
    last.thread = MainThreadOf(process);
  }
  const bool gpu_stuck = static_cast<int32_t>(watched.last_launch - watched.last_finished) > 0;
  if (!gpu_stuck && WaitsForWork(last.thread, now - rules_.hang, now)) return;
  watched.hang_reported = true;
  Report(last.start, now, last.thread, "hang",
         fmt::format("no CUDA call of a launching thread returned for {}{}",
                     FormatDuration(silence), gpu_stuck ? ", and GPU work had not ended" : ""));
}

std::vector<Incident> Watchdog::Observe(const Batch& batch) {
  const Capture& capture = builder_.capture();
  while (processes_.size() < capture.processes.size())
    processes_.push_back({{static_cast<uint32_t>(processes_.size()), options_.step_marker}});
  request_waits_.Feed(batch.events);
  launches_.resize(capture.threads.size());
  for (const Recording& recording : batch.events.recordings)
    processes_[recording.process].outside = recording.release == Release::kNotEntered;
  for (const Call& call : batch.events.calls) {
    Watched& watched = processes_[capture.threads[call.thread].process];
    const bool launches = IsLaunch(call.kind);
    if (launches) launches_[call.thread] = true;
    // A thread that only prefetches or polls goes on while the job hangs.
    if (watched.last_launch && !launches_[call.thread]) continue;
    if (call.end > watched.last_call.end) watched.last_call = call;
    if (launches) watched.last_launch = call.correlation;
    watched.hang_reported = false;
  }
  const auto note_finished = [&](const auto& rows) {
    for (const auto& row : rows) {
      uint32_t& last = processes_[capture.ProcessOfStream(row.stream)].last_finished;
      if (!last || static_cast<int32_t>(row.correlation - last) > 0) last = row.correlation;
    }
  };
  note_finished(batch.events.kernels);
  note_finished(batch.events.copies);
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    Watched& watched = processes_[process];
    if (rules_.step_factor || rules_.step_limit) {
      for (const Step& step : watched.steps.Feed(capture, batch.events)) JudgeStep(step, watched);
    }
    if (rules_.hang && watched.outside) FindHangFromOutside(process, batch);
    if (rules_.hang && !watched.outside) FindHang(process, batch.cut);
  }
  for (const MemoryEvent& request : batch.events.failed_allocations) {
    if (!rules_.out_of_memory) break;
    Report(request.start, request.start, request.thread, "oom",
           fmt::format("there was no room for {} of GPU memory", FormatBytes(request.bytes)));
  }
  if (rules_.gap) {
    FindGaps(batch);
    FindGapsFromOutside(batch);
  }
  return std::exchange(found_, {});
}

void Watchdog::ExpireNames(UsedRows& used) {
  request_waits_.ExpireNames(used);
  for (Watched& watched : processes_) watched.steps.ExpireNames(used);
}

void Watchdog::OnJobEnded(uint32_t process) {
  if (process < processes_.size()) processes_[process].ended = true;
}

Nanos Watchdog::WatchingSince(Nanos now) const {
  Nanos since = now - kGpuLag;
  for (const Watched& watched : processes_) {
    const Nanos progress = watched.last_step_end ? watched.last_step_end : watched.last_call.start;
    if (progress && !watched.ended) since = std::min(since, progress);
  }
  return since;
}

}  // namespace gputap

#include "analysis/time/idle_causes.h"

#include <bit>

#include "base/text.h"
#include "frameworks/range_names.h"
#include "model/compiling.h"
#include "model/steps/gpu_times.h"

namespace gputap {
namespace {

// A sample that stands for more than this is believed even where its instant misses the gap.
constexpr Nanos kLongSample = 12 * kMillisecond;

}  // namespace

Cause CauseOfSample(const Model& model, const HostSample& sample, StackId stack) {
  const StackReading& reading = model.Read(stack);
  if (reading.compiles) return {.part = Part::kModuleLoad, .site = reading.site, .compiles = true};
  const bool runs = sample.state == HostState::kRunning || sample.state == HostState::kUnknown;
  return {reading.loads_data ? Part::kInput
          : runs             ? Part::kLaunch
                             : Part::kHostStall,
          reading.loading_site, sample.state, model.Name(sample.system_call)};
}

IdleCauses::IdleCauses(const Model& model)
    : model_(model),
      capture_(model.capture),
      samples_(SampleTracks(capture_)),
      compiling_(FindCompiling(model)),
      host_work_(capture_.threads.size()),
      hosts_(capture_.processes.size()),
      leads_(capture_.devices.size()),
      loader_sites_(capture_.processes.size()) {
  using enum CallKind;
  // A thread that only prefetches may wait all day without holding the GPU up.
  std::vector<bool> drives(capture_.threads.size());
  for (uint32_t thread = 0; thread < drives.size(); ++thread)
    drives[thread] = model.LaunchesKernels(thread);
  for (uint32_t process = 0; process < hosts_.size(); ++process) {
    if (const uint32_t main = model.process(process).main_thread; main != kNone)
      drives[main] = true;
    for (const Step& step : model.process(process).steps.list)
      hosts_[process].no_requests.Add(step.on_gpu.end - step.waiting, step.on_gpu.end);
  }
  for (const auto& [range, site] : model.origins().host_work)
    host_work_[capture_.ranges[range].thread].Add(capture_.ranges[range].start,
                                                  capture_.ranges[range].end, site);
  for (const uint32_t i : model.blocking_calls()) {
    const Call& call = capture_.calls[i];
    Host& host = hosts_[model.ProcessOf(call.thread)];
    if (call.kind == kAllocate || call.kind == kFree || call.kind == kLoadModule) {
      host.driver.Add(call.start, call.end, i);
    }
    if ((call.kind == kSynchronize || call.kind == kCopy || call.kind == kFree) &&
        drives[call.thread]) {
      host.waiting.Add(call.start, call.end, i);
    }
  }
  for (uint32_t i = 0; i < capture_.ranges.size(); ++i) {
    const Range& range = capture_.ranges[i];
    if (drives[range.thread] && IsDataLoaderRange(capture_.strings[range.name])) {
      hosts_[model.ProcessOf(range.thread)].loading.Add(range.start, range.end, i);
    }
  }
}

const std::vector<IdlePiece>& IdleCauses::Explain(const Gap& gap) {
  pieces_.clear();
  gap_ = gap;
  graph_break_ = GraphBreakBetween(model_, gap.call_before, gap.call_after);
  process_ = capture_.devices[gap.device].process;
  const bool brief = gap.end - gap.start <= kLongestHandover;
  const Call* next = gap.call_after == kNone ? nullptr : &capture_.calls[gap.call_after];
  NoteWait();
  // A GPU that leaves queued work waiting may be serving another process.
  const Part held_up = gap.changes_stream ? Part::kOtherStream : Part::kUnknown;
  // Work that starts right after its launch has waited in no queue, however short the gap.
  const bool was_queued = next && next->end <= std::min(gap.start, gap.end - kLongestHandover);
  if (next ? was_queued || gap.call_after == gap.call_before : brief) {
    Add(gap.start, gap.end, {brief ? Part::kQueued : held_up, model_.SiteOf(gap.call_after)});
    return pieces_;
  }
  thread_ = next ? next->thread : MainThread();
  const auto loading = [&](Nanos start, Nanos end, uint32_t range) {
    Add(start, end, {Part::kInput, LoaderSite(start, end, range)});
  };
  const Nanos launched = next && gap.end - next->end > kLongestLatency ? next->end : gap.end;
  // Tracing makes a graph's launch many times slower, so that time is kept apart.
  const bool graph = next && next->kind == CallKind::kGraphLaunch;
  const Nanos called = graph ? std::clamp(next->start, gap.start, launched) : launched;
  hosts_[process_].loading.Divide(gap.start, called, loading,
                                  [&](Nanos start, Nanos end) { AfterLoading(start, end); });
  if (graph) {
    Add(called, launched,
        {.part = Part::kLaunch,
         .site = model_.SiteOf(gap.call_after),
         .work = model_.Name(next->name),
         .is_graph_launch = true});
  }
  Add(launched, gap.end, {held_up, model_.SiteOf(gap.call_after)});
  return pieces_;
}

// A call that was waiting when the GPU ran dry is why the host has nothing queued.
void IdleCauses::NoteWait() {
  const Interval* wait = hosts_[process_].waiting.At(gap_.start);
  if (!wait) return;
  const Call& call = capture_.calls[wait->row];
  // A copy or a free that has only just been called may well be asynchronous.
  if (call.kind != CallKind::kSynchronize && gap_.start - wait->start < kLongestHandover) return;
  leads_[gap_.device] = {
      gap_.start - wait->start,
      {.part = call.kind == CallKind::kFree ? Part::kAllocation : Part::kSynchronize,
       .site = model_.SiteOf(wait->row),
       .work = model_.Name(call.name)}};
}

SiteId IdleCauses::LoaderSite(Nanos start, Nanos end, uint32_t range) {
  SiteId& site = loader_sites_[process_];
  samples_[capture_.ranges[range].thread].ForEachOverlap(
      start, end, [&](Nanos, Nanos until, uint32_t row) {
        const HostSample& sample = capture_.host_samples[row];
        if (sample.end == until && sample.stack) site = model_.Read(sample.stack).loading_site;
      });
  return site ? site : model_.SiteOfLoader(range);
}

void IdleCauses::AfterLoading(Nanos from, Nanos until) {
  const auto in_driver = [&](Nanos start, Nanos end, uint32_t index) {
    const Call& call = capture_.calls[index];
    Add(start, end,
        {.part = call.kind == CallKind::kLoadModule ? Part::kModuleLoad : Part::kAllocation,
         .site = model_.SiteOf(index),
         .work = model_.Name(call.name)});
  };
  hosts_[process_].driver.Divide(from, until, in_driver,
                                 [&](Nanos start, Nanos end) { AfterDriver(start, end); });
}

// A sample is true of its instant only. Those taken inside the stretch share it out; a stretch
// that has none is taken to be like the last one of its length that led to the same launch.
void IdleCauses::AfterDriver(Nanos start, Nanos end) {
  if (end - start < kShortestStall || thread_ == kNone) return Running(start, end, nullptr);
  const uint32_t main = MainThread();
  const Track& track =
      samples_[samples_[thread_].intervals().empty() && main != kNone ? main : thread_];
  if (track.intervals().empty()) return Running(start, end, nullptr);

  const auto magnitude = static_cast<uint32_t>(std::bit_width(static_cast<uint64_t>(end - start)));
  const Ids key{gap_.device, model_.SiteOf(gap_.call_after), magnitude};
  std::optional<Cause> seen;
  track.ForEachOverlap(start, end, [&](Nanos from, Nanos until, uint32_t row) {
    const HostSample& sample = capture_.host_samples[row];
    if (sample.end > until && until - from < kLongSample) return;
    seen = Interpret(sample);
    Sampled(start, until, *seen);
    start = until;
  });
  if (seen) {
    if (!seen->compiles) like_gaps_[key] = *seen;
  } else if (const auto like = like_gaps_.find(key); like != like_gaps_.end()) {
    seen = like->second;
  }
  seen ? Sampled(start, end, *seen) : Running(start, end, nullptr);
}

Cause IdleCauses::Interpret(const HostSample& own) {
  const auto sleeps_on_lock = [&](const HostSample& sample) {
    return sample.state == HostState::kBlocked &&
           Contains(capture_.strings[sample.system_call], "futex");
  };
  const auto sample_of = [&](uint32_t thread) -> const HostSample* {
    const Interval* at = thread == kNone ? nullptr : samples_[thread].At(own.end - 1);
    return at ? &capture_.host_samples[at->row] : nullptr;
  };
  // The main thread and autograd's hand the work to each other; the one that waits is not late.
  const HostSample* main = sample_of(MainThread());
  const HostSample* before =
      gap_.call_before == kNone ? nullptr : sample_of(capture_.calls[gap_.call_before].thread);
  const HostSample* sample = &own;
  if (sleeps_on_lock(own)) {
    if (!own.stack && main) sample = main;
    if (sleeps_on_lock(*sample) && before && !sleeps_on_lock(*before)) sample = before;
  }
  const StackId stack = sample->stack ? sample->stack : main ? main->stack : own.stack;
  Cause cause = CauseOfSample(model_, *sample, stack);
  if (!cause.site) cause.site = model_.SiteOf(gap_.call_after);
  // A blocking wait for the GPU is no stall of the host's.
  if (cause.part == Part::kHostStall && cause.state == HostState::kBlocked &&
      hosts_[process_].waiting.At(own.end - 1))
    cause.part = Part::kLaunch;
  return cause;
}

void IdleCauses::Sampled(Nanos start, Nanos end, const Cause& seen) {
  seen.part == Part::kLaunch ? Running(start, end, &seen) : Add(start, end, seen);
}

// Where no sample has a line, a long range may still say what the host was at.
void IdleCauses::Running(Nanos start, Nanos end, const Cause* seen) {
  const bool has_line = seen && model_.places().site(seen->site).line;
  if (has_line || thread_ == kNone || !gap_.host_is_seen())
    return BetweenLaunches(start, end, seen);
  const auto in_range = [&](Nanos from, Nanos until, SiteId site) {
    Nanos& lead = leads_[gap_.device].time;
    lead -= std::min(lead, until - from);
    Add(from, until, {Part::kLaunch, site});
  };
  host_work_[thread_].Divide(start, end, in_range,
                             [&](Nanos from, Nanos until) { BetweenLaunches(from, until, seen); });
}

void IdleCauses::BetweenLaunches(Nanos start, Nanos end, const Cause* seen) {
  LostLead& lead = leads_[gap_.device];
  const Nanos lost = std::min(lead.time, end - start);
  lead.time -= lost;
  Add(start, start + lost, lead.cause);
  start += lost;
  if (!gap_.host_is_seen()) return Add(start, end, {Part::kUnknown});
  const SiteId site = model_.SiteOf(gap_.call_after);
  const Nanos called = std::clamp(StartOfSlowLaunch(), start, end);
  Add(start, called, seen ? *seen : Cause{Part::kLaunch, site});
  if (called == end) return;
  Add(called, end,
      {.part = Part::kLaunch,
       .site = site,
       .work = model_.Name(capture_.calls[gap_.call_after].name),
       .is_slow_launch = true});
}

// kForever unless the GPU waits long inside the call that launches its next kernel.
Nanos IdleCauses::StartOfSlowLaunch() const {
  if (gap_.call_after == kNone) return kForever;
  const Call& call = capture_.calls[gap_.call_after];
  const Nanos waited = std::min(call.end, gap_.end) - std::max(call.start, gap_.start);
  return call.kind == CallKind::kLaunch && waited > kLongHostWork ? call.start : kForever;
}

// Whatever a server does while it has no request, that keeps no work from the GPU.
void IdleCauses::Add(Nanos start, Nanos end, const Cause& cause) {
  hosts_[process_].no_requests.Divide(
      start, end,
      [&](Nanos from, Nanos until, uint32_t) { AddPiece(from, until, {Part::kRequests}); },
      [&](Nanos from, Nanos until) { AddWithRequests(from, until, cause); });
}

// The compiler's own waits and allocations are a part of compiling.
void IdleCauses::AddWithRequests(Nanos start, Nanos end, Cause cause) {
  if (graph_break_ && !cause.is_graph_launch &&
      (cause.part == Part::kLaunch || cause.part == Part::kSynchronize))
    cause = {.part = cause.part, .site = graph_break_, .work = cause.work, .at_graph_break = true};
  compiling_[process_].Divide(
      start, end,
      [&](Nanos from, Nanos until, SiteId site) {
        AddPiece(from, until, {.part = Part::kModuleLoad, .site = site, .compiles = true});
      },
      [&](Nanos from, Nanos until) { AddPiece(from, until, cause); });
}

void IdleCauses::AddPiece(Nanos start, Nanos end, const Cause& cause) {
  if (start >= end) return;
  if (!pieces_.empty() && pieces_.back().cause == cause) {
    pieces_.back().end = end;
  } else {
    pieces_.push_back({start, end, cause});
  }
}

}  // namespace gputap

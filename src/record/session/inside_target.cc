#include "record/session/inside_target.h"

#include <algorithm>

#include "record/outside/nvml_facts.h"
#include "record/session/describe.h"

namespace gputap {
namespace {

// Beyond the release's patience: the agent may be finishing an earlier recorder's stop.
constexpr Nanos kAnswerTime = 30 * kSecond;
constexpr Nanos kUnhurriedFlush = 300 * kMillisecond;
// The job writes the figure, so it is bounded.
constexpr Nanos kLongestPause = 3600 * kSecond;

// What tracing one event takes from a job that has no time to spare. See docs/performance.md.
constexpr Nanos kCostOfGpuWork = 1000;
constexpr Nanos kCostOfCall = 1300;
constexpr Nanos kCostOfRange = 400;
constexpr Nanos kCostOfShapes = 8000;  // for a call, with all the operators around it

}  // namespace

InsideTarget::InsideTarget(Connection connection, const RecordOptions& options,
                           CaptureBuilder& builder, const Clock& clock)
    : Target(connection.pid, options, builder, clock), connection_(std::move(connection)) {}

void InsideTarget::UseProbes(Listener& listener) {
  probe_listener_ = &listener;
  sources_ |= wire::kProbes | NeedsOf(options_.probes).sources;
}

void InsideTarget::Start() {
  if (state_ != State::kIdle) return;
  state_ = State::kQueued;
  stop_wanted_ = false;
  deadline_ = clock_.Now() + kAnswerTime;
  Poll();
}

void InsideTarget::Inspect(const wire::Plan& plan) {
  plan_ = &plan;
  sources_ = wire::kInspection | wire::kCalls | wire::kPython;
  Start();
}

void InsideTarget::Stop() {
  if (state_ == State::kQueued) state_ = State::kIdle;
  if (!std::exchange(stop_wanted_, true)) stop_time_ = clock_.Now();
}

void InsideTarget::Ask(wire::Command command, State next) {
  using enum wire::ReleasePolicy;
  wire::Request request{.command = command,
                        .sources = sources_,
                        .release = options_.soft_stop    ? kSoft
                                   : options_.budget > 0 ? kFullOrRefuse
                                                         : kFullIfSafe,
                        .may_hold = connection_.may_hold,
                        .ignore_queued_work = options_.ignore_queued_work,
                        .patience = options_.release_patience,
                        .flush_period = options_.WatchesEvents() ? 0 : kUnhurriedFlush,
                        .clock_offset = clock_.offset,
                        .monotonic_now = MonotonicNow()};
  if (command == wire::Command::kStart && !names_) {
    if (const Status offered = OfferCupti(connection_, request); !offered.ok())
      return GiveUp(offered.error());
  }
  if (command == wire::Command::kStart && plan_) control().plan = *plan_;
  if (command == wire::Command::kStart && probe_listener_)
    LiveProbes::Offer(options_, connection_.link->shared().probes);
  if (command == wire::Command::kStart) {
    control().give_up = false;
    entry_asked_at_ = seen_busy_at_ = clock_.Now();
  }
  connection_.link->Ask(request);
  state_ = next;
  deadline_ =
      next == State::kRecording ? kForever : clock_.Now() + options_.release_patience + kAnswerTime;
}

void InsideTarget::GiveUp(Error error) {
  failure_ = std::move(error);
  state_ = State::kOver;
  connection_.link.reset();
}

void InsideTarget::OnStarted(const wire::Reply& reply) {
  // The recording ended while a further window waited for its moment. The earlier ones stand.
  if (reply.failed && reply.unsafe && stop_wanted_ && names_) {
    state_ = State::kIdle;
    return;
  }
  if (reply.failed && reply.unsafe) {
    recording_.longest_pause = std::max(
        connection_.pause, std::clamp<Nanos>(control().progress.longest_pause, 0, kLongestPause));
    return GiveUp(Fail("starting CUPTI might freeze the job, since {}", reply.cause.Get())
                      .WithFix("record it with --outside, wait longer with --entry-wait, or start "
                               "it with: gputap record -- CMD")
                      .As(ErrorKind::kUnsafeEntry));
  }
  if (reply.failed) return GiveUp({reply.cause.Get(), reply.fix.Get()});
  if (!free_gpu_bytes_) free_gpu_bytes_ = control().progress.free_gpu_bytes;
  if (!names_) {
    names_.emplace(builder_, AddProcess(builder_, pid(), reply.rank, reply.world_size));
    builder_.SetProperty(names_->process(), "sources", SourceNames(options_.sources));
  }
  const uint32_t first_correlation = decoder_ ? decoder_->counts().last_correlation : 0;
  KnownOperations operations = decoder_ ? std::move(decoder_->operations()) : KnownOperations();
  calls_read_earlier_ = operations.calls_read();
  agent_reads_shapes_ = true;
  decoder_ = std::make_unique<Decoder>(*names_, sources_, first_correlation);
  decoder_->operations() = std::move(operations);
  if (probe_listener_) {
    auto opened =
        LiveProbes::Open(options_, *connection_.link, *names_, *decoder_, clock_, *probe_listener_);
    if (!opened.ok()) return GiveUp(opened.error());
    probes_ = opened.Take();
  }
  ring_.emplace(connection_.link->shared());
  sampler_ = sources_ & wire::kHost ? std::make_unique<HostSampler>(*names_) : nullptr;
  const Nanos now = clock_.Now();
  dropped_before_ = dropped();
  recording_ = {.start = std::clamp(control().progress.start.load(), now - kAnswerTime, now),
                .end = now,
                .process = names_->process()};
  state_ = State::kRecording;
  deadline_ = kForever;
  launches_seen_ = 0;
  launched_at_ = now;
}

// A job that is seen to work through a long queue is worth a longer wait than one that may be
// stuck.
bool InsideTarget::MayWaitForEntry(Nanos now) {
  constexpr Nanos kAskGpuEvery = 500 * kMillisecond;
  constexpr Nanos kLongestQueue = 30 * kSecond;
  const uint32_t sightings = control().progress.full_queue_sightings;
  if (sightings != std::exchange(full_queue_sightings_, sightings)) seen_busy_at_ = now;
  if (now - std::max(seen_busy_at_, gpu_asked_at_) > kAskGpuEvery) {
    gpu_asked_at_ = now;
    if (IsComputing(pid_)) seen_busy_at_ = now;
  }
  return !stop_wanted_ && now < options_.enter_by &&
         now - seen_busy_at_ < options_.entry_patience &&
         now - entry_asked_at_ < std::max(kLongestQueue, options_.entry_patience);
}

void InsideTarget::AwaitStart(bool gone, Nanos now) {
  if (gone && names_) {
    state_ = State::kOver;
  } else if (gone) {
    GiveUp(Fail("the job ended before the recording began"));
  } else if (state_ == State::kStarting && !control().give_up) {
    control().give_up = !MayWaitForEntry(now);
    deadline_ = now + kAnswerTime;
  } else if (now > deadline_) {
    GiveUp(
        Fail("the agent does not answer").WithFix("check that the job is not stopped or frozen"));
  }
}

void InsideTarget::Poll() {
  constexpr Nanos kCheckPeriod = 50 * kMillisecond;
  if (!IsActive()) return;
  AgentLink& link = *connection_.link;
  const Nanos now = clock_.Now();
  link.Beat();
  const bool check_is_due = now - checked_at_ > kCheckPeriod;
  if (check_is_due) checked_at_ = now;
  const bool gone = check_is_due && !link.AgentLives();
  const bool busy = link.IsBusy();
  if (state_ == State::kQueued && !busy) return Ask(wire::Command::kStart, State::kStarting);
  if (state_ == State::kStarting && !busy) OnStarted(link.LastReply());
  if (!IsActive()) return;
  if (IsStarting()) return AwaitStart(gone, now);
  const wire::Ending ending = link.shared().control.progress.ending;
  Drain();
  if (plan_) ReadOutcome();
  if (ending != wire::Ending::kStillRecording || gone || now > deadline_) {
    job_ended_ = gone || ending == wire::Ending::kJobExited;
    return EndRecording(ending);
  }
  if (state_ != State::kRecording) return;
  if (stop_wanted_ && !busy) {
    sampler_.reset();  // its helper must not trace a thread that the agent wants to hold
    return Ask(wire::Command::kStop, State::kStopping);
  }
  if (sources_ & wire::kShapes && !busy) SteerShapes(now);
  if (sources_ & wire::kHost && now - sampled_at_ >= HostSampler::kPeriod * 9 / 10) Sample(now);
}

void InsideTarget::SteerShapes(Nanos now) {
  const bool wanted = decoder_->operations().ShouldRead(now);
  if (wanted == std::exchange(agent_reads_shapes_, wanted)) return;
  Ask(wanted ? wire::Command::kReadShapes : wire::Command::kStopReadingShapes, State::kRecording);
}

// A sample stands for the time since the last, so after a pause the sampler starts afresh.
void InsideTarget::Sample(Nanos now) {
  // A job that launches nothing for this long may hang, and then every thread matters.
  constexpr Nanos kLongSilence = kSecond;
  sampled_at_ = now;
  if (decoder_->counts().launches != std::exchange(launches_seen_, decoder_->counts().launches))
    launched_at_ = now;
  if (probes_ && !probes_->IsOn(wire::kHost)) return sampler_.reset();
  if (!sampler_) sampler_ = std::make_unique<HostSampler>(*names_);
  const std::optional<PythonInterpreter>& python = decoder_->interpreter();
  sampler_->Sample(python ? &*python : nullptr, decoder_->calling_threads(), clock_.Now(),
                   now - launched_at_ > kLongSilence ? HostSampler::Reach::kEveryThread
                                                     : HostSampler::Reach::kCallers);
}

void InsideTarget::ReadOutcome() {
  const wire::Outcome& outcome = control().outcome;
  inspection_ = {outcome.over != 0, outcome.graph_launches, outcome.communication_launches};
  if (inspection_.over && outcome.cause.bytes[0])
    inspection_.status = Error{outcome.cause.Get(), outcome.fix.Get()};
}

void InsideTarget::Drain() {
  decoder_->Drain(*ring_, clock_.Now());
  if (probes_) probes_->Poll();
  UpdateRecording();
}

void InsideTarget::InspectHang() {
  if (state_ != State::kRecording) return;
  if (!connection_.link->IsBusy()) Ask(wire::Command::kFlush, State::kRecording);
  launched_at_ = 0;
}

// A thread of the job may use a key for a moment after it has last looked it up.
bool InsideTarget::MayExpireNames() const {
  if (state_ == State::kOver) return true;
  return state_ == State::kRecording && control().names_epoch_seen == control().names_epoch &&
         clock_.Now() - names_epoch_seen_at_ > kSecond;
}

void InsideTarget::ExpireNames(UsedRows& used) {
  if (sampler_) sampler_->ForgetNames();
  if (probes_) probes_->ExpireNames(used);
  if (decoder_) decoder_->ExpireDefinitions(used);
  if (connection_.link) ++control().names_epoch;
  names_epoch_seen_at_ = clock_.Now();
}

void InsideTarget::UpdateRecording() {
  if (control().names_epoch_seen != control().names_epoch) names_epoch_seen_at_ = clock_.Now();
  const wire::Progress& progress = control().progress;
  const Decoder::Counts& counts = decoder_->counts();
  // Probes go on until the agent stops them, and the capture is to hold what they have counted.
  const Nanos latest =
      std::max(stop_wanted_ && !probes_ ? stop_time_ : clock_.Now(), recording_.start);
  recording_.end =
      progress.end ? std::clamp(progress.end.load(), recording_.start, latest) : latest;
  recording_.dropped =
      std::min<uint64_t>(progress.dropped, uint64_t{1} << 48) + counts.rejected + ring_->corrupt();
  recording_.longest_pause =
      std::max({recording_.longest_pause, std::exchange(connection_.pause, 0),
                std::clamp<Nanos>(progress.longest_pause, 0, kLongestPause),
                sampler_ ? sampler_->longest_pause() : 0});
  const uint64_t calls_read = decoder_->operations().calls_read() - calls_read_earlier_;
  const auto work =
      static_cast<Nanos>(counts.gpu_work * kCostOfGpuWork + counts.calls * kCostOfCall +
                         counts.ranges * kCostOfRange + calls_read * kCostOfShapes);
  recording_.cost = std::min(work, recording_.end - recording_.start) +
                    std::clamp<Nanos>(progress.total_pause, 0, kLongestPause);
}

void InsideTarget::EndRecording(wire::Ending ending) {
  using enum wire::Ending;
  recording_.release = ending == kFull   ? Release::kFull
                       : ending == kSoft ? Release::kSoft
                       : job_ended_      ? Release::kJobExited
                                         : Release::kUnknown;
  if (ending == kSoft) {
    why_soft_ = control().progress.why_soft.Get();
    Note(NoticeKind::kSoftStop,
         fmt::format(
             "stopped softly ({}): a launch-bound job stays slower until a later full release",
             why_soft_));
  }
  if (ending != kFull && ending != kSoft && ending != kJobExited) {
    builder_.capture().complete = false;
    Note(job_ended_ ? NoticeKind::kProcessEnded : NoticeKind::kEndedEarly,
         job_ended_
             ? "the job died, called exec, or left without running its exit handlers; its last "
               "moments may be missing"
             : "the agent did not confirm the stop; it lets go by itself once it can");
  } else if (ending != kJobExited && state_ != State::kStopping) {
    builder_.capture().complete = false;
    Note(NoticeKind::kEndedEarly, "the agent ended the recording before the recorder asked");
  }
  decoder_->Close();
  decoder_->ranges().ListOpen(recording_.end, builder_.capture().ranges);
  builder_.capture().recordings.push_back(recording_);
  if (!job_ended_) DescribeLibraries(builder_, names_->process());
  const bool may_go_on = state_ == State::kStopping && (ending == kFull || ending == kSoft);
  if (ending != kStillRecording) connection_.link->DiscardRing();
  state_ = may_go_on ? State::kIdle : State::kOver;
  if (!may_go_on) connection_.link.reset();
}

void InsideTarget::Checkpoint(std::vector<Range>& open_ranges) {
  if (state_ != State::kRecording && state_ != State::kStopping) return;
  WriteRecording();
  decoder_->ranges().ListOpen(recording_.end, open_ranges);
}

}  // namespace gputap

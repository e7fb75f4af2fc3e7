#include "record/session.h"

#include <algorithm>
#include <set>

#include "analysis/step_marker.h"
#include "attach/preflight.h"
#include "record/budget.h"
#include "record/gpu_monitor.h"
#include "record/nvml_facts.h"

namespace gputap {
namespace {

// Counters take a moment to start. Their samples are held back until the kernels of that time
// have been read, which tell how far a window reaches on the GPU.
constexpr Nanos kCountersLead = 3 * kSecond;
constexpr Nanos kCountersLag = 200 * kMillisecond;

class Session {
 public:
  Session(const RecordOptions& options, Listener& listener, Launcher* launcher)
      : options_(options), listener_(listener), launcher_(launcher), budget_(options) {
    const auto inspect_hang = [this] { ForEach(&Target::InspectHang); };
    sink_ = options.only_probes   ? MakeNullSink(options)
            : options.flight.keep ? MakeFlightRecorder(options, builder_, listener, inspect_hang)
                                  : MakeFileSink(options, builder_);
  }

  Result<RecordResult> Run() {
    begin_at_ = options_.at ? options_.at : clock_.Now() + options_.delay;
    // Counted steps are written as ranges.
    if (!options_.step_marker.empty() && !options_.CountsSteps())
      builder_.SetProperty(kNone, kStepMarkerProperty, options_.step_marker);
    if (!launcher_) TRY(AttachAll());
    const Status recorded = Loop();
    if (launcher_) launcher_->StopAccepting();
    const Status released = LetGo(recorded.ok());
    if (capture_.processes.empty()) return NothingRecorded();
    Result<std::vector<WrittenFile>> files = sink_->Close();
    TellNotices();
    for (const Status& status : {recorded, budget_kept_, released}) TRY(Status(status));
    result_.files = TRY(files);
    Summarize();
    return result_;
  }

 private:
  void ForEach(void (Target::*action)()) {
    for (const auto& target : targets_) (*target.*action)();
  }
  template <class Test>
  bool Any(Test test) const {
    return std::ranges::any_of(targets_, [&](auto& target) { return test(*target); });
  }

  void Failed(pid_t pid, const Error& error) {
    result_.processes.push_back({pid, error});
    result_.named_process_failed |= std::ranges::count(options_.pids, pid) > 0;
  }

  Target* Add(pid_t pid) {
    Result<Connection> connection = Connect(pid, options_, launcher_);
    if (!connection.ok()) return Failed(pid, connection.error()), nullptr;
    targets_.push_back(std::make_unique<Target>(connection.Take(), options_, builder_, clock_));
    listener_.OnProcess(pid);
    if (!options_.probes.empty()) targets_.back()->UseProbes(listener_);
    return targets_.back().get();
  }

  // The agents are loaded before any wait, so that a refusal comes at once and --at is kept.
  Status AttachAll() {
    std::set<pid_t> pids;
    for (const pid_t root : options_.all ? std::vector<pid_t>{0} : options_.pids) {
      const Status access = root ? CheckAccess(root) : Status();
      const std::vector<pid_t> found = access.ok() ? FindGpuProcesses(root) : std::vector<pid_t>();
      if (root && found.empty()) Failed(root, access.ok() ? NoCudaError(root) : access.error());
      pids.insert(found.begin(), found.end());
    }
    for (const pid_t pid : pids) {
      if (!listener_.stops) Add(pid);
    }
    if (targets_.empty()) return NothingRecorded();
    return {};
  }

  void WelcomeArrivals() {
    for (const Launcher::Arrival& arrival : launcher_->Accept()) {
      Target* target = Add(arrival.pid);
      if (target && clock_.Now() >= begin_at_ && (!options_.budget || !tracing_)) target->Start();
    }
  }

  bool MayBegin(Nanos now) {
    if (now >= begin_at_ - kCountersLead && !std::exchange(counters_expected_, true)) {
      std::vector<pid_t> pids;
      for (const auto& target : targets_) pids.push_back(target->pid());
      monitor_.Expect(std::move(pids));
    }
    const bool may_wait = !options_.at && !launcher_ && now < begin_at_ + 3 * kCountersLead;
    return (monitor_.IsReady() || !may_wait) && now >= begin_at_;
  }

  // Fails only when the sink does, which then gets nothing more.
  Status Loop() {
    for (bool begun = false; !listener_.stops; Sleep(next_poll_ - clock_.Now())) {
      const Nanos now = clock_.Now();
      next_poll_ =
          std::min(now + HostSampler::kPeriod, begun ? std::max(sink_->EndTime(), now)
                                                     : std::max(begin_at_, now + kMillisecond));
      if (launcher_) WelcomeArrivals();
      if (!begun && (begun = MayBegin(now))) ForEach(&Target::Start);
      if (now >= sink_->EndTime()) break;
      const bool command_ended = launcher_ && launcher_->ExitStatus();
      Poll();
      monitor_.WatchDevices();
      if (launcher_ ? command_ended
                    : !Any([](Target& t) { return t.state() != Target::State::kOver; }))
        break;
      if (ProbesAreDone()) break;
      if (begun && options_.budget) budget_kept_ = budget_.Steer(targets_, now);
      if (!budget_kept_.ok()) break;
      if (budget_.IsSpent()) {
        builder_.AddNotice(kNone, fmt::format("the capture ended after {} windows (--max-windows)",
                                              options_.most_windows));
        break;
      }
      if (now < begin_at_ && !launcher_) Announce();
      if (now - cut_at_ >= kBatchPeriod) {
        TRY(Cut());
        listener_.OnProgress(now < begin_at_
                                 ? "Waiting until " + FormatWallTime(begin_at_, "%H:%M:%S")
                             : tracing_  ? sink_->Progress(now)
                             : launcher_ ? ""
                                         : "Starting");
      }
    }
    return {};
  }

  bool ProbesAreDone() const {
    if (Any([](Target& t) { return t.probes() && t.probes()->HasExited(); })) return true;
    return options_.only_probes && !Any([](Target& t) {
             return t.state() != Target::State::kOver && !(t.probes() && t.probes()->AllAreOff());
           });
  }

  void Announce() {
    if (!std::exchange(announced_, true)) listener_.OnUnderWay();
    for (; failures_told_ < result_.processes.size(); ++failures_told_) {
      const ProcessOutcome& failed = result_.processes[failures_told_];
      listener_.OnFailure(
          failed.failure->WithContext(fmt::format("process {} is not recorded", failed.pid)));
    }
  }

  void Poll() {
    for (const auto& target : targets_) {
      target->Poll();
      if (target->state() != Target::State::kOver || !settled_.insert(target.get()).second)
        continue;
      if (target->failure()) Failed(target->pid(), *target->failure());
      if (target->job_ended()) sink_->OnJobEnded(*target->process(), target->recording().end);
    }
    const bool starting =
        Any([](Target& t) { return t.IsActive() && t.state() < Target::State::kRecording; });
    if (!tracing_ && !starting && !capture_.processes.empty()) {
      tracing_ = true;
      sink_->OnTracing(clock_.Now());
    }
    if (tracing_ || launcher_) Announce();
  }

  // Hands the events read so far to the sink. A stop takes time, and what it brings is left out.
  Status Cut(Nanos counters_lag = kCountersLag) {
    Batch batch{.cut = cut_at_ = clock_.Now()};
    if (capture_.processes.empty()) return {};
    for (const auto& target : targets_) {
      target->Checkpoint(batch.open_ranges);
      if (!target->process()) continue;
      const Recording& recording = target->recording();
      recorded_.SetWindow(recording.process, recording.start,
                          target->state() == Target::State::kRecording ? kForever : recording.end);
    }
    monitor_.Collect(batch.cut - counters_lag);
    batch.events = std::exchange<Events>(capture_, {});
    recorded_.Apply(capture_, batch.events);
    const auto earlier = [](auto& a, auto& b) {
      return a.start != b.start ? a.start < b.start : a.end > b.end;
    };
    std::ranges::stable_sort(batch.events.calls, earlier);
    std::ranges::stable_sort(batch.events.ranges, earlier);
    for (const auto& target : targets_) {
      if (target->probes()) target->probes()->Observe(batch);
    }

    DescribeGpuLinks(builder_, std::exchange(devices_described_, capture_.devices.size()));
    TellNotices();
    return sink_->Take(std::move(batch));
  }

  Status LetGo(bool keep_writing) {
    Status written;
    const auto cut = [&](Nanos counters_lag) {
      if (keep_writing && written.ok()) written = Cut(counters_lag);
    };
    ForEach(&Target::Stop);
    for (Poll(); Any([](Target& t) { return t.IsActive(); }); Poll()) {
      if (listener_.stops > 1) {
        capture_.complete = false;
        builder_.AddNotice(kNone,
                           "the recorder did not wait for the stop; the agent lets go by itself");
        break;
      }
      if (clock_.Now() - cut_at_ >= kBatchPeriod) {
        cut(kCountersLag);
        if (!keep_writing || !written.ok())
          static_cast<Events&>(capture_) = {}, cut_at_ = clock_.Now();
        listener_.OnProgress("Letting go");
      }
      Sleep(kMillisecond);
    }
    monitor_.WatchDevices();
    monitor_.Stop();
    cut(0);
    if (options_.probes.empty()) return written;
    for (const auto& target : targets_) {
      if (target->probes())
        target->probes()->Finish(target->recording().end - 1, result_.probe_states);
    }
    cut(0);
    return written;
  }

  void TellNotices() {
    for (; notices_told_ < capture_.notices.size(); ++notices_told_) {
      const Notice& notice = capture_.notices[notices_told_];
      const bool several = notice.process != kNone && targets_.size() > 1;
      listener_.OnWarning(
          (several ? fmt::format("process {}: ", capture_.processes[notice.process].pid) : "") +
          capture_.strings[notice.text]);
    }
  }

  Error NothingRecorded() {
    if (result_.processes.size() == 1 && !failures_told_) return *result_.processes[0].failure;
    if (!result_.processes.empty()) {
      announced_ = true;
      Announce();
      return Fail("no process was recorded");
    }
    if (listener_.stops || !targets_.empty())
      return Fail("nothing was recorded: the end came before the start");
    return launcher_
               ? Fail("nothing was recorded: the command did not use CUDA")
               : Fail("no process uses a GPU")
                     .WithFix("{}",
                              geteuid()
                                  ? "run gputap as root to see other users' processes"
                                  : "start the job first, or run gputap outside its container");
  }

  void Summarize() {
    for (const auto& target : targets_) {
      if (!target->process()) continue;
      result_.processes.push_back({target->pid(),
                                   {},
                                   capture_.processes[*target->process()],
                                   target->recording(),
                                   target->dropped()});
    }
  }

  const RecordOptions& options_;
  Listener& listener_;
  Launcher* launcher_;
  const Clock clock_;
  Capture capture_;
  CaptureBuilder builder_{capture_};
  GpuMonitor monitor_{options_, builder_, clock_};
  std::unique_ptr<Sink> sink_;
  Budget budget_;
  Status budget_kept_;
  WindowFilter recorded_;
  std::vector<std::unique_ptr<Target>> targets_;
  std::set<const Target*> settled_;

  RecordResult result_;
  Nanos begin_at_ = 0, cut_at_ = 0, next_poll_ = 0;
  size_t notices_told_ = 0, failures_told_ = 0, devices_described_ = 0;
  bool tracing_ = false, announced_ = false, counters_expected_ = false;
};

}  // namespace

Result<RecordResult> Record(const RecordOptions& options, Listener& listener, Launcher* launcher) {
  if (!options.EntersJob()) return RecordCounters(options, listener, launcher);
  return Session(options, listener, launcher).Run();
}

}  // namespace gputap

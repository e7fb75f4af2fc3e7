#include "analysis/hang/standstill.h"

#include <map>

#include "base/text.h"
#include "capture/names.h"
#include "model/movement.h"

namespace gputap {
namespace {

// A thread stays in one place when this share of its samples is there. The rest may be a signal's
// handler, or a wait that times out and begins again.
constexpr double kStaysShare = 0.9;

// What one thread did during the standstill.
struct ThreadView {
  uint32_t thread = kNone;
  const HostSample* usual = nullptr;   // a typical one at its commonest place
  const HostSample* native = nullptr;  // the last there that has a native stack
  bool stays = false;
  bool in_one_call = true;
  std::optional<SampledCall> cuda;
};

// A thread that sleeps is shown asleep, in its commonest wait: one odd sample must not decide.
const HostSample* TypicalOf(const std::vector<const HostSample*>& samples) {
  const HostSample* typical = samples.back();
  std::map<std::pair<StringId, Gil>, size_t> waits;
  size_t most = 0;
  for (const HostSample* sample : samples) {
    if (sample->state != HostState::kBlocked) continue;
    const size_t count = ++waits[{sample->system_call, sample->gil}];
    if (count < most) continue;
    most = count;
    typical = sample;
  }
  return typical;
}

ThreadView ViewOf(const Capture& capture, uint32_t thread, const Track& track, Interval still) {
  std::map<StackId, size_t> counts;
  std::vector<const HostSample*> samples;
  track.ForEachOverlap(still.start, still.end, [&](Nanos, Nanos, uint32_t row) {
    samples.push_back(&capture.host_samples[row]);
    ++counts[samples.back()->stack];
  });
  ThreadView view{thread};
  if (samples.empty()) return view;
  const auto [stack, count] =
      *std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
  view.stays = static_cast<double>(count) >= kStaysShare * static_cast<double>(samples.size());
  std::erase_if(samples, [&](const HostSample* sample) { return sample->stack != stack; });
  view.usual = TypicalOf(samples);
  size_t natives = 0, in_same_call = 0;
  for (const HostSample* sample : samples) {
    if (!sample->native_stack) continue;
    view.native = sample;
    ++natives;
    in_same_call += sample->same_call;
  }
  view.in_one_call = in_same_call * 2 >= natives;
  if (view.native) view.cuda = CudaCallIn(capture, view.native->native_stack);
  return view;
}

class ProcessReader {
 public:
  ProcessReader(const Model& model, const std::vector<Track>& samples, uint32_t process,
                Interval still)
      : model_(model),
        capture_(model.capture),
        found_{.process = process, .start = still.start, .end = still.end} {
    found_.serves = model.process(process).job.serves;
    for (uint32_t thread = 0; thread < samples.size(); ++thread) {
      if (model.ProcessOf(thread) != process) continue;
      const ThreadView view = ViewOf(capture_, thread, samples[thread], still);
      if (!view.usual) continue;
      const bool is_main = thread == model.process(process).main_thread;
      threads_.insert(is_main ? threads_.begin() : threads_.end(), view);
    }
    const std::vector<IncidentReport::Work> unfinished =
        UnfinishedWork(model, process, still.start);
    if (!unfinished.empty()) found_.unfinished = unfinished[0];
  }

  // `gpu_spins` is for a GPU of its own that is always busy, and leaves its memory alone.
  std::optional<Standstill> Read(bool gpu_spins) {
    if (threads_.empty()) return std::nullopt;
    const ThreadView& main = threads_[0];
    if (main.usual->state == HostState::kStopped) return At(Doing::kIsStopped, main);
    if (const ThreadView* waiter = First(&ProcessReader::WaitsForGpu))
      return At(Doing::kWaitsForGpu, *waiter);
    if (const ThreadView* member = First(&ProcessReader::IsInCollective))
      return At(Doing::kWaitsInCollective, *member);
    const ThreadView* holder = First(&ProcessReader::KeepsGil);
    if (const ThreadView* waiter = First(&ProcessReader::WaitsForGil); waiter && holder) {
      found_.other_site = SiteOf(*waiter);
      return At(Doing::kHoldsGil, *holder);
    }
    if (found_.unfinished) return At(Doing::kWaitsForGpu, main);
    if (const ThreadView* loader = First(&ProcessReader::WaitsForData))
      return At(Doing::kWaitsForData, *loader);
    const ThreadView* locked = First(&ProcessReader::WaitsForLock);
    if (locked && gpu_spins) return At(Doing::kWaitsForGpu, *locked);
    const ThreadView* second = locked ? First(&ProcessReader::WaitsForLock, locked) : nullptr;
    if (second) found_.other_site = SiteOf(*second);
    const ThreadView* runner = First(&ProcessReader::Runs);
    const ThreadView* listener = First(&ProcessReader::WaitsForWork);
    // A lock is also how a server's threads hand work to each other, or wait for the end.
    if (locked && !runner && (second || !First(&ProcessReader::ListensToNetwork)))
      return At(Doing::kWaitsForLock, *locked);
    if (runner) return At(found_.serves ? Doing::kWaitsForWork : Doing::kRunsHostCode, *runner);
    const ThreadView* lead = First(&ProcessReader::Leads);
    if (lead && !WaitsForWork(*lead) && !First(&ProcessReader::ListensToNetwork))
      return At(Doing::kIsBlocked, *lead);
    return listener ? At(Doing::kWaitsForWork, lead && WaitsForWork(*lead) ? *lead : *listener)
                    : At(Doing::kIsBlocked, main);
  }

 private:
  using Test = bool (ProcessReader::*)(const ThreadView&) const;

  const ThreadView* First(Test test, const ThreadView* after = nullptr) const {
    for (const ThreadView* view = after ? after + 1 : threads_.data();
         view != threads_.data() + threads_.size(); ++view) {
      if ((this->*test)(*view)) return view;
    }
    return nullptr;
  }

  std::string_view SystemCall(const ThreadView& view) const {
    if (view.usual->state != HostState::kBlocked) return "";
    const std::string& name = capture_.strings[view.usual->system_call];
    if (name != "restart_syscall" || !view.native) return name;
    // Linux resumes a sleep, a poll or a futex under this name once the thread has been stopped.
    const Frame& innermost = capture_.frames[capture_.stacks[view.native->native_stack].frame];
    const std::string& function = capture_.strings[innermost.function];
    return Contains(function, "sleep") || Contains(function, "poll") ? std::string_view(function)
                                                                     : "futex";
  }

  template <class Predicate>
  bool AnyInnerFrame(StackId stack, size_t most, Predicate predicate) const {
    for (; stack && most--; stack = capture_.stacks[stack].parent) {
      const Frame& frame = capture_.frames[capture_.stacks[stack].frame];
      if (predicate(capture_.strings[frame.file], capture_.strings[frame.function])) return true;
    }
    return false;
  }

  // Libraries' own threads poll and wait whatever the job does.
  bool IsJobsOwn(const ThreadView& view) const {
    return view.usual->stack || &view == threads_.data();
  }

  std::string CollectiveOf(const ThreadView& view) const {
    constexpr size_t kMostFrames = 6;
    std::string_view name;
    AnyInnerFrame(view.usual->stack, kMostFrames, [&](auto& file, auto& function) {
      name = CollectiveOfFrame(file, function);
      return !name.empty();
    });
    return std::string(name);
  }

  bool WaitsForGpu(const ThreadView& view) const {
    if (!view.stays || !view.cuda || !view.in_one_call || view.cuda->kind == CallKind::kLoadModule)
      return false;
    // The driver's own threads are always inside it.
    return view.cuda->kind != CallKind::kOther || IsJobsOwn(view);
  }
  bool IsInCollective(const ThreadView& view) const {
    return view.stays && !CollectiveOf(view).empty();
  }
  bool KeepsGil(const ThreadView& view) const {
    return view.stays && view.usual->gil == Gil::kHolds;
  }
  bool WaitsForGil(const ThreadView& view) const {
    return view.stays && view.usual->gil == Gil::kWaits;
  }
  bool WaitsForData(const ThreadView& view) const {
    return view.stays && view.usual->state == HostState::kBlocked &&
           model_.Read(view.usual->stack).loads_data;
  }
  bool Runs(const ThreadView& view) const {
    return IsJobsOwn(view) && view.usual->state != HostState::kBlocked && !WaitsForWork(view);
  }

  // Thread.join() says only that another thread matters.
  bool Joins(const ThreadView& view) const {
    return AnyInnerFrame(view.usual->stack, 2, [](auto& file, auto& function) {
      return BaseName(file) == "threading.py" &&
             (function.ends_with("join") || function == "_shutdown");
    });
  }
  bool Leads(const ThreadView& view) const { return IsJobsOwn(view) && !Joins(view); }

  bool ListensToNetwork(const ThreadView& view) const {
    const std::string_view call = SystemCall(view);
    return view.usual->stack &&
           (call.starts_with("accept") || call.starts_with("epoll") ||
            (Contains(call, "poll") && AnyInnerFrame(view.usual->stack, 2, IsWaitForWork)));
  }

  bool WaitsForWork(const ThreadView& view) const {
    constexpr size_t kMostNativeFrames = 6;
    if (!IsJobsOwn(view)) return false;
    const std::string_view call = SystemCall(view);
    const auto is_in_queue = [](auto& file, auto& function) {
      return Contains(file, "/_queue.") || Contains(function, "SimpleQueue");
    };
    // A server may also poll, with a short sleep in between.
    const bool polls = Contains(call, "sleep") && !view.in_one_call;
    return polls || Contains(call, "poll") || Contains(call, "select") ||
           call.starts_with("accept") || call.starts_with("recv") || call == "read" ||
           AnyInnerFrame(view.usual->stack, 1, IsWaitForWork) ||
           (view.native &&
            AnyInnerFrame(view.native->native_stack, kMostNativeFrames, is_in_queue));
  }

  bool WaitsForLock(const ThreadView& view) const {
    // Only Python's stack tells a lock from a condition variable.
    return view.stays && view.usual->stack && Contains(SystemCall(view), "futex") && !Joins(view) &&
           !WaitsForWork(view) && !model_.Read(view.usual->stack).only_internals;
  }

  // Autograd's thread has no Python stack, and the main thread shows where it was called.
  SiteId SiteOf(const ThreadView& view) const {
    for (const StackId stack : {view.usual->stack, threads_[0].usual->stack,
                                view.native ? view.native->native_stack : 0}) {
      if (stack) return model_.Read(stack).site;
    }
    return 0;
  }

  Standstill At(Doing doing, const ThreadView& view) {
    found_.doing = doing;
    found_.site = SiteOf(view);
    found_.state = view.usual->state;
    found_.system_call = SystemCall(view);
    if (view.cuda) found_.cuda_call = PlainCallName(capture_.strings[view.cuda->name]);
    found_.collective = CollectiveOf(view);
    return found_;
  }

  const Model& model_;
  const Capture& capture_;
  Standstill found_;
  std::vector<ThreadView> threads_;  // the main one first
};

// By process: from its last sign of progress to the end of its last recording.
std::vector<Interval> QuietTimes(const Capture& capture, const Movement& movement) {
  std::vector<Interval> quiet(capture.processes.size());
  for (const Recording& recording : capture.recordings)
    quiet[recording.process] = {std::max(recording.start, movement.LastProgress(recording.process)),
                                recording.end};
  for (const Kernel& kernel : capture.kernels) {
    Interval& own = quiet[capture.ProcessOfStream(kernel.stream)];
    own.start = std::max(own.start, kernel.end);
  }
  return quiet;
}

// Whether every reading since `start` says that the GPU is busy.
bool IsAlwaysBusy(const Capture& capture, uint32_t process, Nanos start) {
  size_t busy = 0, all = 0;
  for (const CounterSample& sample : capture.counters) {
    const CounterTrack& track = capture.counter_tracks[sample.track];
    if (track.process != process || sample.start < start ||
        capture.strings[track.name] != kUtilizationTrack)
      continue;
    ++all;
    busy += sample.value == 1;
  }
  return all && busy == all;
}

}  // namespace

HangEvidence FindStandstills(const Model& model) {
  const Capture& capture = model.capture;
  if (capture.host_samples.empty()) return {};
  Movement movement;
  movement.Feed(capture, capture);
  const std::vector<Interval> quiet = QuietTimes(capture, movement);
  const std::vector<Track> samples = SampleTracks(capture);
  HangEvidence evidence;
  Nanos still_since = kForever;
  for (uint32_t process = 0; process < quiet.size(); ++process) {
    const auto has_ended = [&](const Notice& n) {
      return n.process == process && n.kind == NoticeKind::kProcessEnded;
    };
    const auto has_exited = [&](const Recording& r) {
      return r.process == process && r.release == Release::kJobExited;
    };
    if (std::ranges::any_of(capture.notices, has_ended) ||
        std::ranges::any_of(capture.recordings, has_exited)) {
      evidence.processes.push_back({process, Doing::kHasEnded});
      continue;
    }
    // The flight recorder has the user's own limit.
    const bool was_called_hung =
        std::ranges::any_of(capture.incidents, [&](const Incident& incident) {
          return incident.process == process && capture.strings[incident.kind] == "hang" &&
                 incident.end > quiet[process].start;
        });
    const auto is_long = [&](Nanos start) {
      return was_called_hung || quiet[process].end - start >= kShortestStandstill;
    };
    std::optional<Standstill> found;
    const bool is_shared = !capture.FindProperty(process, "gpu.shared").empty();
    if (is_long(quiet[process].start))
      found = ProcessReader(model, samples, process, quiet[process])
                  .Read(!is_shared && IsAlwaysBusy(capture, process, quiet[process].start));
    // A wait for a GPU that is seen to work is only long. On a shared GPU that may be another's
    // work.
    if (found && (!is_shared || found->doing == Doing::kWaitsForGpu) &&
        !is_long(movement.LastSignOfWork(process)))
      found.reset();
    if (found) still_since = std::min(still_since, found->start);
    evidence.processes.push_back(found.value_or(Standstill{process}));
  }
  for (RankStatus row : capture.rank_status) {
    if (row.start != capture.rank_status.back().start || row.start < still_since || !row.ranks)
      continue;
    row.host = model.Name(row.host);
    row.operation = model.Name(row.operation);
    evidence.ranks.push_back(row);
  }
  return evidence;
}

}  // namespace gputap

// The host is a chain of moments. Its own time between and inside calls is as measured, and what it
// waited for the GPU is left to the links from the GPU's side.
#include "analysis/replay/process_replay.h"

#include "analysis/replay/gpu_side.h"
#include "analysis/replay/host_calls.h"
#include "analysis/time/idle_causes.h"
#include "base/text.h"
#include "model/steps/gpu_times.h"

namespace gputap::replay {
namespace {

TaskKind KindOf(const Cause& cause) {
  if (cause.compiles) return TaskKind::kModuleLoad;
  if (cause.part == Part::kRequests) return TaskKind::kRequestWait;
  if (cause.part == Part::kInput) return TaskKind::kInput;
  return cause.part == Part::kHostStall ? TaskKind::kHostStall : TaskKind::kHostCode;
}

class HostSide {
 public:
  HostSide(const Model& model, const Excerpt& excerpt, TaskMaker& tasks, Graph& graph,
           ProcessReplay& process)
      : capture_(model.capture),
        excerpt_(excerpt),
        tasks_(tasks),
        graph_(graph),
        process_(process),
        host_(ListHostCalls(model, excerpt)),
        causes_(model),
        gpu_(capture_, excerpt, tasks, graph, process),
        now_(excerpt.on_host.start),
        moment_(gpu_.FixedAt(now_)) {
    process.side_by_side = host_.side_by_side;
    FindMainStream();
    ListWaits();
  }

  void Build() {
    AddWorkLaunchedBefore(now_);
    for (const HostCall& call : host_.list) {
      thread_ = capture_.calls[call.row].thread;
      PassStreamWaits(capture_.calls[call.row].start);
      AddHostTime(call);
      AddCall(call);
      last_ = &call;
    }
    AddLastHostTime();
    PassStepEdges();
    AddWorkLaunchedBefore(kForever);
    gpu_.SetDelays();
    if (!process_.has_steps) AddSpan();
  }

 private:
  // As for the steps' measured time on the GPU.
  void FindMainStream() {
    std::vector<size_t> kernels(excerpt_.streams.size());
    for (const QueuedWork& work : excerpt_.work) kernels[work.stream] += !work.copy;
    main_stream_ = std::ranges::max_element(kernels) - kernels.begin();
  }

  void ListWaits() {
    std::unordered_map<uint32_t, const CallWait*> by_correlation;
    for (auto wait = std::ranges::lower_bound(capture_.waits, now_, {}, &CallWait::start);
         wait != capture_.waits.end() && wait->start <= excerpt_.on_host.end; ++wait) {
      if (wait->process == excerpt_.process) by_correlation[wait->correlation] = &*wait;
    }
    bool all_known = true;
    for (const uint32_t row : excerpt_.calls) {
      const Call& call = capture_.calls[row];
      const auto found = by_correlation.find(call.correlation);
      const CallWait* wait = found == by_correlation.end() ? nullptr : found->second;
      if (call.kind == CallKind::kSynchronize && wait) host_waits_[row] = wait;
      if (call.kind != CallKind::kOther ||
          !capture_.strings[call.name].ends_with("StreamWaitEvent"))
        continue;
      const bool known = wait && wait->stream != kNone && gpu_.order.AwaitedBy(*wait, true);
      all_known &= known;
      if (known) stream_waits_.emplace_back(call.start, wait);
    }
    gpu_.stream_waits_are_known = all_known && !stream_waits_.empty();
  }

  void PassStreamWaits(Nanos until) {
    for (; next_wait_ < stream_waits_.size() && stream_waits_[next_wait_].first <= until;
         ++next_wait_)
      gpu_.order.MakeStreamWait(*stream_waits_[next_wait_].second);
  }

  // Steps have two edges each.
  bool InSteps() const { return !process_.has_steps || next_edge_ % 2; }
  Nanos NextEdge() const {
    if (next_edge_ == 2 * excerpt_.steps.size()) return kForever;
    const Step& step = excerpt_.steps[next_edge_ / 2];
    return next_edge_ % 2 ? step.end : step.start;
  }

  // An edge comes when the host has reached it, and the main stream has run what was launched.
  void PassStepEdges() {
    for (; NextEdge() <= now_; ++next_edge_) {
      const Step& step = excerpt_.steps[next_edge_ / 2];
      const MomentId edge = graph_.AddMoment();
      graph_.AddLink(edge, {0, moment_});
      // The first may have queued behind work that the capture does not hold.
      if (!next_edge_ && !last_main_kernel_)
        last_main_kernel_ = unseen_work_ = gpu_.FixedAt(step.on_gpu.start);
      graph_.AddLink(edge, {0, last_main_kernel_});
      if (next_edge_ % 2) {
        process_.steps.push_back({step_start_, edge, step.on_gpu.duration()});
      } else {
        step_start_ = edge;
      }
    }
  }

  // `end` is when that time was over in the capture.
  void Spend(Nanos length, TaskId task, Nanos end) {
    const MomentId next = graph_.AddMoment();
    const LinkId link = graph_.AddLink(next, {length, moment_, task, kNone, InSteps()});
    if (length > 0) process_.measured_links.push_back({link, kNone, thread_, end});
    moment_ = next;
  }

  void Advance(Nanos until, TaskId task) {
    for (PassStepEdges(); now_ < until; PassStepEdges()) {
      const Nanos stop = std::min(until, NextEdge());
      Spend(stop - now_, task, stop);
      now_ = stop;
    }
  }

  // From the last call until this one.
  void AddHostTime(const HostCall& next) {
    const Call& call = capture_.calls[next.row];
    const Nanos length = call.start - now_;
    const bool is_dispatch = length < kLongHostWork && last_ && !last_->work.empty() &&
                             !last_->blocks && !next.work.empty() &&
                             call.kind != CallKind::kGraphLaunch;
    const TaskId usual =
        tasks_.OfCall(is_dispatch ? TaskKind::kDispatch : TaskKind::kHostCode, next.row);
    if (length >= kLongestLatency && gpu_dry_at_ <= call.start &&
        gpu_dry_at_ > call.start - length / 10)
      process_.polling += length;
    AdvanceByCauses(call.start, next.row, usual);
  }

  // From the last call until the last step ends.
  void AddLastHostTime() {
    AdvanceByCauses(excerpt_.on_host.end, excerpt_.next_launch,
                    tasks_.OfCall(TaskKind::kHostCode, excerpt_.next_launch));
  }

  // `usual` gets the time that has no cause of its own. `next_call` may be kNone.
  void AdvanceByCauses(Nanos until, uint32_t next_call, TaskId usual) {
    const Nanos length = until - now_;
    if (length >= kShortestStall) {
      const Gap gap{.device = capture_.streams[excerpt_.streams[main_stream_]].device,
                    .start = now_,
                    .end = until,
                    .call_before = last_ ? last_->row : kNone,
                    .call_after = next_call,
                    .launches_nothing = next_call == kNone};
      for (const IdlePiece& piece : causes_.Explain(gap)) {
        const TaskKind kind = KindOf(piece.cause);
        const bool is_usual = kind == TaskKind::kHostCode &&
                              (length < kLongHostWork || piece.cause.site == tasks_.SiteOf(usual));
        Advance(piece.end, is_usual ? usual : tasks_.AtSite(kind, piece.cause.site));
      }
    }
    Advance(until, usual);
  }

  void AddWork(const Launch* launch) {
    const uint32_t index = gpu_.order.added();
    const QueuedWork& work = excerpt_.work[index];
    const bool in_steps = InSteps() && work.launched >= excerpt_.on_host.start;
    gpu_.AddNext(launch, in_steps);
    gpu_dry_at_ = std::max(gpu_dry_at_, work.end);
    if (work.call == kNone && in_steps) process_.work_without_launch += work.end - work.start;
    if (work.stream != main_stream_ || work.copy) return;
    if (unseen_work_) graph_.AddLink(gpu_.StartOf(index), {0, std::exchange(unseen_work_, 0)});
    last_main_kernel_ = gpu_.EndOf(index);
  }

  void AddWorkLaunchedBefore(Nanos time) {
    while (gpu_.order.added() < excerpt_.work.size() &&
           excerpt_.work[gpu_.order.added()].launched < time)
      AddWork(nullptr);
  }

  // Returns when the last of it had finished, or `now_`.
  Nanos WaitFor(const std::vector<uint32_t>& awaited, TaskId task) {
    Spend(0, 0, now_);
    Nanos finished = now_;
    for (const uint32_t work : awaited) {
      graph_.AddLink(moment_, {0, gpu_.EndOf(work), task});
      finished = std::max(finished, gpu_.order.FinishedAt(work));
    }
    return finished;
  }

  // Where the trace does not tell, it is all that had finished when the call returned.
  std::vector<uint32_t> AwaitedBy(uint32_t row) const {
    const Call& call = capture_.calls[row];
    const bool is_for_event = Contains(capture_.strings[call.name], "Event");
    // The GPU's times are converted to the host's, with some error.
    const Nanos latest = call.end + kLongestHandover;
    if (const auto wait = host_waits_.find(row); wait != host_waits_.end()) {
      const auto known = gpu_.order.AwaitedBy(*wait->second, is_for_event);
      const auto fits = [&](uint32_t work) { return gpu_.order.FinishedAt(work) <= latest; };
      if (known && std::ranges::all_of(*known, fits)) return *known;
    }
    return gpu_.order.FinishedBy(is_for_event ? call.end : latest);
  }

  void AddLaunch(const HostCall& host_call, Nanos end) {
    const std::span<const QueuedWork> work = host_call.work;
    while (&excerpt_.work[gpu_.order.added()] < work.data()) AddWork(nullptr);
    const uint32_t earlier = gpu_.order.LaunchesBack(work[0].stream, host_.queue_depth);
    if (earlier != kNone) WaitFor({earlier}, 0);
    Launch launch{moment_, moment_, {now_, end}, host_call.blocks};
    if (!launch.blocks) {
      Spend(end - now_ - host_call.held_up, tasks_.OfLaunch(host_call.row, work[0].name), end);
      launch.returns = moment_;
    }
    for (size_t i = 0; i < work.size(); ++i) AddWork(&launch);
    if (!launch.blocks) return;
    const Nanos finished = WaitFor({static_cast<uint32_t>(gpu_.order.added() - 1)},
                                   tasks_.OfCall(TaskKind::kHostWait, host_call.row));
    Spend(end - finished, tasks_.OfCall(TaskKind::kSynchronize, host_call.row, work.back().name),
          end);
  }

  void AddCall(const HostCall& host_call) {
    const uint32_t row = host_call.row;
    const Call& call = capture_.calls[row];
    const Nanos end = std::max(now_, call.end);
    AddWorkLaunchedBefore(call.start);
    if (!host_call.work.empty()) {
      AddLaunch(host_call, end);
    } else if (call.kind == CallKind::kSynchronize) {
      // A host that takes longer to wake has waited for something that the capture does not hold.
      const Nanos finished = WaitFor(AwaitedBy(row), tasks_.OfCall(TaskKind::kHostWait, row));
      Spend(std::min(end - finished, kLongestLatency), tasks_.OfCall(TaskKind::kSynchronize, row),
            end);
    } else {
      const TaskId task = tasks_.OfCall(
          call.kind == CallKind::kLoadModule ? TaskKind::kModuleLoad : TaskKind::kAllocation, row);
      // Freeing memory drains the queue, and loading code may.
      const bool drains = call.kind != CallKind::kAllocate && gpu_dry_at_ <= end &&
                          !Contains(capture_.strings[call.name], "Async");
      const Nanos finished =
          !drains ? now_
                  : WaitFor(gpu_.order.FinishedBy(end), tasks_.OfCall(TaskKind::kDrain, row));
      Spend(end - finished, task, end);
    }
    now_ = end;
  }

  void AddSpan() {
    const std::vector<QueuedWork>& work = excerpt_.work;
    const auto first = std::ranges::min_element(work, {}, &QueuedWork::start);
    const MomentId end = graph_.AddMoment();
    for (const uint32_t last : gpu_.order.FinishedBy(kForever))
      graph_.AddLink(end, {0, gpu_.EndOf(last)});
    process_.steps.push_back({gpu_.StartOf(first - work.begin()), end, gpu_dry_at_ - first->start});
  }

  const Capture& capture_;
  const Excerpt& excerpt_;
  TaskMaker& tasks_;
  Graph& graph_;
  ProcessReplay& process_;
  const HostCalls host_;
  IdleCauses causes_;
  GpuSide gpu_;
  uint32_t main_stream_ = 0;
  std::unordered_map<uint32_t, const CallWait*> host_waits_;  // by row of the calls
  std::vector<std::pair<Nanos, const CallWait*>> stream_waits_;

  // How far the host has come.
  Nanos now_;
  MomentId moment_;
  const HostCall* last_ = nullptr;
  uint32_t thread_ = kNone;  // of the call in hand
  size_t next_wait_ = 0, next_edge_ = 0;
  MomentId step_start_ = 0, last_main_kernel_ = 0, unseen_work_ = 0;
  Nanos gpu_dry_at_ = INT64_MIN;  // the measured end of all that has been launched
};

}  // namespace

ProcessReplay AddProcess(const Model& model, const Excerpt& excerpt, uint32_t process_in_report,
                         Tasks& tasks, Graph& graph) {
  const Nanos first_work = std::ranges::min(excerpt.work, {}, &QueuedWork::start).start;
  ProcessReplay process{.process = process_in_report,
                        .origin = graph.AddMoment(),
                        .origin_time = std::min(excerpt.on_host.start, first_work),
                        .has_steps = !excerpt.steps.empty()};
  TaskMaker maker(model, process_in_report, tasks);
  HostSide(model, excerpt, maker, graph, process).Build();
  return process;
}

}  // namespace gputap::replay

#include "analysis/replay/gpu_side.h"

#include "model/steps/gpu_times.h"

namespace gputap::replay {

GpuSide::GpuSide(const Capture& capture, const Excerpt& excerpt, TaskMaker& tasks, Graph& graph,
                 ProcessReplay& process)
    : order(capture, excerpt),
      capture_(capture),
      excerpt_(excerpt),
      tasks_(tasks),
      graph_(graph),
      process_(process),
      possible_(excerpt.streams.size() * excerpt.streams.size(), kNone) {}

MomentId GpuSide::FixedAt(Nanos measured) {
  const MomentId moment = graph_.AddMoment();
  graph_.AddLink(moment, {measured - process_.origin_time, process_.origin});
  return moment;
}

GpuSide::Delay GpuSide::DelayBetween(const QueuedWork& before, const QueuedWork& work) const {
  if (before.stream != work.stream) return kAcrossStreams;
  if (before.copy || work.copy) return kAroundCopy;
  return before.call == work.call ? kInsideGraph : kBetweenKernels;
}

Nanos GpuSide::ReadyAfter(const std::vector<uint32_t>& before) const {
  Nanos ready = INT64_MIN;
  for (const uint32_t work : before) ready = std::max(ready, order.FinishedAt(work));
  return ready;
}

// Work that starts late, and right after that of another stream, has waited for it. It may have
// waited for any other that had finished, too, without being held up.
void GpuSide::FindUnrecordedWaits(const QueuedWork& work, MomentId start, Nanos launched,
                                  std::vector<uint32_t>& before) {
  const Nanos ready = std::max({launched, ReadyAfter(before), process_.origin_time});
  uint32_t last = kNone;
  for (const uint32_t index : order.FinishedBy(work.start)) {
    const QueuedWork& other = excerpt_.work[index];
    if (other.stream == work.stream) continue;
    if (last == kNone || order.FinishedAt(index) > order.FinishedAt(last)) last = index;
    // No trace holds what the nodes of a graph wait for.
    const bool is_of_graph =
        other.call == kNone || capture_.calls[other.call].kind == CallKind::kGraphLaunch ||
        work.call == kNone || capture_.calls[work.call].kind == CallKind::kGraphLaunch;
    uint32_t& linked = possible_[work.stream * excerpt_.streams.size() + other.stream];
    if ((stream_waits_are_known && !is_of_graph) || std::exchange(linked, index) == index) continue;
    graph_.AddLink(start, {0, ends_[index], tasks_.AtSite(TaskKind::kPossibleWait, 0)});
    process_.lacks_stream_waits = true;
  }
  if (last == kNone) return;
  const Nanos held_up = order.FinishedAt(last) - ready, delay = work.start - order.FinishedAt(last);
  if (held_up <= delay || delay > kLongestLatency) return;
  before.push_back(last);
  ++process_.guessed_waits;
}

void GpuSide::FollowWork(const QueuedWork& work, MomentId start, Nanos launched,
                         const std::vector<uint32_t>& before, Link delay) {
  const Nanos ready = ReadyAfter(before);
  for (const uint32_t index : before) {
    const QueuedWork& other = excerpt_.work[index];
    const Nanos gap = work.start - order.FinishedAt(index);
    delay.from = ends_[index];
    const LinkId link = graph_.AddLink(start, delay);
    // A kernel may be allowed to begin before the last has ended.
    if (gap < 0) continue;
    const Delay sort = DelayBetween(other, work);
    Delays& delays = delays_[sort];
    delays.links.push_back(link);
    delays.shortest = std::min(delays.shortest, gap);
    const bool was_queued = other.call == work.call || launched < ready - kLongestHandover;
    if (order.FinishedAt(index) < ready || !was_queued ||
        gap > (sort == kAcrossStreams ? kLongestLatency : kLongestHandover))
      continue;
    delays.sum += gap;
    ++delays.count;
  }
}

void GpuSide::FollowLaunch(const QueuedWork& work, MomentId start, const Launch& launch,
                           Nanos ready, Link delay) {
  const Nanos latency = work.start - launch.measured.end;
  if (latency < 0) {
    // Behind other work, it may have been launched any time earlier.
    const bool was_queued = ready > work.start - kLongestHandover && ready > launch.measured.start;
    delay.length = was_queued ? 0 : work.start - launch.measured.start;
    delay.from = launch.begins;
    delay.task = tasks_.OfLaunch(work.call, work.name);
    delay.in_steps = false;  // the call's own link counts that time
    process_.measured_links.push_back(
        {graph_.AddLink(start, delay), kNone, capture_.calls[work.call].thread, work.start});
    return;
  }
  const bool is_graph = capture_.calls[work.call].kind == CallKind::kGraphLaunch;
  Delays& delays = delays_[is_graph ? kAfterGraphLaunch : kAfterLaunch];
  delay.from = launch.returns;
  delays.links.push_back(graph_.AddLink(start, delay));
  delays.shortest = std::min(delays.shortest, latency);
  if (ready > launch.measured.end || latency > kLongestLatency) return;
  delays.sum += latency;
  ++delays.count;
}

void GpuSide::AddRun(const QueuedWork& work, MomentId start, Nanos length, bool in_steps) {
  const TaskId task =
      tasks_.OfOrigin(work.copy ? TaskKind::kCopy : TaskKind::kKernel, *work.origin, work.name);
  const bool is_collective = work.name.kind == WorkKind::kCommunication;
  MomentId runs = start;
  if (is_collective) {
    runs = graph_.AddMoment();
    graph_.AddLink(runs, {0, start});
  }
  starts_.push_back(start);
  ends_.push_back(graph_.AddMoment());
  const LinkId link = graph_.AddLink(ends_.back(), {length, runs, task, kNone, in_steps});
  process_.measured_links.push_back({link, excerpt_.streams[work.stream], kNone, work.end});
  if (!is_collective) return;
  const uint32_t device = capture_.streams[excerpt_.streams[work.stream]].device;
  process_.collectives.push_back({capture_.devices[device].ordinal, work.start, start, runs, link,
                                  tasks_.OfCall(TaskKind::kRankWait, work.call, work.name)});
}

void GpuSide::AddNext(const Launch* launch, bool in_steps) {
  const uint32_t index = order.added();
  const QueuedWork& work = excerpt_.work[index];
  const MomentId start = graph_.AddMoment();
  Nanos own_stream_free = work.start;
  std::vector<uint32_t> before = order.Before(work.stream);
  std::erase_if(before, [&](uint32_t other) {
    const Nanos finished = order.FinishedAt(other);
    const bool is_own = excerpt_.work[other].stream == work.stream;
    if (is_own) own_stream_free = std::max(own_stream_free, finished);
    // The times disprove such a wait.
    return !is_own && finished > work.start + kLongestHandover;
  });
  const Nanos launched = !launch          ? INT64_MIN
                         : launch->blocks ? launch->measured.start
                                          : launch->measured.end;
  if (excerpt_.streams.size() > 1) FindUnrecordedWaits(work, start, launched, before);
  const Nanos ready = ReadyAfter(before);
  Link delay{.task = tasks_.OfOrigin(TaskKind::kDelay, *work.origin, work.name),
             .in_steps = in_steps};
  const bool blocks = launch && launch->blocks;
  if (!blocks || ready <= launched) FollowWork(work, start, launched, before, delay);
  if (blocks) {
    // The driver stages such a copy once the stream is free, which takes a time of its own.
    delay.length = work.start - std::max(ready, launched);
    delay.from = launch->begins;
    graph_.AddLink(start, delay);
    for (const uint32_t other : before) {
      delay.from = ends_[other];
      if (ready > launched) graph_.AddLink(start, delay);
    }
  } else if (launch) {
    FollowLaunch(work, start, *launch, ready, delay);
  }
  // What was launched before the excerpt is taken as it came.
  const bool is_earlier = work.launched < excerpt_.on_host.start;
  if ((!launch && before.empty()) || (is_earlier && ready < work.start - kLongestHandover))
    graph_.AddLink(start, {0, FixedAt(work.start)});
  AddRun(work, start, work.end - own_stream_free, in_steps);
  order.AddNext();
}

void GpuSide::SetDelays() {
  // A host that is always late leaves no example. Queued kernels are about this far apart on an
  // H100.
  constexpr Nanos kUsualHandover = 1500;
  for (const Delays& delays : delays_) {
    const Nanos usual =
        delays.count ? delays.sum / delays.count : std::min(delays.shortest, kUsualHandover);
    for (const LinkId link : delays.links) graph_.SetLength(link, usual);
  }
}

}  // namespace gputap::replay

#include "analysis/replay/critical_path.h"

#include <map>

#include "model/durations.h"

namespace gputap {

double CriticalPath::OnHost() const {
  Nanos time = 0;
  for (const Piece& piece : pieces) time += piece.on_host ? piece.time : 0;
  return Share(time, total);
}

namespace replay {
namespace {

const std::vector<ReplayedStep>& LongestSteps(const Timing& timing,
                                              const std::vector<ProcessReplay>& processes) {
  const auto mean_step = [&](const ProcessReplay& process) {
    double sum = 0;
    for (const ReplayedStep& step : process.steps)
      sum += timing.times[step.end] - timing.times[step.start];
    return Share(sum, process.steps.size());
  };
  return std::ranges::max_element(processes, {}, mean_step)->steps;
}

// Visits each part of the path's links that lies inside the steps: with its link, its length, and
// how much of the link comes after it.
template <class Visitor>
void WalkBack(const Graph& graph, const Timing& timing, const std::vector<ReplayedStep>& steps,
              Visitor visit) {
  Track in_steps;
  for (const ReplayedStep& step : steps)
    in_steps.Add(timing.times[step.start], timing.times[step.end]);
  for (MomentId moment = steps.back().end; timing.decided_by[moment] != kNone;) {
    const LinkId id = timing.decided_by[moment];
    const Link& link = graph.links()[id];
    const Nanos end = timing.times[moment];
    if (link.length) {
      in_steps.ForEachOverlap(timing.times[link.from], end, [&](Nanos from, Nanos until, uint32_t) {
        visit(id, until - from, end - until);
      });
    }
    moment = link.from;
  }
}

}  // namespace

std::string_view NameOf(const Task& task) {
  using enum TaskKind;
  switch (task.kind) {
    case kKernel:
      return gputap::NameOf(task.work.kind);
    case kCopy:
      return "copy";
    case kDelay:
      return "delay";
    case kRequestWait:
      return "requests";
    case kLaunch:
    case kDispatch:
      return "launch";
    case kGraphLaunch:
      return "graph-launch";
    case kHostCode:
      return "host";
    case kInput:
      return "input";
    case kHostStall:
      return "stall";
    case kHostWait:
    case kSynchronize:
      return "sync";
    case kAllocation:
      return "allocation";
    case kModuleLoad:
      return "module-load";
    default:
      return "unknown";
  }
}

CriticalPath SumPath(const Tasks& tasks, const Places& places, const std::vector<Nanos>& times,
                     size_t steps) {
  CriticalPath path{.steps = steps};
  std::map<std::string_view, CriticalPath::Piece> pieces;
  std::map<std::pair<SiteId, std::string_view>, CriticalPath::Piece> by_site;
  std::map<uint32_t, Nanos> processes;
  for (TaskId id = 0; id < times.size(); ++id) {
    if (!times[id]) continue;
    const Task& task = tasks.all[id];
    const CriticalPath::Piece none{NameOf(task),
                                   IsOnHost(task.kind) || task.kind == TaskKind::kRequestWait};
    path.total += times[id];
    pieces.try_emplace(none.name, none).first->second.time += times[id];
    if (id) processes[task.process] += times[id];
    if (places.DescribeSite(task.site).empty()) continue;
    by_site.try_emplace({places.OnlyLines(task.site), none.name}, none).first->second.time +=
        times[id];
  }
  for (const auto& [name, piece] : pieces) path.pieces.push_back(piece);
  for (const auto& [key, piece] : by_site) path.places.push_back({key.first, piece});
  path.processes.assign(processes.begin(), processes.end());
  std::ranges::stable_sort(path.pieces, std::greater(), &CriticalPath::Piece::time);
  std::ranges::stable_sort(path.places, std::greater(),
                           [](const CriticalPath::Place& place) { return place.piece.time; });
  std::ranges::stable_sort(path.processes, std::greater(), &std::pair<uint32_t, Nanos>::second);
  return path;
}

CriticalPath FindCriticalPath(const Graph& graph, const Tasks& tasks, const Places& places,
                              const Timing& timing, const std::vector<ProcessReplay>& processes) {
  const std::vector<ReplayedStep>& steps = LongestSteps(timing, processes);
  std::vector<Nanos> times(tasks.all.size());
  WalkBack(graph, timing, steps,
           [&](LinkId link, Nanos length, Nanos) { times[graph.links()[link].task] += length; });
  return SumPath(tasks, places, times, steps.size());
}

std::vector<CriticalPath::Stretch> LocateCriticalPath(const Graph& graph, const Timing& timing,
                                                      const std::vector<ProcessReplay>& processes) {
  std::vector<const MeasuredLink*> by_link(graph.links().size());
  for (const ProcessReplay& process : processes) {
    for (const MeasuredLink& measured : process.measured_links) by_link[measured.link] = &measured;
  }
  std::vector<CriticalPath::Stretch> stretches;
  WalkBack(graph, timing, LongestSteps(timing, processes),
           [&](LinkId link, Nanos length, Nanos rest) {
             const MeasuredLink* measured = by_link[link];
             if (!measured) return;
             const Nanos end = measured->end - rest;
             stretches.push_back({measured->stream, measured->thread, end - length, end});
           });
  std::ranges::sort(stretches, {}, &CriticalPath::Stretch::start);
  return stretches;
}

}  // namespace replay
}  // namespace gputap

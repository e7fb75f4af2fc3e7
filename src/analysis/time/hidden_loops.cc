#include "analysis/time/hidden_loops.h"

#include <set>

#include "analysis/time/idle_causes.h"
#include "model/durations.h"
#include "model/movement.h"

namespace gputap {
namespace {

constexpr size_t kFewestReplays = 3;
constexpr double kNearlyAll = 0.9;

// What ran just after a wait, although it had been launched and its GPU was free.
struct LateWork {
  std::vector<Interval> waits;
  size_t runs = 0;
};

template <class Work>
Ids KeyOf(const Capture& capture, const Work& work) {
  return {capture.streams[work.stream].device, work.graph, work.graph_node};
}

IdsMap<LateWork> FindLateWork(const Capture& capture) {
  IdsMap<LateWork> late;
  std::vector<Nanos> busy_until(capture.devices.size());
  ForEachWork(capture, [&](const auto& work) {
    Nanos& until = busy_until[capture.streams[work.stream].device];
    if (work.call != kNone) {
      const Nanos ready = std::max(until, capture.calls[work.call].end);
      if (work.start - ready > kShortestStall)
        late[KeyOf(capture, work)].waits.push_back({ready, work.start});
    }
    until = std::max(until, work.end);
  });
  return late;
}

// The loop's own node has no record, and is numbered before those of its body.
bool FollowsUnrecordedNode(const std::set<uint32_t>& recorded, uint32_t node) {
  return std::distance(recorded.begin(), recorded.find(node)) < node;
}

// As it is while a graph's node runs a function on the host, or waits for an event.
bool WasSeenIdle(const Capture& capture, uint32_t device, double share_of_waits) {
  constexpr size_t kFewestReadings = 3;
  size_t readings = 0;
  double most = 0;
  for (const CounterSample& sample : capture.counters) {
    const CounterTrack& track = capture.counter_tracks[sample.track];
    if (track.device != device || capture.strings[track.name] != kUtilizationTrack) continue;
    ++readings;
    most = std::max(most, sample.value);
  }
  return readings >= kFewestReadings && most < kNearlyAll * share_of_waits;
}

// An export has no recordings, but it has the readings of NVML.
bool WasRecordedByGputap(const Capture& capture) {
  return !capture.recordings.empty() ||
         std::ranges::any_of(capture.counter_tracks, [&](const CounterTrack& track) {
           return capture.strings[track.name] == kUtilizationTrack;
         });
}

}  // namespace

std::vector<Track> FindHiddenLoops(const Model& model) {
  const Capture& capture = model.capture;
  std::vector<Track> tracks(capture.devices.size());
  if (!WasRecordedByGputap(capture) || std::ranges::none_of(capture.kernels, &Kernel::graph))
    return tracks;
  IdsMap<LateWork> late = FindLateWork(capture);
  const auto is_suspect = [](const auto& entry) {
    return entry.first[1] && entry.second.waits.size() >= kFewestReplays;
  };
  if (std::none_of(late.begin(), late.end(), is_suspect)) return tracks;
  IdsMap<std::set<uint32_t>> nodes;  // by device and graph
  ForEachWork(capture, [&](const auto& work) {
    const Ids key = KeyOf(capture, work);
    if (work.graph) nodes[{key[0], key[1]}].insert(work.graph_node);
    if (work.graph && late.find(key) != late.end()) ++late[key].runs;
  });

  std::vector<std::vector<Interval>> loops(tracks.size());
  std::vector<double> in_loops(tracks.size()), in_all(tracks.size());
  for (const auto& entry : late) {
    const auto& [key, work] = entry;
    const uint32_t device = key[0];
    const bool is_loop = is_suspect(entry) && Share(work.waits.size(), work.runs) >= kNearlyAll &&
                         FollowsUnrecordedNode(nodes[{device, key[1]}], key[2]);
    for (const Interval& wait : work.waits) {
      in_all[device] += wait.duration();
      in_loops[device] += is_loop ? wait.duration() : 0;
      if (is_loop) loops[device].push_back(wait);
    }
  }
  const Nanos span = model.extent().end - model.extent().start;
  for (uint32_t device = 0; device < tracks.size(); ++device) {
    // Another process's turns would hold up other work too.
    if (in_loops[device] <= kNearlyAll * in_all[device] ||
        WasSeenIdle(capture, device, Share(in_loops[device], span)))
      continue;
    std::ranges::sort(loops[device], {}, &Interval::start);
    for (const Interval& wait : loops[device]) tracks[device].Add(wait.start, wait.end);
  }
  return tracks;
}

}  // namespace gputap

// What is inside the CUDA graphs that a job replays. docs/graphs.md has the rules.
#pragma once

#include "analysis/time/counters.h"

namespace gputap {

// A kernel at one position of a graph or of its layer.
struct GraphNode {
  StringId name = 0;
  WorkKind kind = WorkKind::kOther;
  SiteId inferred_site = 0;
  SiteId captured_site = 0;  // exact, where the graph was seen being built
  uint64_t likeness = 0;     // equal for the same kernel of each layer
  uint64_t count = 0;
  Nanos total = 0;
  Activity activity;

  Nanos mean() const { return count ? total / static_cast<Nanos>(count) : 0; }
};

// The graphs that hold the same kernels, over all GPUs.
struct GraphRow {
  SiteId site = 0;                   // of its first replay
  uint64_t kernels = 0, copies = 0;  // in one replay
  Nanos gpu_time = 0;
  Nanos gaps = 0;  // inside replays, while none of their nodes ran
  Spread replay;   // from the first node's start to the last one's end
  std::array<Nanos, kWorkKindCount> kinds{};
  uint64_t layers = 0;
  std::vector<GraphNode> layer;                          // empty where none repeats
  std::vector<std::pair<SiteId, Nanos>> inferred_lines;  // the largest first
  Nanos captured_time = 0;  // of gpu_time, that of nodes which were seen being made
};

struct Graphs {
  std::vector<GraphRow> rows;  // the largest first
  Nanos time_with_line = 0;    // which is that of the replay call
  Nanos time_with_inferred_line = 0;

  Nanos TimeOnReplayCall() const {
    return std::max<Nanos>(0, time_with_line - time_with_inferred_line);
  }
};

struct GraphReplay;

class GraphCounter {
 public:
  void Add(const Model& model, const Scope& scope, const JoinedCounters& counters);
  Graphs Finish();

 private:
  struct Sum {
    GraphRow row;
    Durations replays;
    std::vector<GraphNode> nodes;
  };

  Sum& SumOf(const Model& model, const GraphReplay& whole, uint64_t signature);
  void AddReplay(const Model& model, const Scope& scope, const JoinedCounters& counters,
                 const GraphReplay& replay, Sum& sum);

  std::map<uint64_t, Sum> sums_;  // by a hash of their kernels
  Nanos time_with_line_ = 0;
};

}  // namespace gputap

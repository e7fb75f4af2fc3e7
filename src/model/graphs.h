// The replays of CUDA graphs. Unless a graph was seen being built, its work has the origin of the
// call that launched all of it.
#pragma once

#include <span>

#include "model/model.h"

namespace gputap {

struct GraphReplay {
  uint32_t call = 0;
  // Equal for the replays of one graph in a process. 0 where the capture does not tell.
  uint32_t graph = 0;
  std::vector<uint32_t> kernels;  // rows of the capture, in the graph's order
  std::vector<uint32_t> copies;
};

// Those whose launch is in the capture.
std::vector<GraphReplay> FindGraphReplays(const Capture& capture);

// Tells which lines a graph's kernels came from, where the same sequence also ran outside a graph.
class EagerRuns {
 public:
  explicit EagerRuns(const Model& model);

  // For each of the replay's kernels, a site with only lines; 0 where the runs disagree. Empty
  // where there is no such run.
  std::vector<SiteId> InferLines(const GraphReplay& replay) const;

 private:
  struct Launches {
    std::vector<uint32_t> configs;
    std::vector<SiteId> sites;
  };

  const Model& model_;
  std::vector<Launches> processes_;
};

}  // namespace gputap

// Follows the nodes of CUDA graphs from the calls that made them to their first replay, where each
// becomes a CapturedNode. Nodes go by CUPTI's ids: the graph's, then the node's, of 32 bits each.
#pragma once

#include <unordered_map>

#include "capture/used_rows.h"

namespace gputap {

class GraphNodes {
 public:
  // Comes before its call, which is written when it returns.
  void Made(uint64_t node, uint32_t thread, uint32_t correlation);
  void Cloned(uint64_t node, uint64_t original);
  void OnCall(const Call& call, uint32_t process);
  void Replayed(uint32_t graph, uint32_t node, Capture& capture);

  void MarkNames(UsedRows& used) const;

 private:
  struct Pending {
    uint64_t node;
    uint32_t correlation;
  };

  void Add(uint64_t node, CapturedNode origin);

  std::unordered_map<uint32_t, Pending> pending_;  // by thread
  std::unordered_map<uint64_t, CapturedNode> not_replayed_;
};

}  // namespace gputap

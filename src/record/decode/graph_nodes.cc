#include "record/decode/graph_nodes.h"

namespace gputap {
namespace {

// A job may build graphs for ever. Nodes past this keep the line of their replay.
constexpr size_t kMostNodes = 1 << 19;

}  // namespace

void GraphNodes::Add(uint64_t node, CapturedNode origin) {
  if (not_replayed_.size() == kMostNodes) not_replayed_.clear();
  not_replayed_[node] = origin;
}

void GraphNodes::Made(uint64_t node, uint32_t thread, uint32_t correlation) {
  pending_[thread] = {node, correlation};
}

void GraphNodes::Cloned(uint64_t node, uint64_t original) {
  if (const auto found = not_replayed_.find(original); found != not_replayed_.end())
    Add(node, found->second);
}

void GraphNodes::OnCall(const Call& call, uint32_t process) {
  if (pending_.empty()) return;
  const auto pending = pending_.extract(call.thread);
  if (!pending || pending.mapped().correlation != call.correlation || !QueuesWork(call.kind) ||
      call.kind == CallKind::kGraphLaunch)
    return;
  Add(pending.mapped().node, {.process = process,
                              .correlation = call.correlation,
                              .stack = call.stack,
                              .kernel = call.kernel,
                              .operation = call.operation,
                              .arguments = call.arguments,
                              .begins_operation = call.begins_operation});
}

void GraphNodes::Replayed(uint32_t graph, uint32_t node, Capture& capture) {
  if (not_replayed_.empty()) return;
  const auto found = not_replayed_.extract(uint64_t{graph} << 32 | node);
  if (!found || capture.captured_nodes.size() >= kMostNodes) return;
  CapturedNode& row = capture.captured_nodes.emplace_back(found.mapped());
  row.graph = graph;
  row.graph_node = node;
}

void GraphNodes::MarkNames(UsedRows& used) const {
  for (const auto& [id, node] : not_replayed_) {
    used.Mark(TableId::kStacks, node.stack);
    for (const StringId text : {node.kernel, node.operation, node.arguments})
      used.Mark(TableId::kStrings, text);
  }
}

}  // namespace gputap

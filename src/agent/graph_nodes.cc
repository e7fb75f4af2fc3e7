#include "agent/graph_nodes.h"

namespace gputap::agent {
namespace {

const nvidia::Cupti* api = nullptr;

// 0 when unknown.
uint64_t IdOf(CUgraphNode node) {
  uint64_t id = 0;
  return node && api->cuptiGetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id : 0;
}

}  // namespace

void EnableGraphNodeHooks(const nvidia::Cupti& cupti, CUpti_SubscriberHandle subscriber) {
  if (!cupti.cuptiGetGraphNodeId || !Wants(wire::kCalls) || Wants(wire::kInspection)) return;
  api = &cupti;
  for (const CUpti_CallbackId id :
       {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED})
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
}

void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  Hook([&](Context& context) {
    if (context.own_calls) return;
    const auto& graph = *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
    wire::GraphNodeRecord record{};
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
      record.original = IdOf(graph.originalNode);
    } else if (context.call_depth) {
      record.correlation =
          context.open_calls[(context.call_depth - 1) % Context::kDeepestCall].correlation;
    }
    if (!record.original && !record.correlation) return;
    record.node = IdOf(graph.node);
    if (record.node) context.ring.Append(record);
  });
}

}  // namespace gputap::agent

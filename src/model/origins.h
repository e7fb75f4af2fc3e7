// Where each call came from, and with it all the GPU work that the call launched.
//
//   kernel -> call -> Origin -> stack    Python frames; for the backward pass, the forward's
//                            -> path     the ranges around the call: train_step > aten::mm
//                            -> site     both, cut down to a line and a range for a report
//                            -> operation  the operator with its shapes and cost
//                            -> module   of the network; for the backward pass, the forward's
//
// A job has few origins and paths, since its steps are alike.
#pragma once

#include "frameworks/work_kinds.h"
#include "model/stacks.h"

namespace gputap {

using PathId = uint32_t;  // 0 is outside every range

// A range and those around it, by name. Calls of Python functions are left out. Names are those of
// Places.
struct RangePath {
  PathId parent = 0;
  StringId name = 0;
  StringId domain = 0;
  RangeKind kind = RangeKind::kNvtx;

  // The innermost of each sort, this one included.
  PathId shown = 0;  // any but ProfilerStep
  PathId operation = 0;
  PathId backward_node = 0;
  StringId library = 0;
  // What its operator does; kOptimizer throughout an optimizer's step.
  WorkKind work = WorkKind::kOther;
};

struct Origin {
  SiteId site = 0;
  StackId stack = 0;
  PathId path = 0;
  OperationId operation = 0;
  ModuleId module = 0;
  bool is_forward_stack = false;  // that of the launch which this one undoes
  bool in_backward = false;       // in a backward node, or between two
  bool recomputes = false;        // see StackReading

  bool IsBackwardOrRecomputed() const { return in_backward || recomputes; }
};

struct NodeOrigin {
  uint32_t origin = 0;  // an index of Origins::all
  StringId kernel = 0;  // of the capture; a graph can be updated to run another
  bool begins_operation = false;
};

struct Origins {
  std::vector<Origin> all{Origin{}};
  std::vector<RangePath> paths{RangePath{}};
  std::vector<uint32_t> by_call;       // indices of `all`
  std::vector<bool> begins_operation;  // by call: it queues the first work of an operator
  IdsMap<NodeOrigin> by_node;          // by process, graph and node; see CapturedNode
  // By StringId of the capture, what a range of that name is called. Names that hardly repeat,
  // such as "request 17", become one: "request #".
  std::vector<StringId> range_names;
  // From a call to the range that has its collective's size.
  std::unordered_map<uint32_t, uint32_t> collectives;
  // The ranges that launched nothing, and are long enough to leave a GPU idle, with their sites.
  std::vector<std::pair<uint32_t, SiteId>> host_work;
  std::vector<bool> runs_autograd;  // by thread
};

// Shorter work between two launches is the ordinary cost of launching.
constexpr Nanos kLongHostWork = 500 * kMicrosecond;

// `main_threads` is by process, and may hold kNone.
Origins FindOrigins(const Capture& capture, const std::vector<StackReading>& stacks,
                    const std::vector<uint32_t>& main_threads, Places& places);

}  // namespace gputap

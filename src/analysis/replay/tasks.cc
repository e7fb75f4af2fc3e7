#include "analysis/replay/tasks.h"

namespace gputap::replay {

TaskId TaskMaker::OfCall(TaskKind kind, uint32_t call, const WorkName& work) {
  return OfOrigin(kind, model_.OriginOf(call), work);
}

TaskId TaskMaker::OfOrigin(TaskKind kind, const Origin& origin, const WorkName& work) {
  return Add({kind, process_, work, origin.site, SurroundingsOf(origin)});
}

TaskId TaskMaker::OfLaunch(uint32_t call, const WorkName& work) {
  const bool is_graph = model_.capture.calls[call].kind == CallKind::kGraphLaunch;
  return is_graph ? OfCall(TaskKind::kGraphLaunch, call) : OfCall(TaskKind::kLaunch, call, work);
}

TaskId TaskMaker::Add(const Task& task) {
  const WorkName& work = task.work;
  const uint32_t sort = static_cast<uint32_t>(task.kind) << 16 |
                        static_cast<uint32_t>(work.kind) << 8 | work.exists << 2 |
                        work.is_copy << 1 | work.crosses_bus;
  const auto [entry, added] =
      ids_.try_emplace(Ids{sort, work.name, task.site, task.surroundings}, tasks_.all.size());
  if (added) tasks_.all.push_back(task);
  return entry->second;
}

uint32_t TaskMaker::SurroundingsOf(const Origin& origin) {
  const uint32_t module_and_pass = origin.module * 2 + origin.recomputes;
  const auto [entry, added] =
      surroundings_.try_emplace(Ids{origin.stack, origin.path, origin.operation, module_and_pass},
                                tasks_.surroundings.size());
  if (!added) return entry->second;
  constexpr size_t kDeepest = 256;
  Surroundings around{origin.operation, origin.module, origin.recomputes};
  if (origin.operation)
    around.operators.push_back(model_.places().operation(origin.operation).name);
  const std::vector<RangePath>& paths = model_.origins().paths;
  PathId path = origin.path;
  for (size_t depth = 0; path && depth < kDeepest; ++depth) {
    const RangeKind kind = paths[path].kind;
    const bool is_operator = kind == RangeKind::kOperator || kind == RangeKind::kBackward;
    (is_operator ? around.operators : around.ranges).push_back(paths[path].name);
    path = paths[path].parent;
  }
  const std::vector<StackNode>& stacks = model_.capture.stacks;
  for (StackId id = origin.stack; id && around.lines.size() < kDeepest; id = stacks[id].parent)
    around.lines.push_back(model_.LineOfFrame(stacks[id].frame));
  tasks_.surroundings.push_back(std::move(around));
  return entry->second;
}

}  // namespace gputap::replay

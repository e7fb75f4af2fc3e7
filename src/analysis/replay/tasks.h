// What the links of a replay stand for. A change is a factor for each task, so it costs the same
// however often the task runs. Names and lines are those of Places, and outlive the capture.
#pragma once

#include "model/model.h"

namespace gputap::replay {

using TaskId = uint32_t;  // 0 only puts two moments in order

enum class TaskKind : uint8_t {
  // Dependencies, which take no time.
  kOrder,
  kHostWait,      // of the host for the GPU
  kDrain,         // likewise, in a call that frees memory or loads code
  kRankWait,      // of a collective for its other ranks
  kPossibleWait,  // between streams: the times allow it, and nothing tells whether it is real

  // The GPU's time.
  kKernel,
  kCopy,
  kDelay,  // until it starts work that is ready

  kRequestWait,  // of a server, which no faster code shortens

  // The host's own time.
  kLaunch,  // a call that queues work
  kGraphLaunch,
  kDispatch,  // brief host code between two of those
  kHostCode,
  kInput,
  kHostStall,
  kSynchronize,  // after what the call waits for has finished
  kAllocation,
  kModuleLoad,
};

constexpr bool IsOnHost(TaskKind kind) { return kind >= TaskKind::kLaunch; }
constexpr bool IsWork(TaskKind kind) {
  return kind == TaskKind::kKernel || kind == TaskKind::kCopy;
}

// All that is around a call.
struct Surroundings {
  OperationId operation = 0;
  ModuleId module = 0;
  bool recomputes = false;
  std::vector<StringId> operators, ranges;
  std::vector<LineId> lines;
};

// The kernel or copy that a task runs, launches or delays.
struct WorkName {
  StringId name = 0;  // 0 for a copy
  WorkKind kind = WorkKind::kOther;
  bool exists = false;
  bool is_copy = false;
  bool crosses_bus = false;
};

struct Task {
  TaskKind kind = TaskKind::kOrder;
  uint32_t process = 0;  // in Report::processes
  WorkName work;
  SiteId site = 0;
  uint32_t surroundings = 0;
};

struct Tasks {
  std::vector<Task> all{Task{}};
  std::vector<Surroundings> surroundings{Surroundings{}};
};

// Adds the tasks of one process, each once.
class TaskMaker {
 public:
  TaskMaker(const Model& model, uint32_t process_in_report, Tasks& tasks)
      : model_(model), process_(process_in_report), tasks_(tasks) {}

  // `call` may be kNone.
  TaskId OfCall(TaskKind kind, uint32_t call, const WorkName& work = {});
  TaskId OfOrigin(TaskKind kind, const Origin& origin, const WorkName& work);
  TaskId OfLaunch(uint32_t call, const WorkName& work);
  SiteId SiteOf(TaskId task) const { return tasks_.all[task].site; }
  TaskId AtSite(TaskKind kind, SiteId site) { return Add({kind, process_, {}, site}); }

 private:
  TaskId Add(const Task& task);
  uint32_t SurroundingsOf(const Origin& origin);

  const Model& model_;
  const uint32_t process_;
  Tasks& tasks_;
  IdsMap<TaskId> ids_;
  IdsMap<uint32_t> surroundings_;
};

}  // namespace gputap::replay

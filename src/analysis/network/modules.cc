#include "analysis/network/modules.h"

#include <span>

#include "frameworks/module_names.h"
#include "model/graphs.h"

namespace gputap {
namespace {

void AddTimes(const Model& model, const Scope& scope, std::vector<ModuleRow>& sums) {
  const Origins& origins = model.origins();
  std::vector<Nanos> times(origins.all.size());
  ForEachWork(model.capture, [&](const auto& work) {
    if (scope.Holds(work))
      times[model.OriginIndexOf(work)] += std::max<Nanos>(0, work.end - work.start);
  });
  for (size_t i = 0; i < times.size(); ++i) {
    const Origin& origin = origins.all[i];
    sums[origin.module].self_gpu_time += times[i];
    for (ModuleId id = origin.module; id; id = model.places().module(id).parent) {
      sums[id].gpu_time += times[i];
      if (origin.IsBackwardOrRecomputed()) sums[id].backward_time += times[i];
    }
  }
}

// Whether the stack's innermost frame is that of its module.
bool EntersModule(const Model& model, StackId stack) {
  return model.Read(stack).module != model.Read(model.capture.stacks[stack].parent).module;
}

// A trace has a range for each call. Returns whether this capture does.
bool CountCallsInRanges(const Model& model, const Scope& scope, std::vector<ModuleRow>& sums) {
  bool found = false;
  for (const Range& range : model.capture.ranges) {
    if (!EntersModule(model, range.stack) ||
        FrameOfModuleRange(model.capture.strings[range.name]).empty())
      continue;
    found = true;
    const StackReading& stack = model.Read(range.stack);
    if (!stack.recomputes && scope.HoldsOnHost(model.ProcessOf(range.thread), range.start))
      ++sums[stack.module].calls;
  }
  return found;
}

// A recording has only the stack of each launch. A module is called when it comes onto the stack,
// and again when its first launch comes round, as in a loop over layers.
class CallEstimator {
 public:
  CallEstimator(const Model& model, std::vector<ModuleRow>& sums)
      : model_(model),
        sums_(sums),
        entries_(model.capture.stacks.size()),
        threads_(model.capture.threads.size()) {
    for (StackId id = 1; id < entries_.size(); ++id)
      entries_[id] = EntersModule(model, id) ? id : entries_[model.capture.stacks[id].parent];
  }

  void AddLaunch(uint32_t thread_id, StackId stack, bool counts) {
    ThreadState& thread = threads_[thread_id];
    if (std::exchange(thread.last_launch, stack) == stack) return;
    path_.clear();
    for (StackId id = entries_[stack]; id; id = entries_[model_.capture.stacks[id].parent])
      path_.push_back(id);
    std::ranges::reverse(path_);
    size_t kept =
        std::ranges::mismatch(path_, thread.open, {}, {}, &OpenCall::entry).in1 - path_.begin();
    if (kept && thread.open[kept - 1].first_launch == stack) --kept;
    thread.open.resize(kept);
    for (const StackId entry : std::span(path_).subspan(kept)) {
      thread.open.push_back({entry, stack});
      ModuleRow& row = sums_[model_.Read(entry).module];
      row.calls += counts;
      row.calls_are_estimated = true;
    }
  }

 private:
  struct OpenCall {
    StackId entry = 0, first_launch = 0;
  };
  struct ThreadState {
    std::vector<OpenCall> open;
    StackId last_launch = 0;
  };

  const Model& model_;
  std::vector<ModuleRow>& sums_;
  std::vector<StackId> entries_;  // by stack: that stack, cut off after its module's frame
  std::vector<ThreadState> threads_;
  std::vector<StackId> path_;
};

// A graph that was seen being captured calls its modules at each replay, and not while it is built.
void EstimateCalls(const Model& model, const Scope& scope, std::vector<ModuleRow>& sums) {
  const Capture& capture = model.capture;
  IdsMap<bool> made_node;
  IdsMap<std::vector<uint32_t>> replayed;  // by call
  for (const CapturedNode& node : capture.captured_nodes)
    made_node[{node.process, node.correlation}] = true;
  if (made_node.size()) {
    for (GraphReplay& replay : FindGraphReplays(capture))
      replayed[{replay.call}] = std::move(replay.kernels);
  }
  CallEstimator estimator(model, sums);
  for (uint32_t i = 0; i < capture.calls.size(); ++i) {
    const Call& call = capture.calls[i];
    const uint32_t process = model.ProcessOf(call.thread);
    if (!QueuesWork(call.kind) || made_node.find({process, call.correlation}) != made_node.end())
      continue;
    const auto add = [&](const Origin& origin) {
      if (origin.stack && !origin.IsBackwardOrRecomputed())
        estimator.AddLaunch(call.thread, origin.stack, scope.HoldsOnHost(process, call.start));
    };
    const auto graph = replayed.find({i});
    if (graph == replayed.end() || graph->second.empty() ||
        !model.NodeOf(capture.kernels[graph->second[0]])) {
      add(model.OriginOf(i));
      continue;
    }
    for (const uint32_t row : graph->second) add(model.OriginOf(capture.kernels[row]));
  }
}

}  // namespace

void CountModules(const Model& model, const Scope& scope, std::vector<ModuleRow>& sums) {
  if (std::ranges::none_of(model.origins().all, &Origin::module)) return;
  while (sums.size() < model.places().module_count())
    sums.push_back({static_cast<ModuleId>(sums.size())});
  AddTimes(model, scope, sums);
  if (!CountCallsInRanges(model, scope, sums)) EstimateCalls(model, scope, sums);
}

std::vector<ModuleRow> ArrangeModules(const Places& places, const std::vector<ModuleRow>& sums) {
  if (sums.empty()) return {};
  std::vector<std::vector<ModuleId>> children(sums.size());
  for (const ModuleRow& row : sums) {
    if (row.gpu_time) children[places.module(row.module).parent].push_back(row.module);
  }
  std::vector<ModuleRow> rows;
  for (std::vector<ModuleId> pending{0}; !pending.empty();) {
    const ModuleId id = pending.back();
    pending.pop_back();
    if (id) rows.push_back(sums[id]);
    std::ranges::stable_sort(children[id], {},
                             [&](ModuleId child) { return -sums[child].gpu_time; });
    pending.insert(pending.end(), children[id].rbegin(), children[id].rend());
  }
  return rows;
}

}  // namespace gputap

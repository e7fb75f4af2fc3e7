#include "export/flame.h"

#include <map>

#include "base/hash.h"
#include "base/text.h"
#include "capture/labels.h"
#include "export/common.h"
#include "frameworks/range_names.h"
#include "model/memory/pools.h"

namespace gputap {
namespace {

// By StackId.
std::vector<uint32_t> AddStacks(const Capture& capture, FlameTree& tree) {
  std::vector<uint32_t> nodes(capture.stacks.size());
  for (StackId id = 1; id < capture.stacks.size(); ++id) {
    const Frame& frame = capture.frames[capture.stacks[id].frame];
    const uint32_t place =
        tree.PlaceOf(capture.strings[frame.function], capture.strings[frame.file], frame.line);
    nodes[id] = tree.Child(nodes[capture.stacks[id].parent], place);
  }
  return nodes;
}

class FlameBuilder {
 public:
  explicit FlameBuilder(const Model& model)
      : model_(model),
        capture_(model.capture),
        stack_nodes_(AddStacks(capture_, tree_)),
        origin_nodes_(model.origins().all.size(), kNone),
        kernel_places_(capture_.strings.size()) {}

  FlameTree Run() {
    const uint32_t unknown = tree_.Child(0, tree_.PlaceOf("[no launch call]"));
    // A part also holds work from outside its bounds that ran within them.
    const Scope scope(model_, {}, 0);
    ForEachWork(capture_, [&](const auto& work) {
      if (!scope.Holds(work)) return;
      const uint32_t parent =
          work.call == kNone ? unknown : NodeOfOrigin(model_.OriginIndexOf(work));
      FlameTree::Node& leaf = tree_.nodes[tree_.Child(parent, PlaceOf(work), model_.KindOf(work))];
      leaf.self += work.end - work.start;
      ++leaf.count;
    });
    return std::move(tree_);
  }

 private:
  uint32_t PlaceOf(const Copy& copy) {
    uint32_t& place = copy_places_[{copy.kind, copy.source, copy.destination}];
    return place ? place : place = tree_.PlaceOf(NameOfCopy(copy));
  }
  uint32_t PlaceOf(const Kernel& kernel) {
    const StringId name = capture_.configs[kernel.config].name;
    uint32_t& place = kernel_places_[name];
    return place ? place : place = tree_.PlaceOf(KernelLabel(capture_.strings[name]));
  }

  uint32_t NodeOf(const Origin& origin) {
    const std::vector<RangePath>& paths = model_.origins().paths;
    const RangePath& innermost = paths[origin.path];
    std::vector<PathId> shown;
    for (PathId id = origin.path; id; id = paths[id].parent) {
      if (!origin.stack || id == innermost.backward_node || id == innermost.operation)
        shown.push_back(id);
    }
    uint32_t node = stack_nodes_[origin.stack];
    for (; !shown.empty(); shown.pop_back()) {
      const std::string_view name = model_.places().names[paths[shown.back()].name];
      node = tree_.Child(node, tree_.PlaceOf(IsProfilerStep(name) ? "ProfilerStep" : name));
    }
    return node;
  }

  uint32_t NodeOfOrigin(uint32_t index) {
    uint32_t& node = origin_nodes_[index];
    if (node == kNone) node = NodeOf(model_.origins().all[index]);
    return node;
  }

  const Model& model_;
  const Capture& capture_;
  FlameTree tree_;
  std::vector<uint32_t> stack_nodes_, origin_nodes_, kernel_places_;
  std::map<std::tuple<CopyKind, MemoryKind, MemoryKind>, uint32_t> copy_places_;
};

}  // namespace

uint32_t FlameTree::PlaceOf(std::string_view function, std::string_view file, uint32_t line) {
  const Place place{names.Intern(function), names.Intern(file), line};
  const uint32_t id = place_ids_.Intern(BytesOf(place));
  if (id == places.size()) places.push_back(place);
  return id;
}

uint32_t FlameTree::Child(uint32_t parent, uint32_t place, WorkKind kind) {
  const auto [entry, added] =
      children_.try_emplace(Ids{parent, place, static_cast<uint32_t>(kind)}, nodes.size());
  if (added) nodes.push_back({.parent = parent, .place = place, .kind = kind});
  return entry->second;
}

std::string FlameTree::Label(uint32_t id) const {
  const Place& place = places[id];
  if (!place.file) return names[place.function];
  return fmt::format("{} ({}{})", names[place.function], BaseName(names[place.file]),
                     place.line ? fmt::format(":{}", place.line) : "");
}

FlameTree GpuTimeByStack(const Model& model) { return FlameBuilder(model).Run(); }

Result<FlameTree> PeakMemoryByStack(const Model& model) {
  FlameTree tree;
  const std::vector<uint32_t> stack_nodes = AddStacks(model.capture, tree);
  bool has_peak = false;
  const auto add = [&](uint32_t parent, MemoryRole role, int64_t bytes) {
    const uint32_t place = tree.PlaceOf(fmt::format("[{}]", NameOf(role)));
    FlameTree::Node& leaf = tree.nodes[tree.Child(parent, place)];
    leaf.self += bytes;
    ++leaf.count;
    has_peak = true;
  };
  const Scope scope(model, {}, 0);
  for (const MemoryPool& pool : ReplayMemory(model)) {
    if (!pool.stands_for_gpu) continue;
    const PoolPeak peak = FindPeak(model, scope, pool);
    for (const MemoryBlock* block : peak.blocks) {
      uint32_t node = stack_nodes[block->stack];
      if (block->operation)
        node = tree.Child(node, tree.PlaceOf(model.places().names[block->operation]));
      add(node, block->role, block->bytes);
    }
    if (peak.unknown_bytes > 0) add(0, MemoryRole::kUnknown, peak.unknown_bytes);
  }
  if (!has_peak) return NoAllocations();
  return tree;
}

}  // namespace gputap

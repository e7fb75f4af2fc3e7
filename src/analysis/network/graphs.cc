#include "analysis/network/graphs.h"

#include "analysis/network/repeats.h"
#include "base/hash.h"
#include "frameworks/kernel_names.h"
#include "model/graphs.h"

namespace gputap {
namespace {

// Layers and lines are looked for only in this many of the largest graphs.
constexpr size_t kMostExamined = 100;
// Set in the likeness of a kernel that Inductor has fused.
constexpr uint64_t kFusedBit = 1;

uint64_t WithGrid(uint64_t name, const LaunchConfig& config) {
  return Mix(Mix(Mix(Mix(0, name), config.grid_x), config.grid_y), config.grid_z);
}

// A sum, so that the order of branches does not count.
uint64_t SignatureOf(const Model& model, const GraphReplay& replay) {
  uint64_t sum = replay.copies.size();
  for (const uint32_t row : replay.kernels) {
    const LaunchConfig& config = model.capture.configs[model.capture.kernels[row].config];
    sum += WithGrid(model.Name(config.name), config);
  }
  return sum;
}

// Inductor names a kernel after all that it fused, and numbers it, so names differ between layers.
uint64_t LikenessOf(const Capture& capture, const LaunchConfig& config) {
  const std::string& name = capture.strings[config.name];
  if (IsFusedByInductor(name)) return WithGrid(0, config) | kFusedBit;
  return WithGrid(HashBytes(StableKernelName(name)), config) & ~kFusedBit;
}

// For each replay, the fullest one of its graph: a capture's edges may cut a replay short.
std::vector<const GraphReplay*> FindWholeReplays(const Model& model,
                                                 const std::vector<GraphReplay>& replays) {
  const auto key = [&](const GraphReplay& replay) {
    return Ids{model.ProcessOf(model.capture.calls[replay.call].thread), replay.graph,
               replay.graph ? 0 : replay.call};
  };
  const auto size = [](const GraphReplay& r) { return r.kernels.size() + r.copies.size(); };
  IdsMap<const GraphReplay*> fullest;
  for (const GraphReplay& replay : replays) {
    const GraphReplay*& known = fullest[key(replay)];
    if (!known || size(replay) > size(*known)) known = &replay;
  }
  std::vector<const GraphReplay*> whole;
  whole.reserve(replays.size());
  for (const GraphReplay& replay : replays) whole.push_back(fullest[key(replay)]);
  return whole;
}

Nanos IdleTimeAmong(std::vector<Interval>& runs) {
  std::ranges::sort(runs, {}, &Interval::start);
  Nanos idle = 0, busy_until = runs.front().start;
  for (const Interval& run : runs) {
    idle += std::max<Nanos>(0, run.start - busy_until);
    busy_until = std::max(busy_until, run.end);
  }
  return idle;
}

// Where each exact repeat begins, and where the last ends.
struct Layers {
  size_t count = 0;
  std::vector<size_t> starts;
};

Layers FindLayers(const std::vector<GraphNode>& nodes, bool with_fused) {
  std::vector<uint64_t> sequence;
  std::vector<size_t> positions;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!with_fused && nodes[i].likeness & kFusedBit) continue;
    sequence.push_back(nodes[i].likeness);
    positions.push_back(i);
  }
  positions.push_back(nodes.size());
  const std::optional<Repeats> repeats = FindRepeats(sequence);
  if (!repeats) return {};
  Layers layers{repeats->count};
  for (size_t i = 0; i <= repeats->exact; ++i)
    layers.starts.push_back(positions[repeats->start + i * repeats->length]);
  return layers;
}

// Inductor may fuse every second layer in another way. The libraries' kernels still repeat in each.
void FoldLayers(const std::vector<GraphNode>& nodes, GraphRow& row) {
  const Layers layers =
      std::max(FindLayers(nodes, true), FindLayers(nodes, false),
               [](const Layers& a, const Layers& b) { return a.count < b.count; });
  if (!layers.count) return;
  row.layers = layers.count;
  const auto layer = [&](size_t i) {
    return std::span(nodes).subspan(layers.starts[i], layers.starts[i + 1] - layers.starts[i]);
  };
  // Its names are those of a layer in the middle, which is fused with nothing around the layers.
  const std::span<const GraphNode> shown = layer((layers.starts.size() - 1) / 2);
  for (const GraphNode& node : shown)
    row.layer.push_back({node.name, node.kind, node.inferred_site, node.captured_site});
  for (size_t i = 0; i + 1 < layers.starts.size(); ++i) {
    if (!std::ranges::equal(layer(i), shown, {}, &GraphNode::likeness, &GraphNode::likeness))
      continue;
    for (size_t at = 0; const GraphNode& node : layer(i)) {
      GraphNode& sum = row.layer[at++];
      sum.count += node.count;
      sum.total += node.total;
      sum.activity.Add(node.activity);
    }
  }
}

std::vector<std::pair<SiteId, Nanos>> SumInferredLines(const std::vector<GraphNode>& nodes) {
  std::map<SiteId, Nanos> sums;
  for (const GraphNode& node : nodes) {
    if (node.inferred_site) sums[node.inferred_site] += node.total;
  }
  std::vector<std::pair<SiteId, Nanos>> lines(sums.begin(), sums.end());
  std::ranges::stable_sort(lines, {}, [](const auto& line) { return -line.second; });
  return lines;
}

}  // namespace

GraphCounter::Sum& GraphCounter::SumOf(const Model& model, const GraphReplay& whole,
                                       uint64_t signature) {
  const auto [known, added] = sums_.try_emplace(signature);
  Sum& sum = known->second;
  if (!added) return sum;
  sum.row = {model.SiteOf(whole.call), whole.kernels.size(), whole.copies.size()};
  std::unordered_map<uint32_t, uint64_t> likenesses;  // by configuration
  for (const uint32_t row : whole.kernels) {
    const Kernel& kernel = model.capture.kernels[row];
    const LaunchConfig& config = model.capture.configs[kernel.config];
    uint64_t& likeness = likenesses[kernel.config];
    if (!likeness) likeness = LikenessOf(model.capture, config);
    const SiteId captured =
        model.NodeOf(kernel) ? model.places().OnlyLines(model.SiteOf(kernel)) : 0;
    sum.nodes.push_back({model.Name(config.name), model.KindOf(kernel), 0, captured, likeness});
  }
  return sum;
}

void GraphCounter::AddReplay(const Model& model, const Scope& scope, const JoinedCounters& counters,
                             const GraphReplay& replay, Sum& sum) {
  const Capture& capture = model.capture;
  const bool has_line = model.places().site(model.SiteOf(replay.call)).line;
  std::vector<Interval> runs;
  const auto add = [&](const auto& work) {
    const Nanos time = std::max<Nanos>(0, work.end - work.start);
    runs.push_back({work.start, work.start + time});
    sum.row.gpu_time += time;
    sum.row.kinds[static_cast<size_t>(model.KindOf(work))] += time;
    if (model.NodeOf(work)) {
      sum.row.captured_time += time;
    } else if (has_line) {
      time_with_line_ += time;
    }
  };
  const auto name = [&](uint32_t row) {
    return model.Name(capture.configs[capture.kernels[row].config].name);
  };
  const bool is_in_order =
      std::ranges::equal(replay.kernels, sum.nodes, {}, name, &GraphNode::name);
  for (size_t i = 0; i < replay.kernels.size(); ++i) {
    const uint32_t row = replay.kernels[i];
    if (!scope.Holds(capture.kernels[row])) continue;
    add(capture.kernels[row]);
    if (!is_in_order) continue;
    ++sum.nodes[i].count;
    sum.nodes[i].total += runs.back().duration();
    if (!counters.by_kernel.empty()) sum.nodes[i].activity.Add(counters.by_kernel[row]);
  }
  for (const uint32_t row : replay.copies) {
    if (scope.Holds(capture.copies[row])) add(capture.copies[row]);
  }
  if (runs.empty()) return;
  sum.row.gaps += IdleTimeAmong(runs);
  sum.replays.Add(std::ranges::max(runs, {}, &Interval::end).end - runs.front().start);
}

void GraphCounter::Add(const Model& model, const Scope& scope, const JoinedCounters& counters) {
  const std::vector<GraphReplay> replays = FindGraphReplays(model.capture);
  if (replays.empty()) return;
  const std::vector<const GraphReplay*> whole = FindWholeReplays(model, replays);
  std::unordered_map<const GraphReplay*, Sum*> sums;
  std::vector<std::pair<Sum*, const GraphReplay*>> added;
  for (size_t i = 0; i < replays.size(); ++i) {
    Sum*& sum = sums[whole[i]];
    const size_t known = sums_.size();
    if (!sum) sum = &SumOf(model, *whole[i], SignatureOf(model, *whole[i]));
    if (sums_.size() > known) added.emplace_back(sum, whole[i]);
    AddReplay(model, scope, counters, replays[i], *sum);
  }
  if (added.empty()) return;
  std::ranges::stable_sort(added, {}, [](const auto& one) { return -one.first->row.gpu_time; });
  added.resize(std::min(added.size(), kMostExamined));
  const EagerRuns eager(model);
  for (const auto& [sum, replay] : added) {
    for (size_t i = 0; const SiteId site : eager.InferLines(*replay)) {
      GraphNode& node = sum->nodes[i++];
      if (!node.captured_site) node.inferred_site = site;
    }
  }
}

Graphs GraphCounter::Finish() {
  std::vector<Sum*> sums;
  for (auto& [signature, sum] : sums_) {
    if (sum.replays.size()) sums.push_back(&sum);
  }
  std::ranges::stable_sort(sums, {}, [](const Sum* sum) { return -sum->row.gpu_time; });
  Graphs graphs{.time_with_line = time_with_line_};
  for (Sum* sum : sums) {
    GraphRow& row = graphs.rows.emplace_back(std::move(sum->row));
    row.replay = sum->replays.Summarize();
    if (graphs.rows.size() <= kMostExamined) FoldLayers(sum->nodes, row);
    row.inferred_lines = SumInferredLines(sum->nodes);
    for (const auto& [site, time] : row.inferred_lines) graphs.time_with_inferred_line += time;
  }
  return graphs;
}

}  // namespace gputap

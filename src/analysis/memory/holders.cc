#include "analysis/memory/holders.h"

namespace gputap {
namespace {

ModuleId CommonParent(const Places& places, ModuleId a, ModuleId b) {
  while (a != b) {
    ModuleId& deeper = places.module(a).depth > places.module(b).depth ? a : b;
    deeper = places.module(deeper).parent;
  }
  return a;
}

std::vector<MemoryHolder> LargestFirst(const IdsMap<MemoryHolder>& sums) {
  std::vector<MemoryHolder> holders;
  for (const auto& [key, holder] : sums) holders.push_back(holder);
  std::ranges::stable_sort(holders, std::greater(), &MemoryHolder::bytes);
  return holders;
}

}  // namespace

MemoryHolder HolderOf(const MemoryBlock& block) {
  return {block.site, block.operation, block.role, block.bytes, 1, block.module};
}

void SumHolders(const Places& places, const PoolPeak& held, MemoryPeak& peak) {
  IdsMap<MemoryHolder> by_place, by_module;
  const auto add = [&](IdsMap<MemoryHolder>& sums, const Ids& key, const MemoryHolder& holder) {
    const auto [entry, added] = sums.try_emplace(key, holder);
    if (added) return;
    entry->second.bytes += holder.bytes;
    ++entry->second.blocks;
    entry->second.module = CommonParent(places, entry->second.module, holder.module);
  };
  for (const MemoryBlock* block : held.blocks) {
    add(by_place, {block->site, block->operation, static_cast<uint32_t>(block->role)},
        HolderOf(*block));
    if (block->module)
      add(by_module, {block->module},
          {.bytes = block->bytes, .blocks = 1, .module = block->module});
  }
  if (held.unknown_bytes) add(by_place, {kNone}, {.bytes = held.unknown_bytes});
  peak.holders = LargestFirst(by_place);
  peak.modules = LargestFirst(by_module);
}

std::optional<int64_t> GpuMemoryUsed(const Capture& capture, uint32_t device, Nanos time,
                                     Side side) {
  constexpr double kMostBytes = 1e15;
  const Nanos from = side == Side::kAfter ? time : time - kSecond;
  std::optional<int64_t> used;
  auto sample = std::ranges::lower_bound(capture.counters, from, {}, &CounterSample::start);
  for (; sample != capture.counters.end() && sample->start - from < kSecond; ++sample) {
    const CounterTrack& track = capture.counter_tracks[sample->track];
    if (track.device != device || capture.strings[track.name] != "memory_used" ||
        !(sample->value >= 0 && sample->value < kMostBytes))
      continue;
    used = static_cast<int64_t>(sample->value);
    if (side == Side::kAfter) break;
  }
  return used;
}

}  // namespace gputap

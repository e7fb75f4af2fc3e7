#include "model/memory/pools.h"

#include <map>

#include "model/memory/block_origins.h"

namespace gputap {
namespace {

// Totals are clamped to this, so that no sum of a file's sizes can overflow.
constexpr int64_t kMostBytes = int64_t{1} << 60;

class PoolPlayer {
 public:
  void Play(const MemoryEvent& event, uint32_t index) {
    int64_t change = std::clamp(event.bytes, -kMostBytes, kMostBytes);
    const bool is_reading = !change && event.total_allocated >= 0;
    if (const auto old = alive_.find(event.address); old != alive_.end() && !is_reading) {
      MemoryBlock& block = pool.blocks[old->second];
      // An address that is given out twice was freed unseen.
      End(block, index, change > 0 ? MemoryBlock::Fate::kLost : MemoryBlock::Fate::kFreed);
      if (!change) change = -block.bytes;
      alive_.erase(old);
    }
    if (change > 0) Allocate(event.address, change, index);
    held_ = event.total_allocated >= 0 ? event.total_allocated : held_ + change;
    held_ = std::clamp(held_, -kMostBytes, kMostBytes);
    pool.is_growth &= event.total_allocated < 0;
    pool.levels.push_back({index, held_});
  }

  // Between two recordings, any block may have been freed.
  void LoseTrack(uint32_t index) {
    for (const auto& [address, block] : alive_)
      End(pool.blocks[block], index, MemoryBlock::Fate::kLost);
    alive_ = decltype(alive_)();
    alive_bytes_ = 0;
  }

  MemoryPool pool;
  size_t recording = 0;  // of its last event

 private:
  void Allocate(uint64_t address, int64_t bytes, uint32_t index) {
    MemoryBlock& block = pool.blocks.emplace_back(MemoryBlock{.bytes = bytes, .made = index});
    alive_bytes_ += bytes;
    if (address && alive_bytes_ <= kMostBytes) {
      alive_[address] = pool.blocks.size() - 1;
    } else {
      End(block, index, MemoryBlock::Fate::kLost);
    }
  }

  void End(MemoryBlock& block, uint32_t index, MemoryBlock::Fate fate) {
    block.end = index;
    block.fate = fate;
    alive_bytes_ -= block.bytes;
  }

  std::unordered_map<uint64_t, size_t> alive_;  // by address
  int64_t alive_bytes_ = 0;
  int64_t held_ = 0;
};

}  // namespace

std::vector<MemoryPool> ReplayMemory(const Model& model) {
  const Capture& capture = model.capture;
  if (capture.memory.empty()) return {};
  const std::vector<std::vector<Nanos>> restarts = RestartsOf(capture);
  std::map<std::tuple<uint32_t, uint32_t, Allocator>, PoolPlayer> players;
  for (uint32_t i = 0; i < capture.memory.size(); ++i) {
    const MemoryEvent& event = capture.memory[i];
    const uint32_t process = model.ProcessOf(event.thread);
    PoolPlayer& player = players[{process, event.device, event.allocator}];
    const size_t recording =
        std::ranges::upper_bound(restarts[process], event.start) - restarts[process].begin();
    if (std::exchange(player.recording, recording) != recording) player.LoseTrack(i);
    player.Play(event, i);
  }
  std::vector<MemoryPool> pools;
  for (auto& [key, player] : players) {
    MemoryPool& pool = pools.emplace_back(std::move(player.pool));
    std::tie(pool.process, pool.device, pool.allocator) = key;
    pool.stands_for_gpu = pool.allocator == Allocator::kPyTorch ||
                          (pool.allocator == Allocator::kCuda &&
                           !players.contains({pool.process, pool.device, Allocator::kPyTorch}));
  }
  ExplainBlocks(model, pools);
  return pools;
}

PoolPeak BlocksAt(const MemoryPool& pool, const MemoryLevel& level) {
  PoolPeak held{level, {}, level.bytes};
  for (const MemoryBlock& block : pool.blocks) {
    if (!block.IsAliveAfter(level.event)) continue;
    held.blocks.push_back(&block);
    held.unknown_bytes -= block.bytes;
  }
  // More than the allocator's own total: frees are missing, and there is no telling whose.
  if (held.unknown_bytes < 0 && !pool.is_growth) return {level, {}, level.bytes};
  return held;
}

PoolPeak FindPeak(const Model& model, const Scope& scope, const MemoryPool& pool) {
  MemoryLevel highest;
  for (const MemoryLevel& level : pool.levels) {
    if (level.bytes > highest.bytes &&
        scope.HoldsOnHost(pool.process, model.capture.memory[level.event].start))
      highest = level;
  }
  return highest.bytes ? BlocksAt(pool, highest) : PoolPeak{};
}

}  // namespace gputap

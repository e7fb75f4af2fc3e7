#include "record/sinks/old_blocks.h"

#include <algorithm>

namespace gputap {
namespace {

// What a new block overlaps has been freed, also if that was not recorded.
void EraseOverlapping(std::map<uint64_t, MemoryEvent>& blocks, const MemoryEvent& event) {
  const auto length = static_cast<uint64_t>(std::max<int64_t>(event.bytes, 1));
  auto block = blocks.lower_bound(event.address);
  if (block != blocks.begin() && event.bytes > 0) {
    const MemoryEvent& below = std::prev(block)->second;
    if (event.address - below.address < static_cast<uint64_t>(below.bytes))
      blocks.erase(std::prev(block));
  }
  while (block != blocks.end() && block->first - event.address < length)
    block = blocks.erase(block);
}

}  // namespace

void OldBlocks::Pass(const Capture& capture, std::vector<MemoryEvent> events, Nanos until) {
  // Further blocks are of unknown origin.
  constexpr size_t kMostBlocks = 1 << 18;
  std::ranges::stable_sort(events, {}, &MemoryEvent::start);
  for (const MemoryEvent& event : events) {
    if (event.start >= until) break;
    Pool& pool = pools_[{capture.threads[event.thread].process, event.device, event.allocator}];
    pool.last = event;
    EraseOverlapping(pool.blocks, event);
    if (event.bytes > 0 && pool.blocks.size() < kMostBlocks) pool.blocks[event.address] = event;
  }
}

void OldBlocks::Forget(uint32_t process) {
  std::erase_if(pools_, [&](const auto& pool) { return std::get<0>(pool.first) == process; });
}

std::vector<MemoryEvent> OldBlocks::AllocatedAt(Nanos time) const {
  std::vector<MemoryEvent> events;
  for (const auto& [key, pool] : pools_) {
    int64_t total = pool.last.total_allocated;
    for (const auto& [address, block] : pool.blocks) total -= block.bytes;
    for (const auto& [address, block] : pool.blocks) {
      MemoryEvent& event = events.emplace_back(block);
      total += block.bytes;
      event.start = time;
      event.total_allocated = pool.last.total_allocated < 0 ? -1 : std::max<int64_t>(total, 0);
      event.total_reserved = pool.last.total_reserved;
    }
  }
  return events;
}

void OldBlocks::MarkNames(UsedRows& used) const {
  for (const auto& [key, pool] : pools_) {
    for (const auto& [address, block] : pool.blocks) used.Mark(TableId::kStacks, block.stack);
  }
}

uint64_t OldBlocks::bytes() const {
  constexpr uint64_t kBytesOfNode = sizeof(MemoryEvent) + 48;
  uint64_t count = 0;
  for (const auto& [key, pool] : pools_) count += pool.blocks.size();
  return count * kBytesOfNode;
}

}  // namespace gputap

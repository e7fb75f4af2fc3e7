#include "record/sinks/old_blocks.h"

#include <algorithm>

namespace gputap {

void OldBlocks::Pass(const Capture& capture, std::vector<MemoryEvent> events, Nanos until) {
  // Further blocks are of unknown origin.
  constexpr size_t kMostBlocks = 1 << 18;
  std::ranges::stable_sort(events, {}, &MemoryEvent::start);
  for (const MemoryEvent& event : events) {
    if (event.start >= until) break;
    Pool& pool = pools_[{capture.threads[event.thread].process, event.device, event.allocator}];
    pool.last = event;
    pool.blocks.erase(event.address);
    if (event.bytes > 0 && pool.blocks.size() < kMostBlocks) pool.blocks[event.address] = event;
  }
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

#include "record/decode/allocations.h"

namespace gputap {

void Allocations::Add(MemoryEvent event) {
  if (const auto refusal = refusals_.find(event.thread);
      refusal != refusals_.end() && event.bytes > 0 && refusal->second.stack == event.stack)
    refusals_.erase(refusal);
  if (event.allocator != Allocator::kPyTorch) {
    if (event.bytes < 0) return Unmap(event);
    if (!event.bytes) {
      if (const auto freed = sizes_.extract(event.address)) event.bytes = -freed.mapped();
    } else if (names_.HasRoom(sizes_.size())) {
      sizes_[event.address] = event.bytes;
    }
  } else {
    pytorch_threads_.insert(event.thread);
  }
  names_.capture().memory.push_back(event);
}

void Allocations::AddAlias(const MemoryEvent& mapping) {
  if (names_.HasRoom(aliases_.size()))
    aliases_[mapping.address] = std::max<int64_t>(mapping.bytes, 0);
}

// One call may unmap many mappings, and some may be older than the recording.
void Allocations::Unmap(MemoryEvent range) {
  std::vector<MemoryEvent>& events = names_.capture().memory;
  const auto length = static_cast<uint64_t>(-range.bytes);
  for (auto alias = aliases_.lower_bound(range.address);
       alias != aliases_.end() && alias->first - range.address < length;
       alias = aliases_.erase(alias))
    range.bytes = std::min<int64_t>(0, range.bytes + alias->second);
  for (auto block = sizes_.lower_bound(range.address);
       block != sizes_.end() && block->first - range.address < length;
       block = sizes_.erase(block)) {
    MemoryEvent& event = events.emplace_back(range);
    event.address = block->first;
    event.bytes = -block->second;
    range.bytes = std::min<int64_t>(0, range.bytes + block->second);
  }
  if (range.bytes) events.push_back(range);
}

void Allocations::AddFailure(const MemoryEvent& request) {
  if (request.allocator == Allocator::kPyTorch) {
    refusals_.erase(request.thread);
    names_.capture().failed_allocations.push_back(request);
  } else if (!pytorch_threads_.contains(request.thread)) {
    refusals_[request.thread] = request;
  }
}

void Allocations::Settle(Nanos now) {
  // Emptying a cache waits for the GPU's queue.
  constexpr Nanos kLongestRetry = 2 * kSecond;
  std::erase_if(refusals_, [&](const auto& entry) {
    if (entry.second.start > now - kLongestRetry) return false;
    names_.capture().failed_allocations.push_back(entry.second);
    return true;
  });
}

void Allocations::MarkNames(UsedRows& used) const {
  for (const auto& [thread, request] : refusals_) used.Mark(TableId::kStacks, request.stack);
}

}  // namespace gputap

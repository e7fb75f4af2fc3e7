#pragma once

#include <algorithm>

#include "wire/control.h"
#include "wire/records.h"

namespace gputap::wire {

// One thread's way into the ring. Appending takes no lock, allocation or system call. When no
// chunk is free the record is dropped and counted.
class RingWriter {
 public:
  RingWriter() = default;
  RingWriter(Shared* shared, uint32_t writer, uint32_t tid)
      : shared_(shared), writer_(writer), tid_(tid) {}

  template <class Record>
  bool Append(const Record& record, std::string_view tail = {}) {
    const auto tail_size = static_cast<uint32_t>(std::min<size_t>(tail.size(), kMaxTail));
    const RecordHeader header{Record::kType, static_cast<uint32_t>(sizeof record) + tail_size};
    const uint32_t size = (sizeof header + header.size + 7) & ~7u;
    if (size > kChunkSize - used_) [[unlikely]] {
      if (!NextChunk()) return false;
    }
    char* place = chunk_ + used_;
    memcpy(place, &header, sizeof header);
    memcpy(place + sizeof header, &record, sizeof record);
    if (tail_size) memcpy(place + sizeof header + sizeof record, tail.data(), tail_size);
    // The reader's core had these lines last.
    __builtin_prefetch(place + 256, 1);
    __builtin_prefetch(place + 320, 1);
    used_ += size;
    header_->used.store(used_, std::memory_order_release);
    return true;
  }

  // Hands the current chunk to the reader.
  void Retire();

 private:
  bool NextChunk();

  Shared* shared_ = nullptr;
  ChunkHeader* header_ = nullptr;
  char* chunk_ = nullptr;
  uint32_t used_ = kChunkSize;
  uint32_t writer_ = 0;
  uint32_t tid_ = 0;
  uint32_t sequence_ = 0;
  uint32_t search_from_ = 0;
};

}  // namespace gputap::wire

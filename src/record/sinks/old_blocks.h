// The memory that was allocated before the flight recorder's window, and is still held. A leak that
// has grown for hours so keeps its line.
#pragma once

#include <map>

#include "capture/used_rows.h"

namespace gputap {

class OldBlocks {
 public:
  // Takes in those of the events that came before `until`.
  void Pass(const Capture& capture, std::vector<MemoryEvent> events, Nanos until = kForever);
  // When it has ended, or some of its frees may be missing.
  void Forget(uint32_t process);
  // As allocations that were all made at `time`, whose totals lead up to the allocator's last.
  std::vector<MemoryEvent> AllocatedAt(Nanos time) const;

  void MarkNames(UsedRows& used) const;
  uint64_t bytes() const;

 private:
  struct Pool {
    std::map<uint64_t, MemoryEvent> blocks;  // by address
    MemoryEvent last;
  };
  std::map<std::tuple<uint32_t, uint32_t, Allocator>, Pool> pools_;  // by process and device
};

}  // namespace gputap

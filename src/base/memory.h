#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace gputap {

// Reserves room that will be filled. Huge pages spare a large table most of its page faults.
template <class Row>
void ReserveLarge(std::vector<Row>& rows, size_t count) {
  constexpr uintptr_t kHugePage = 2 << 20;
  rows.reserve(count);
  const auto start = reinterpret_cast<uintptr_t>(rows.data());
  const uintptr_t first = (start + kHugePage - 1) & -kHugePage;
  const uintptr_t last = (start + count * sizeof(Row)) & -kHugePage;
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

struct Unmap {
  template <class T>
  void operator()(T* object) const {
    munmap(object, sizeof(T));
  }
};
template <class T>
using Mapped = std::unique_ptr<T, Unmap>;

// A plain struct of all zeros, outside the heap. Only the pages that get used take memory. Null
// when there is no room.
template <class T>
Mapped<T> MapZeros() {
  static_assert(std::is_trivially_copyable_v<T>);
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return Mapped<T>(memory == MAP_FAILED ? nullptr : static_cast<T*>(memory));
}

}  // namespace gputap

#include <cstddef>
#include <cstdint>

namespace c10 {
struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device);
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device);
}  // namespace c10

namespace {
constexpr size_t kReserved = size_t{1} << 30;
size_t total = 0;
}  // namespace

// Negative for a free, which is of the latest block. False when the request does not fit.
extern "C" bool torch_allocate(int64_t bytes) {
  if (total + bytes > kReserved) {
    c10::reportOutOfMemoryToProfiler(bytes, total, kReserved, {1, 0});
    return false;
  }
  auto* address = reinterpret_cast<void*>(kReserved + total + (bytes < 0 ? bytes : 0));
  c10::reportMemoryUsageToProfiler(address, bytes, total += bytes, kReserved, {1, 0});
  return true;
}

#include "agent/torch_allocator.h"

#include <dlfcn.h>

#include "agent/python_stack.h"
#include "agent/thread_probes.h"
#include "base/text.h"

namespace gputap::agent {
namespace {

constexpr char kReportBlock[] = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr char kReportFailure[] = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

// c10::Device is a type and an index, of one byte each.
void (*report_block)(void*, int64_t, size_t, size_t, uint16_t) = nullptr;
void (*report_failure)(int64_t, size_t, size_t, uint16_t) = nullptr;

wire::MemoryRecord RecordOf(Context& context, int64_t bytes, size_t allocated, size_t reserved,
                            uint16_t device) {
  return {.time = context.Now(),
          .bytes = bytes,
          .total_allocated = static_cast<int64_t>(allocated),
          .total_reserved = static_cast<int64_t>(reserved),
          .device = static_cast<int8_t>(device >> 8),
          .pool = wire::Pool::kPyTorch};
}

void OnBlock(void* address, int64_t bytes, size_t allocated, size_t reserved, uint16_t device) {
  Hook([&](Context& context) {
    wire::MemoryRecord record = RecordOf(context, bytes, allocated, reserved, device);
    record.address = reinterpret_cast<uint64_t>(address);
    if (context.probes && !(context.probes->OnMemory(record) && IsOn(wire::kMemory))) return;
    if (bytes > 0) record.stack = PythonStack(context);
    context.ring.Append(record);
  });
  report_block(address, bytes, allocated, reserved, device);
}

void OnFailure(int64_t bytes, size_t allocated, size_t reserved, uint16_t device) {
  Hook([&](Context& context) {
    wire::MemoryRecord record = RecordOf(context, bytes, allocated, reserved, device);
    record.stack = PythonStack(context);
    record.outcome = wire::MemoryOutcome::kNoRoom;
    context.ring.Append(record);
  });
  report_failure(bytes, allocated, reserved, device);
}

// Failures cost nothing to hear of, so they need no source of their own.
void* ReplacementOf(const char* name) {
  if (report_block && Wants(wire::kMemory) && strcmp(name, kReportBlock) == 0)
    return reinterpret_cast<void*>(OnBlock);
  if (report_failure && strcmp(name, kReportFailure) == 0)
    return reinterpret_cast<void*>(OnFailure);
  return nullptr;
}

}  // namespace

void HookTorchAllocator(const unwind::Module& module, Patches& patches) {
  if (BaseName(module.path) != "libc10_cuda.so") return;
  if (!report_block) {
    void* library = dlopen(module.path.c_str(), RTLD_NOLOAD | RTLD_LAZY);
    report_block = reinterpret_cast<decltype(report_block)>(dlsym(library, kReportBlock));
    report_failure = reinterpret_cast<decltype(report_failure)>(dlsym(library, kReportFailure));
  }
  if (!report_block && Wants(wire::kMemory))
    Warn(NoticeKind::kSourceMissing,
         "no events from PyTorch's caching allocator: its ABI is not known");
  patches.Redirect(module, ReplacementOf);
}

}  // namespace gputap::agent

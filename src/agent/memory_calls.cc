#include "agent/memory_calls.h"

#include "agent/python_stack.h"
#include "agent/queues.h"
#include "agent/thread_probes.h"

namespace gputap::agent {
namespace {

struct AllocateParameters {
  const uint64_t* address;
  uint64_t bytes;
};
struct AllocatePitchedParameters {
  const uint64_t* address;
  const uint64_t* pitch;
  uint64_t width, height;
};
struct MapParameters {
  uint64_t address, bytes;
};

// False when the call changed nothing that has an address.
bool ReadChange(Context& context, Role role, const CUpti_CallbackData& call,
                wire::MemoryRecord& record) {
  if (role == Role::kFree || role == Role::kFreePinned) {
    record.address = ParametersOf<uint64_t>(call);
  } else if (role == Role::kCreateUnmapped) {
    context.unmapped_bytes += ParametersOf<AllocateParameters>(call).bytes;
  } else if (role == Role::kMap || role == Role::kUnmap) {
    const auto& [address, bytes] = ParametersOf<MapParameters>(call);
    record.address = address;
    record.bytes = role == Role::kMap ? static_cast<int64_t>(bytes) : -static_cast<int64_t>(bytes);
    if (role == Role::kMap && bytes > context.unmapped_bytes) {
      record.outcome = wire::MemoryOutcome::kMappedAgain;
    } else if (role == Role::kMap) {
      context.unmapped_bytes -= bytes;
    }
  } else if (role == Role::kAllocatePitched) {
    const auto& pitched = ParametersOf<AllocatePitchedParameters>(call);
    record.address = *pitched.address;
    record.bytes = static_cast<int64_t>(*pitched.pitch * pitched.height);
  } else {
    record.address = *ParametersOf<AllocateParameters>(call).address;
    record.bytes = static_cast<int64_t>(ParametersOf<AllocateParameters>(call).bytes);
  }
  return record.address;
}

}  // namespace

void OnMemoryCall(Context& context, Role role, const CUpti_CallbackData& call,
                  const wire::CallRecord& from) {
  const bool pinned = role == Role::kAllocatePinned || role == Role::kFreePinned;
  wire::MemoryRecord record{.time = from.end,
                            .total_allocated = -1,
                            .total_reserved = -1,
                            .stack = from.stack ? from.stack : from.native_stack,
                            .device = pinned ? -1 : Queues::Get().DeviceOf(call.context),
                            .pool = pinned ? wire::Pool::kPinnedHost : wire::Pool::kCuda};
  const CUresult result = *static_cast<const CUresult*>(call.functionReturnValue);
  if (result == CUDA_ERROR_OUT_OF_MEMORY &&
      (role == Role::kAllocate || role == Role::kCreateUnmapped)) {
    record.bytes = static_cast<int64_t>(ParametersOf<AllocateParameters>(call).bytes);
    record.outcome = wire::MemoryOutcome::kNoRoom;
    if (!IsOn(wire::kMemory)) return;
    context.was_refused_memory = true;
  } else {
    if (result != CUDA_SUCCESS || !ReadChange(context, role, call, record)) return;
    // Without its second try, a refusal would look final.
    const bool is_retry = record.bytes > 0 && std::exchange(context.was_refused_memory, false);
    if (context.probes && !(context.probes->OnMemory(record) && IsOn(wire::kMemory)) && !is_retry)
      return;
  }
  if (!record.stack) record.stack = PythonStack(context);
  context.ring.Append(record);
}

}  // namespace gputap::agent

#include "agent/waits.h"

#include "agent/queues.h"

namespace gputap::agent {
namespace {

struct RecordEventParameters {
  CUevent event;
  CUstream stream;
};
struct WaitEventParameters {
  CUstream stream;
  CUevent event;
};

// Where each event was last recorded. Any thread may wait for any other's event, and none may take
// a lock. An entry that was overwritten, or is half written, fails its check and reads as unknown.
class RecordedEvents {
 public:
  void Note(CUevent event, uint32_t stream, uint32_t correlation) {
    const uint64_t key = KeyOf(event), value = uint64_t{stream} << 32 | correlation;
    Entry& entry = entries_[key % std::size(entries_)];
    entry.value.store(value, std::memory_order_relaxed);
    entry.check.store(key ^ value, std::memory_order_relaxed);
  }

  void FillIn(CUevent event, wire::WaitRecord& wait) const {
    const uint64_t key = KeyOf(event);
    const Entry& entry = entries_[key % std::size(entries_)];
    const uint64_t value = entry.value.load(std::memory_order_relaxed);
    if (entry.check.load(std::memory_order_relaxed) != (key ^ value)) return;
    // Another thread has recorded it again during the wait.
    if (static_cast<int32_t>(static_cast<uint32_t>(value) - wait.correlation) > 0) return;
    wait.event_stream = static_cast<uint32_t>(value >> 32);
    wait.event_correlation = static_cast<uint32_t>(value);
  }

 private:
  struct Entry {
    std::atomic<uint64_t> value, check;
  };
  // What an earlier recording noted may be out of date.
  static uint64_t KeyOf(CUevent event) {
    return Mix(Mix(0, switches.recording.load(std::memory_order_relaxed)),
               reinterpret_cast<uint64_t>(event));
  }

  Entry entries_[1 << 14];
};

RecordedEvents events;
const nvidia::Cupti* api = nullptr;

// As CUPTI's records of kernels number it.
uint32_t IdOf(CUstream stream, const Known& known, const CUpti_CallbackData& call) {
  uint32_t id = 0;
  const bool found =
      api->cuptiGetStreamIdEx &&
      api->cuptiGetStreamIdEx(call.context, stream, known.per_thread_stream, &id) == CUPTI_SUCCESS;
  return found ? id : wire::WaitRecord::kNoStream;
}

}  // namespace

void PrepareWaits(const nvidia::Cupti& cupti) { api = &cupti; }

void OnWaitCall(Context& context, const Known& known, const CUpti_CallbackData& call, Nanos start) {
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
  // A call that is captured into a graph does nothing yet, and we cannot tell which ones are.
  const bool may_be_captured = Queues::Get().IsCapturing();
  if (known.wait == WaitRole::kRecordsEvent) {
    const auto& [event, stream] = ParametersOf<RecordEventParameters>(call);
    return events.Note(event,
                       may_be_captured ? wire::WaitRecord::kNoStream : IdOf(stream, known, call),
                       call.correlationId);
  }
  if (may_be_captured) return;
  wire::WaitRecord wait{.time = start, .correlation = call.correlationId};
  if (known.wait == WaitRole::kStreamWaitsForEvent) {
    const auto& [stream, event] = ParametersOf<WaitEventParameters>(call);
    wait.stream = IdOf(stream, known, call);
    events.FillIn(event, wait);
  } else if (known.wait == WaitRole::kThreadWaitsForEvent) {
    events.FillIn(ParametersOf<CUevent>(call), wait);
  } else {
    wait.stream = IdOf(ParametersOf<CUstream>(call), known, call);
  }
  context.ring.Append(wait);
}

}  // namespace gputap::agent

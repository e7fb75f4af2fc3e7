// The agent's own time for one kernel launch, on a thread with 30 Python frames: both callbacks,
// with their clock readings, the walk of the frames, and the record.
#include <benchmark/benchmark.h>

#include <vector>

#include "agent/calls.h"
#include "agent/python_stack.h"
#include "wire/ring_reader.h"

namespace gputap::agent {
namespace {

// CPython 3.12's structures, each on cache lines of its own.
class Frames {
 public:
  explicit Frames(size_t count) : memory_((2 * count + 2) * kObject) {
    layout.code_type = 1;
    Set(0, layout.thread_frame, At(1));
    Set(1, layout.cframe_frame, count ? At(2) : 0);
    for (size_t i = 2; i < 2 * count + 2; i += 2) {
      Set(i, layout.frame_code, At(i + 1));
      Set(i, layout.frame_position, At(i + 1) + layout.code_bytecode);
      Set(i, layout.frame_previous, i == 2 * count ? 0 : At(i + 2));
      Set(i + 1, layout.object_type, layout.code_type);
      Set(i + 1, layout.code_name, At(0));
    }
  }
  uint64_t At(size_t object) const {
    return reinterpret_cast<uint64_t>(&memory_[object * kObject]);
  }

  python::Layout layout = *python::LayoutOf(3, 12, nullptr);

 private:
  static constexpr size_t kObject = 40;
  void Set(size_t object, uint32_t offset, uint64_t value) {
    memory_[object * kObject + offset / 8] = value;
  }
  std::vector<uint64_t> memory_;
};

void Launch(benchmark::State& state) {
  static auto* shared = new wire::Shared();
  static wire::RingReader reader(*shared);
  SwitchHooksOn(*shared, wire::kCalls | wire::kPython, 0);
  nvidia::Cupti cupti;
  cupti.cuptiEnableCallback = [](auto...) { return CUPTI_SUCCESS; };
  cupti.cuptiGetCallbackName = [](CUpti_CallbackDomain, uint32_t id, const char** name) {
    *name = id == 1 ? "cuLaunchKernel" : nullptr;
    return CUPTI_SUCCESS;
  };
  if (!EnableCallHooks(cupti, nullptr).ok()) abort();
  const Frames frames(state.range(0));
  static uint64_t thread_state;
  thread_state = frames.At(0);
  interpreter = new Interpreter{frames.layout, [] { return reinterpret_cast<void*>(thread_state); },
                                nullptr, [] { return 0; }};
  const uint64_t parameters[8] = {1};
  CUpti_CallbackData call{.functionParams = parameters, .symbolName = "kernel"};
  for (auto _ : state) {
    call.callbackSite = CUPTI_API_ENTER;
    OnCudaCall(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, 1, &call);

    call.callbackSite = CUPTI_API_EXIT;
    OnCudaCall(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, 1, &call);
    if (++call.correlationId % 8192) continue;
    state.PauseTiming();
    reader.Drain([](const wire::RawRecord&) {});
    state.ResumeTiming();
  }
  state.counters["dropped"] = static_cast<double>(shared->control.progress.dropped);
}
BENCHMARK(Launch)->Arg(0)->Arg(30);

}  // namespace
}  // namespace gputap::agent

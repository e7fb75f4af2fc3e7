// The symbols and the config of PyTorch's RecordFunction. With STANDIN_TORCH_ABI set, another
// config.
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "standin.h"
#include "torch_collectives.h"

namespace at {

enum class RecordScope : uint8_t {};
struct ObserverContext {
  virtual ~ObserverContext() = default;
};
struct RecordFunction;
struct RecordFunctionCallback {
  std::unique_ptr<ObserverContext> (*start)(const RecordFunction&);
  void (*end)(const RecordFunction&, ObserverContext*);
  double sampling;
  bool scopes[13];
};

struct RecordFunction {
  explicit RecordFunction(RecordScope scope);
  ~RecordFunction();
  const char* name() const;
  static uint64_t currentThreadId();

  decltype(RecordFunctionCallback::start) starts[4] = {};
  decltype(RecordFunctionCallback::end) ends[4] = {};
  const char* text = nullptr;
  int64_t sequence = -1;
  uint64_t inputs[4] = {}, forward_thread = 0, handle = 0, async = 0;
  int64_t debug_handle = standin::Setting("STANDIN_TORCH_ABI", -1);
};

namespace {
std::mutex mutex;
auto& callbacks = *new std::vector<RecordFunctionCallback>;
thread_local uint64_t nodes_made = 0;
}  // namespace

uint64_t addGlobalCallback(RecordFunctionCallback callback) {
  const std::lock_guard lock(mutex);
  callbacks.push_back(callback);
  return callbacks.size();
}
uint64_t addThreadLocalCallback(RecordFunctionCallback callback) {
  return addGlobalCallback(callback);
}
void removeCallback(uint64_t handle) {
  const std::lock_guard lock(mutex);
  callbacks[handle - 1] = {};
}
void getStepCallbacksUnlessEmpty(RecordScope) {}

RecordFunction::RecordFunction(RecordScope scope) {
  const std::lock_guard lock(mutex);
  size_t count = 0;
  for (const RecordFunctionCallback& callback : callbacks) {
    if (!callback.scopes[static_cast<int>(scope)]) continue;
    starts[count] = callback.start;
    ends[count++] = callback.end;
  }
}
RecordFunction::~RecordFunction() {
  for (const auto end : ends) {
    if (text && end) end(*this, nullptr);
  }
}
const char* RecordFunction::name() const { return text; }
uint64_t RecordFunction::currentThreadId() {
  static std::atomic<uint64_t> threads{0};
  thread_local uint64_t id = ++threads;
  return id;
}

namespace sequence_number {
uint64_t peek() { return nodes_made; }
}  // namespace sequence_number

}  // namespace at

namespace c10 {
struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void*, int64_t, size_t, size_t, Device) {}
void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device) {}
}  // namespace c10

// NOLINTBEGIN(performance-unnecessary-value-param): the signature is PyTorch's.
torch::ParamCommsDebugInfo::ParamCommsDebugInfo(std::tuple<std::string, std::string>, int,
                                                std::string&&, int64_t, int64_t, c10::ScalarType,
                                                std::vector<int64_t>, std::vector<int64_t>, int,
                                                int, int) {}
// NOLINTEND(performance-unnecessary-value-param)

extern "C" {
uint64_t torch_make_node() { return at::nodes_made++; }
uint64_t torch_thread() { return at::RecordFunction::currentThreadId(); }
void torch_end(at::RecordFunction* function) { delete function; }

at::RecordFunction* torch_begin(int scope, const char* name, int64_t sequence,
                                uint64_t forward_thread) {
  auto* function = new at::RecordFunction(static_cast<at::RecordScope>(scope));
  function->text = name;
  function->sequence = sequence;
  function->forward_thread = forward_thread;
  for (const auto start : function->starts) {
    if (start) start(*function);
  }
  return function;
}

// Like autograd, on a thread that has no Python frames.
void torch_backward(int node, int length) {
  std::thread([=, forward_thread = torch_thread()] {
    at::RecordFunction* function = torch_begin(1, "MmBackward0", node, forward_thread);
    job_launch("backward", length, 1);
    torch_end(function);
    job_sync();
  }).join();
}
}

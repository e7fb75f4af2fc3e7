#include "agent/torch.h"

#include <dlfcn.h>

#include "agent/python_stack.h"
#include "agent/thread_probes.h"
#include "base/text.h"
#include "frameworks/collective_names.h"
#include "frameworks/operator_costs.h"

namespace gputap::agent {
namespace {

using wire::RangeType;

// These mirror ATen/record_function.h of PyTorch 2.
enum Scope : uint8_t { kFunction = 0, kBackwardFunction = 1, kUserScope = 7, kScopeCount = 10 };
struct Observer {
  virtual ~Observer() = default;
};
struct Callback {
  std::unique_ptr<Observer> (*start)(const void* function);
  void (*end)(const void* function, Observer*);
  double sampling = 1;
  bool scopes[kScopeCount] = {};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;
};

struct Torch {
  uint64_t (*add_callback)(Callback);
  uint64_t (*add_thread_callback)(Callback);
  void (*remove_callback)(uint64_t);
  void (*construct)(void* function, Scope);
  void (*destroy)(void* function);
  const char* (*name)(const void* function);
  uint64_t (*thread_number)();
  uint64_t (*next_sequence)();
  size_t sequence_word = 0;  // indexes into a RecordFunction
  size_t forward_thread_word = 0;
  std::optional<TorchValueReader> values;  // nothing where shapes cannot be read
};

std::atomic<const Torch*> torch{nullptr};
std::atomic<bool> job_trains{false};
auto& callback_handles = *new std::vector<uint64_t>;
uint64_t shapes_handle = 0;
bool sites_are_hooked = false;
// Of the callback that waits for a thread's next operator. It outlives the recording's Context.
constinit thread_local uint64_t next_operator_handle = 0;

template <RangeType kType>
[[gnu::hot]] std::unique_ptr<Observer> OnStart(const void* function) {
  Hook([&](Context& context) {
    const Torch& api = *torch.load(std::memory_order_acquire);
    const auto* words = static_cast<const uint64_t*>(function);
    const char* text = api.name(function);
    const std::string_view name = text ? text : "";
    const auto id = reinterpret_cast<uint64_t>(function);
    const Nanos probed_at = context.probes ? context.Now() : 0;
    if (context.probes && !context.probes->OnRangeBegin(kType, id, name, probed_at)) return;
    wire::RangeBeginRecord record{.id = id,
                                  .name = context.Text(name),
                                  .sequence = static_cast<uint32_t>(words[api.sequence_word] + 1),
                                  .type = kType};
    if (kType == RangeType::kBackward) {
      record.forward_thread = words[api.forward_thread_word];
      if (!job_trains.load(std::memory_order_relaxed)) job_trains = true;
    }
    if (kType == RangeType::kAnnotation) record.stack = PythonStack(context);
    record.time = probed_at ? probed_at : context.Now();
    context.ring.Append(record);
  });
  return nullptr;
}

[[gnu::hot]] void OnEnd(const void* function, Observer*) {
  Hook([&](Context& context) { EndRange(context, reinterpret_cast<uint64_t>(function), false); });
}

// They are a pointer and a count, which follow the sequence number.
std::span<const TorchValue> InputsOf(const Torch& api, const void* function) {
  const uint64_t* inputs = static_cast<const uint64_t*>(function) + api.sequence_word + 1;
  return {reinterpret_cast<const TorchValue*>(inputs[0]), inputs[1]};
}

std::unique_ptr<Observer> OnOperationStart(const void* function) {
  Hook([&](Context& context) {
    const Torch& api = *torch.load(std::memory_order_acquire);
    const char* name = api.name(function);
    context.operations.Begin(function, name ? name : "", *api.values, InputsOf(api, function));
  });
  return nullptr;
}

void OnOperationEnd(const void* function, Observer*) {
  Hook([&](Context& context) { context.operations.End(function); });
}

// An operator has its own copy of its callbacks, so this one may remove itself and still be ended.
std::unique_ptr<Observer> OnCollectiveStart(const void* function) {
  const Torch& api = *torch.load(std::memory_order_acquire);
  if (next_operator_handle) api.remove_callback(std::exchange(next_operator_handle, 0));
  Hook([&](Context& context) {
    const Key details = std::exchange(context.details_of_next_operator, 0);
    const char* name = api.name(function);
    if (!details || !name || name != kCollectiveOperator) return;
    const std::optional<int64_t> sequence =
        api.values ? SequenceOfCollective(InputsOf(api, function)) : std::nullopt;
    // Its id is not the function's, which may be recorded as an operator too.
    context.ring.Append(
        wire::RangeBeginRecord{.time = context.Now(),
                               .id = reinterpret_cast<uint64_t>(function) + 1,
                               .name = context.Text(name),
                               .details = details,
                               .sequence = static_cast<uint32_t>(sequence.value_or(-1) + 1),
                               .type = RangeType::kAnnotation});
  });
  return nullptr;
}

void OnCollectiveEnd(const void* function, Observer*) {
  Hook([&](Context& context) {
    context.ring.Append(
        wire::RangeEndRecord{context.Now(), reinterpret_cast<uint64_t>(function) + 1});
  });
}

std::unique_ptr<Observer> OnSiteStart(const void* function) {
  Hook([&](Context& context) {
    context.open_operators[context.operator_depth++ % Context::kDeepestOperator] = {function,
                                                                                    context.Now()};
  });
  return nullptr;
}

// At its end an operator has made its autograd node, as it has when it launches.
void OnSiteEnd(const void* function, Observer*) {
  Hook([&](Context& context) {
    if (!context.operator_depth) return;
    const Context::OpenOperator& open =
        context.open_operators[--context.operator_depth % Context::kDeepestOperator];
    if (open.function != function) return;
    wire::OperatorSiteRecord site{open.start, context.Now(), PythonStack(context),
                                  AutogradSequence(context)};
    // Most others launch nothing, and a slice has new arguments at every call.
    if (IsKnownOperator(context.operations.Name()))
      site.operation = context.operations.Define(context);
    context.ring.Append(site);
  });
}

template <RangeType kType>
Callback CallbackFor(Scope scope) {
  Callback callback{OnStart<kType>, OnEnd};
  callback.scopes[scope] = true;
  return callback;
}

// The words of a RecordFunction that was constructed and never started.
std::vector<uint64_t> Specimen(const Torch& api, Scope scope) {
  constexpr size_t kAmpleWords = 512;
  std::vector<uint64_t> words(kAmpleWords);
  api.construct(words.data(), scope);
  std::vector<uint64_t> copy = words;
  api.destroy(words.data());
  return copy;
}

// Tries a callback on this thread alone, and finds the fields that have no accessor. A new
// RecordFunction has two words of -1, its sequence number and its debug handle. Three words before
// the second lies the forward thread.
bool LearnLayout(Torch& api) {
  const Callback callback = CallbackFor<RangeType::kAnnotation>(kUserScope);
  const uint64_t handle = api.add_thread_callback(callback);
  const std::vector<uint64_t> user = Specimen(api, kUserScope), other = Specimen(api, kFunction);
  api.remove_callback(handle);
  const auto start = reinterpret_cast<uint64_t>(callback.start);
  if (std::ranges::count(user, start) != 1 || std::ranges::count(other, start) != 0) return false;
  if (std::ranges::count(user, UINT64_MAX) != 2) return false;
  const auto sequence = std::ranges::find(user, UINT64_MAX);
  const auto debug_handle = std::find(sequence + 1, user.end(), UINT64_MAX);
  api.sequence_word = sequence - user.begin();
  api.forward_thread_word = debug_handle - user.begin() - 3;
  return debug_handle - sequence > 3 && user[api.forward_thread_word] == 0;
}

// A RecordFunction that was never started takes its count of inputs from the word that we read.
bool CountsInputsAfterSequence(const Torch& api, size_t (*count_inputs)(const void*)) {
  constexpr size_t kAmpleWords = 512, kCount = 3;
  std::vector<uint64_t> words(kAmpleWords);
  api.construct(words.data(), kFunction);
  uint64_t& count = words[api.sequence_word + 2];
  bool found = !words[api.sequence_word + 1] && !count;
  if (found) {
    count = kCount;
    found = count_inputs(words.data()) == kCount;
    count = 0;
  }
  api.destroy(words.data());
  return found;
}

// The handle is never closed, since callbacks that have begun end after the recording.
const Torch* Inspect(const unwind::Module& module) {
  void* library = dlopen(module.path.c_str(), RTLD_NOLOAD | RTLD_LAZY);
  const auto find = [&]<class Function>(const char* name, Function*& function) {
    return function = reinterpret_cast<Function*>(dlsym(library, name));
  };
  Torch api{};
  const bool known =
      library && find("_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", api.add_callback) &&
      find("_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE",
           api.add_thread_callback) &&
      find("_ZN2at14removeCallbackEm", api.remove_callback) &&
      find("_ZN2at14RecordFunctionC1ENS_11RecordScopeE", api.construct) &&
      find("_ZN2at14RecordFunctionD1Ev", api.destroy) &&
      find("_ZNK2at14RecordFunction4nameEv", api.name) &&
      find("_ZN2at14RecordFunction15currentThreadIdEv", api.thread_number) &&
      find("_ZN2at15sequence_number4peekEv", api.next_sequence) &&
      // It came with callbacks that may be added while other threads run.
      dlsym(library, "_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE") && LearnLayout(api);
  if (!known) return nullptr;
  if (size_t (*count_inputs)(const void*) = nullptr;
      find("_ZNK2at14RecordFunction10num_inputsEv", count_inputs) &&
      CountsInputsAfterSequence(api, count_inputs))
    api.values = TorchValueReader::For(library);
  return new Torch(api);
}

}  // namespace

void HookTorchOperators(const unwind::Module& module) {
  if (BaseName(module.path) != "libtorch_cpu.so" || !callback_handles.empty()) return;
  if (!torch) torch = Inspect(module);
  const Torch* api = torch;
  if (!api)
    return Warn(NoticeKind::kSourceMissing,
                "no PyTorch annotations, operators or backward nodes: its ABI is not known");
  callback_handles.push_back(api->add_callback(CallbackFor<RangeType::kAnnotation>(kUserScope)));
  callback_handles.push_back(
      api->add_callback(CallbackFor<RangeType::kBackward>(kBackwardFunction)));
  if (Wants(wire::kOperators))
    callback_handles.push_back(api->add_callback(CallbackFor<RangeType::kOperator>(kFunction)));
  if (Wants(wire::kShapes) && !api->values)
    Warn(NoticeKind::kSourceMissing, "no shapes of PyTorch's operators: its ABI is not known");
  ReadShapes(true);
}

void ReadShapes(bool wanted) {
  const Torch* api = torch;
  if (callback_handles.empty() || !api->values || !Wants(wire::kShapes)) return;
  // Late calls have no place by which they could inherit shapes.
  wanted |= sites_are_hooked;
  if (wanted == (shapes_handle != 0)) return;
  if (wanted) {
    Callback callback{.start = OnOperationStart, .end = OnOperationEnd, .needs_inputs = true};
    callback.scopes[kFunction] = true;
    shapes_handle = api->add_callback(callback);
    switches.reads_shapes = true;
  } else {
    switches.reads_shapes = false;
    api->remove_callback(std::exchange(shapes_handle, 0));
  }
}

void DescribeNextOperator(Context& context, Key details) {
  const Torch* api = torch.load(std::memory_order_acquire);
  if (!api) return;
  context.details_of_next_operator = details;
  if (next_operator_handle) return;
  Callback callback{.start = OnCollectiveStart, .end = OnCollectiveEnd, .needs_inputs = true};
  callback.scopes[kFunction] = true;
  next_operator_handle = api->add_thread_callback(callback);
}

void HookTorchSites() {
  if (callback_handles.empty()) {
    return Warn(NoticeKind::kSourceMissing,
                "no Python lines for kernels: a profiler that ran earlier still has CUPTI's only "
                "callback slot, and PyTorch's operators cannot stand in for it");
  }
  Callback callback{OnSiteStart, OnSiteEnd};
  callback.scopes[kFunction] = callback.scopes[kUserScope] = true;
  // Callbacks end in the order of their adding, and a site must find its operation still open.
  ReadShapes(false);
  callback_handles.push_back(torch.load()->add_callback(callback));
  sites_are_hooked = true;
  ReadShapes(true);
}

void UnhookTorchOperators() {
  sites_are_hooked = false;
  ReadShapes(false);
  for (const uint64_t handle : std::exchange(callback_handles, {}))
    torch.load()->remove_callback(handle);
}

[[gnu::hot]] uint32_t AutogradSequence(Context& context) {
  const Torch* api = torch.load(std::memory_order_acquire);
  if (!api || !IsOn(wire::kTorch)) return 0;
  if (!context.told_torch_number) [[unlikely]] {
    context.told_torch_number = context.ring.Append(wire::TorchThreadRecord{api->thread_number()});
  }
  // Asking costs a cache miss or two, which a job that only infers is mostly spared.
  constexpr uint32_t kLongWithoutNode = 2000, kAskEvery = 32;
  const uint32_t idle = context.calls_since_autograd_node++;
  if (idle < kLongWithoutNode || idle % kAskEvery == 0 ||
      job_trains.load(std::memory_order_relaxed)) {
    const auto sequence = static_cast<uint32_t>(api->next_sequence());
    if (sequence != std::exchange(context.autograd_sequence, sequence))
      context.calls_since_autograd_node = 0;
  }
  return context.autograd_sequence;
}

}  // namespace gputap::agent

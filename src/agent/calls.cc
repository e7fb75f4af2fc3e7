#include "agent/calls.h"

#include "agent/graph_nodes.h"
#include "agent/inspect/inspector.h"
#include "agent/known_calls.h"
#include "agent/memory_calls.h"
#include "agent/native_stack.h"
#include "agent/probe_calls.h"
#include "agent/python_stack.h"
#include "agent/queues.h"
#include "agent/thread_probes.h"
#include "agent/torch.h"
#include "agent/waits.h"

namespace gputap::agent {
namespace {

// Names run to kilobytes, so they go by address.
[[gnu::cold, gnu::noinline]] void LookUpSite(Context& context, const PythonThread& python, Key name,
                                             const char* symbol, Context::CallSite& site) {
  site.stack = python.Stack(context);
  site.kernel = !symbol ? 0 : context.Knows(name) ? name : context.Text(name, symbol);
  site.native_stack =
      symbol && !Wants(wire::kNative) ? FirstNativeStack(context, Mix(name, site.stack)) : 0;
}

// Most of a hook's time goes to cache misses, so a site is trusted for a while. Only code that is
// freed, and replaced within that time by code with the same addresses, can be taken for the old.
// `function` is null for a call that launches no single kernel.
void DescribeCall(Context& context, CUfunction function, const CUpti_CallbackData& call,
                  wire::CallRecord& record) {
  constexpr Nanos kTrust = 100 * kMillisecond;
  const PythonThread python;
  const char* symbol = function ? call.symbolName : nullptr;
  const Key name = Mix(Mix(2, reinterpret_cast<Key>(function)), reinterpret_cast<Key>(symbol));
  const uint64_t hash = Mix(name, python.Positions(context));
  Context::CallSite& site = context.SiteFor(hash);
  if (site.hash != hash || record.end > site.trusted_until) {
    site = {hash, record.end + kTrust};
    LookUpSite(context, python, name, symbol, site);
  }
  record.stack = site.stack;
  record.kernel = site.kernel;
  record.native_stack = site.native_stack;
}

// Gives the kernel, or null for a graph.
CUfunction OnLaunch(Context& context, const Known& known, const CUpti_CallbackData& call,
                    wire::CallRecord& record) {
  const auto variant_of = [](const void* what, uint64_t x, uint64_t y, uint64_t z) {
    return Mix(reinterpret_cast<uint64_t>(what), x << 32 | y << 16 | z);
  };
  CUstream stream = nullptr;
  CUfunction function = nullptr;
  if (known.role == Role::kGraphLaunch) {
    stream = ParametersOf<GraphLaunchParameters>(call).stream;
    record.variant = variant_of(ParametersOf<GraphLaunchParameters>(call).graph, 0, 0, 0);
  } else if (known.role == Role::kLaunchEx) {
    const CUlaunchConfig& config = *ParametersOf<LaunchExParameters>(call).config;
    function = ParametersOf<LaunchExParameters>(call).function;
    stream = config.hStream;
    record.variant = variant_of(function, config.gridDimX, config.gridDimY, config.gridDimZ);
  } else {
    const auto& launch = ParametersOf<LaunchParameters>(call);
    function = launch.function;
    stream = launch.stream;
    record.variant = variant_of(function, launch.grid[0], launch.grid[1], launch.grid[2]);
  }
  if (!stream && known.per_thread_stream) stream = CU_STREAM_PER_THREAD;
  Queues::Get().Launched(context, call.context, stream, call.correlationId);
  return function;
}

[[gnu::noinline]] void Inspect(Context& context, const Known& known,
                               const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    Inspector::Get().OnEnter(context, ForInspector(known, call));
  } else {
    Inspector::Get().OnExit(context, ForInspector(known, call));
  }
}

[[gnu::cold, gnu::noinline]] void WriteOperation(Context& context, uint32_t correlation) {
  context.ring.Append(wire::OperationRecord{context.operations.Define(context), correlation});
}

void OnEnter(Context& context, uint32_t id, const CUpti_CallbackData& call) {
  const Role role = known_calls[id].role;
  if (role >= Role::kBeginCapture) [[unlikely]] {
    if (role == Role::kBeginCapture) Queues::Get().CaptureBegins();
    if (role == Role::kDestroyStream) Queues::Get().ForgetStream(ParametersOf<CUstream>(call));
    if (role == Role::kDestroyContext) Queues::Get().ForgetAllStreams();
  }
  context.PrefetchSite();
  Context::OpenCall& open = context.open_calls[context.call_depth++ % Context::kDeepestCall];
  open = {id, call.correlationId, context.Now()};
  if (context.probes) [[unlikely]]
    ProbeEntry(context, known_calls[id], call, open);
}

// The stacks are taken here, so that they do not delay the GPU's work.
void OnExit(Context& context, uint32_t id, const CUpti_CallbackData& call) {
  wire::CallRecord record{.end = context.Now(), .correlation = call.correlationId};
  const Known& known = known_calls[id];
  const bool succeeded =
      RARELY(known.role == Role::kOther || !call.functionReturnValue) ||
      USUALLY(*static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS);
  if (RARELY(known.role == Role::kEndCapture || (known.role == Role::kBeginCapture && !succeeded)))
    Queues::Get().CaptureEnded();
  if (context.call_depth == 0) [[unlikely]]
    return;  // it began before the recording
  const Context::OpenCall& open = context.open_calls[--context.call_depth % Context::kDeepestCall];
  if (open.id != id || open.correlation != call.correlationId) [[unlikely]]
    return;
  record.start = open.start;
  bool recorded = Wants(wire::kCalls);
  if (context.probes) [[unlikely]]
    recorded = ProbeExit(context, known, call, open, record.end);
  if (RARELY(known.wait != WaitRole::kNone)) {
    if (recorded || known.wait == WaitRole::kRecordsEvent)
      OnWaitCall(context, known, call, open.start);
    if (known.wait == WaitRole::kRecordsEvent && !IsOn(wire::kAllCalls)) return;
  }

  CUfunction function = nullptr;
  if (USUALLY(succeeded && IsLaunch(known.role))) function = OnLaunch(context, known, call, record);
  if (recorded) [[likely]]
    DescribeCall(context, function, call, record);
  if (RARELY(IsOn(wire::kNative)) && recorded) record.native_stack = NativeStack(context);
  if (RARELY(IsAboutMemory(known.role)) && Wants(wire::kMemory))
    OnMemoryCall(context, known.role, call, record);
  if (!recorded) [[unlikely]]
    return;
  record.name = context.KnowsCommon(known.key) ? known.key : context.Text(known.key, known.name);
  record.sequence = AutogradSequence(context);
  if (RARELY(switches.reads_shapes.load(std::memory_order_relaxed)))
    WriteOperation(context, record.correlation);
  context.ring.Append(record);
}

bool NeedsHook(const Known& known, const Probes* probes) {
  const bool needed = known.role > Role::kPlain || (known.gated && Wants(wire::kInspection));
  const bool is_usual =
      known.role == Role::kPlain || (known.wait != WaitRole::kNone && !Wants(wire::kInspection));
  const bool wanted = Wants(is_usual ? wire::kCalls : wire::kAllCalls);
  return !known.name.empty() && (needed || wanted || (probes && probes->AsksFor(known.name)));
}

}  // namespace

OwnCalls::OwnCalls() : context_(Context::Current()) {
  if (context_) ++context_->own_calls;
}

OwnCalls::~OwnCalls() {
  if (context_) --context_->own_calls;
}

[[gnu::hot, gnu::flatten]] void OnCudaCall(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                           const void* data) {
  const bool runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) [[unlikely]]
    return OnResource(id, *static_cast<const CUpti_ResourceData*>(data));
  if (id >= kIdsPerDomain || (!runtime && domain != CUPTI_CB_DOMAIN_DRIVER_API)) return;
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  Hook([&](Context& context) {
    if (context.own_calls) [[unlikely]]
      return;
    if (Wants(wire::kInspection) && !runtime) [[unlikely]]
      Inspect(context, known_calls[id], call);
    if (call.callbackSite == CUPTI_API_ENTER) {
      OnEnter(context, id + runtime * kIdsPerDomain, call);
    } else {
      OnExit(context, id + runtime * kIdsPerDomain, call);
    }
  });
}

Status EnableCallHooks(const nvidia::Cupti& cupti, CUpti_SubscriberHandle subscriber) {
  LearnNames(cupti);
  PrepareWaits(cupti);
  const std::shared_ptr<Probes> probes = Probes::Current();
  // The job may run meanwhile. A stream whose launch we saw, but not its end, would be polled dead.
  for (const bool endings : {true, false}) {
    for (uint32_t id = 0; id < 2 * kIdsPerDomain; ++id) {
      const Known& known = known_calls[id];
      if (IsEnding(known.role) != endings || !NeedsHook(known, probes.get())) continue;
      const auto domain =
          id < kIdsPerDomain ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
      const CUptiResult result =
          cupti.cuptiEnableCallback(1, subscriber, domain, id % kIdsPerDomain);
      if (known.role == Role::kLaunch) TRY(cupti.Check(result, "hook the launches"));
    }
  }
  EnableGraphNodeHooks(cupti, subscriber);
  return {};
}

}  // namespace gputap::agent

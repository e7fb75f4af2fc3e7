#include "agent/probe_calls.h"

#include "agent/thread_probes.h"

namespace gputap::agent {
namespace {

// False when a probe drops the call.
bool ProbeLaunch(ThreadProbes& probes, const Known& known, const CUpti_CallbackData& call,
                 Nanos time) {
  const InspectedCall seen = ForInspector(known, call);
  const Key name =
      Mix(Mix(2, reinterpret_cast<Key>(seen.function)), reinterpret_cast<Key>(seen.symbol));
  return probes.OnLaunch(name, seen.symbol,
                         {.time = time,
                          .correlation = call.correlationId,
                          .grid = {seen.grid[0], seen.grid[1], seen.grid[2]},
                          .block = {seen.block[0], seen.block[1], seen.block[2]},
                          .dynamic_shared_bytes = seen.shared_bytes,
                          .is_graph = known.role == Role::kGraphLaunch});
}

// False when a probe drops the call. `end` is 0 on entry.
bool ProbeCall(ThreadProbes& probes, const Known& known, const CUpti_CallbackData& call,
               uint32_t depth, Nanos start, Nanos end) {
  const auto* status =
      end && known.returns_status ? static_cast<const int*>(call.functionReturnValue) : nullptr;
  return probes.OnCall(end ? bpf::Hook::kCallExit : bpf::Hook::kCallEnter, known.key, known.name,
                       {.start = start,
                        .end = end,
                        .duration = end ? end - start : 0,
                        .correlation = call.correlationId,
                        .depth = depth,
                        .result = status ? *status : -1});
}

}  // namespace

void ProbeEntry(Context& context, const Known& known, const CUpti_CallbackData& call,
                Context::OpenCall& open) {
  ThreadProbes& probes = *context.probes;
  open.probed = probes.shared().IsOpenAt(open.start);
  if (!open.probed) return probes.shared().NoteCallOutside(open.correlation);
  if (probes.Has(bpf::Hook::kCallEnter))
    open.dropped = !ProbeCall(probes, known, call, context.call_depth - 1, open.start, 0);
  if (probes.Has(bpf::Hook::kLaunch) && IsLaunch(known.role))
    open.dropped |= !ProbeLaunch(probes, known, call, open.start);
}

bool ProbeExit(Context& context, const Known& known, const CUpti_CallbackData& call,
               const Context::OpenCall& open, Nanos end) {
  ThreadProbes& probes = *context.probes;
  if (!open.probed) return false;
  if (probes.Has(bpf::Hook::kCallExit) &&
      !ProbeCall(probes, known, call, context.call_depth, open.start, end))
    return false;
  return !open.dropped && IsOn(wire::kCalls) &&
         (known.role != Role::kOther || known.wait != WaitRole::kNone || IsOn(wire::kAllCalls));
}

}  // namespace gputap::agent

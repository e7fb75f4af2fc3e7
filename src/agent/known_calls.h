// Which CUDA calls there are, and what their parameters say.
#pragma once

#include "agent/context.h"
#include "agent/inspect/call.h"
#include "nvidia/cupti.h"

namespace gputap::agent {

// What a call means to us, and so how its parameters are laid out.
enum class Role : uint8_t {
  kOther,
  kPlain,
  kLaunch,
  kLaunchEx,
  kCooperativeLaunch,
  kGraphLaunch,
  kAllocate,
  kAllocatePitched,
  kAllocatePinned,
  kCreateUnmapped,
  kMap,
  kUnmap,
  kFree,
  kFreePinned,
  kBeginCapture,
  kEndCapture,
  kDestroyStream,
  kDestroyContext,
};

enum class WaitRole : uint8_t {
  kNone,
  kRecordsEvent,
  kStreamWaitsForEvent,
  kThreadWaitsForEvent,
  kThreadWaitsForStream,
};

constexpr bool IsLaunch(Role role) { return role >= Role::kLaunch && role <= Role::kGraphLaunch; }
constexpr bool IsAboutMemory(Role role) {
  return role >= Role::kAllocate && role <= Role::kFreePinned;
}
// Of a stream capture, a stream or a context.
constexpr bool IsEnding(Role role) { return role >= Role::kEndCapture; }

// The parameters' common beginnings, as generated_cuda_meta.h has them.
struct LaunchParameters {
  CUfunction function;
  uint32_t grid[3], block[3], shared_bytes;
  CUstream stream;
};
struct LaunchExParameters {
  const CUlaunchConfig* config;
  CUfunction function;
};
struct GraphLaunchParameters {
  CUgraphExec graph;
  CUstream stream;
};

struct Known {
  std::string_view name;
  Key key = 0;
  Role role = Role::kOther;
  WaitRole wait = WaitRole::kNone;
  bool per_thread_stream = false;
  bool returns_status = true;
  bool gated = false;  // waits while another thread works with the counters
};

constexpr uint32_t kIdsPerDomain = 1280;
extern Known known_calls[2 * kIdsPerDomain];  // the driver's, then the runtime's

template <class Parameters>
const Parameters& ParametersOf(const CUpti_CallbackData& call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

// Fills the gaps in `known_calls`, before any callback is enabled.
void LearnNames(const nvidia::Cupti& cupti);

InspectedCall ForInspector(const Known& known, const CUpti_CallbackData& call);

}  // namespace gputap::agent

// Gives each moment of each GPU to one Part, and each idle one to a cause.
#pragma once

#include <array>
#include <map>

#include "model/scope.h"

namespace gputap {

// Tracing makes a graph's launch many times slower than this.
constexpr Nanos kUntracedGraphLaunch = 20 * kMicrosecond;

// Each moment of a GPU's time is exactly one of these. From kInput on, the GPU is idle.
enum class Part : uint8_t {
  kCompute,
  kCommunication,  // with no compute beside it
  kCopy,           // with no kernel beside it
  kInput,
  kLaunch,
  kHostStall,
  kSynchronize,
  kAllocation,
  kModuleLoad,
  kOtherStream,
  kQueued,    // the next work was already launched
  kRequests,  // a server had none
  kUnknown,
};
constexpr size_t kPartCount = static_cast<size_t>(Part::kUnknown) + 1;
inline bool IsIdle(Part part) { return part >= Part::kInput; }

struct TimeSplit {
  std::array<Nanos, kPartCount> parts{};

  Nanos& operator[](Part part) { return parts[static_cast<size_t>(part)]; }
  Nanos operator[](Part part) const { return parts[static_cast<size_t>(part)]; }
  Nanos busy() const { return parts[0] + parts[1] + parts[2]; }
  Nanos idle() const { return total() - busy(); }
  Nanos total() const {
    Nanos sum = 0;
    for (const Nanos part : parts) sum += part;
    return sum;
  }
};

struct Cause {
  Part part = Part::kUnknown;
  SiteId site = 0;
  HostState state = HostState::kUnknown;  // where a sample told it
  StringId system_call = 0;               // for a blocked thread
  StringId work = 0;                      // the CUDA call, or the kernel that is exposed
  bool is_graph_launch = false;
  bool is_slow_launch = false;  // a single kernel's, whose call takes longer than kLongHostWork
  bool compiles = false;        // of Part::kModuleLoad
  bool at_graph_break = false;

  bool operator==(const Cause&) const = default;
  Ids Key(bool at_start_up = false) const {
    const uint32_t kind = static_cast<uint32_t>(part) << 16 | static_cast<uint32_t>(state) << 8;
    const uint32_t flags = is_slow_launch << 4 | at_graph_break << 3 | compiles << 2 |
                           is_graph_launch << 1 | at_start_up;
    return {kind | flags, site, system_call, work};
  }
};

// The time that one cause kept a GPU from computing.
struct Blame {
  Cause cause;
  bool at_start_up = false;
  uint64_t count = 0;  // of gaps; from outside, of samples
  Nanos total = 0;
  Nanos in_slow_steps = 0;
  Nanos in_long_gaps = 0;  // of over kLongHostWork, outside slow steps
  Nanos longest = 0;       // 0 from outside, where single gaps cannot be seen
  Nanos longest_start = 0;
};

// Copies of one sort from one site.
struct CopyUse {
  CopyKind kind = CopyKind::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  Migration migration = Migration::kNone;
  SiteId site = 0;
  bool at_start_up = false;
  uint64_t count = 0;
  uint64_t bytes = 0;
  Nanos total = 0;
  Nanos exposed = 0;
  Nanos first_start = 0;

  bool pageable() const {
    return source == MemoryKind::kPageable || destination == MemoryKind::kPageable;
  }
  bool crosses_bus() const {
    return kind == CopyKind::kHostToDevice || kind == CopyKind::kDeviceToHost;
  }
};

struct GpuTime {
  Nanos communication = 0;  // hidden or not
  Nanos copying = 0;        // hidden or not
  Nanos copy_overlap = 0;   // with compute
  Nanos span = 0;           // from its first work to its last, less any time that does not count
  // The span, and the explained idle time with which the first step begins or the last ends.
  TimeSplit split;
  TimeSplit median_step, normal_steps, slow_steps, start_up;
  std::array<TimeSplit, kPhaseCount> by_phase;  // of the steps, less the wait for requests
  Nanos from_outside = 0;                       // how much of the split is estimated from samples
  std::vector<Blame> blames;                    // largest first
  std::vector<CopyUse> copies;
  // Part::kCommunication by row of the capture's kernels, until ListCollectives() takes it.
  std::map<uint32_t, Nanos> exposed_by_kernel;

  Nanos overlap() const { return communication - split[Part::kCommunication]; }
};

// By device.
std::vector<GpuTime> SplitTime(const Model& model, const Scope& scope);

}  // namespace gputap

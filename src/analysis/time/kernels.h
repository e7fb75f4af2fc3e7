// Sums up each GPU's kernels.
#pragma once

#include "analysis/efficiency/roofline.h"
#include "analysis/occupancy.h"
#include "analysis/time/counters.h"

namespace gputap {

// The runs of one kernel, with one launch configuration, from one site and operation.
struct KernelUse {
  LaunchConfig config;
  std::optional<Occupancy> occupancy;
  SiteId site = 0;
  WorkKind kind = WorkKind::kOther;
  bool at_start_up = false;
  uint64_t count = 0;
  uint64_t in_graphs = 0;
  Nanos total = 0;
  Nanos first_start = 0;
  Activity activity;

  OperationId operation = 0;
  Roofline roofline;  // see RateEfficiency()
  bool in_backward = false;
  bool recomputes = false;
  SiteId checkpoint_site = 0;
  // The uses that last ran just before and after it on its stream, as indices of their GPU's.
  uint32_t previous = kNone, next = kNone;

  double mean() const { return Share(total, count); }
};

struct GpuKernels {
  uint64_t kernel_count = 0;
  Nanos kernel_time = 0;
  Nanos tuning_time = 0;  // of that, a compiler's trials after the start-up
  // Launches of long kernels, and those of them that returned only after the kernel.
  uint64_t long_launches = 0, blocking_launches = 0;
  std::vector<KernelUse> kernels;
};

struct KernelCounts {
  std::vector<GpuKernels> gpus;                       // by device
  std::unordered_map<StringId, Durations> durations;  // by name
  Durations launch_latency;
};
KernelCounts CountKernels(const Model& model, const Scope& scope, const JoinedCounters& counters);

}  // namespace gputap

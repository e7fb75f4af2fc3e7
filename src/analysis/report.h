// Everything that a report says, as values that do not point into a capture. Each analysis has its
// own header for its own results. Every StringId here is one of Report::places->names.
#pragma once

#include "analysis/diff/outside_steps.h"
#include "analysis/efficiency/efficiency.h"
#include "analysis/hang/verdict.h"
#include "analysis/kernel/profile.h"
#include "analysis/memory/memory.h"
#include "analysis/network/compiled.h"
#include "analysis/network/graphs.h"
#include "analysis/network/modules.h"
#include "analysis/processes.h"
#include "analysis/ranks/alignment.h"
#include "analysis/ranks/collectives.h"
#include "analysis/time/host.h"
#include "analysis/time/kernels.h"
#include "analysis/time/phases.h"
#include "analysis/time/split.h"

namespace gputap {

class Replay;

struct GpuReport : GpuKernels, GpuTime {
  uint32_t process = 0;  // in Report::processes
  Device device;
  CounterSummaries counters;
  std::optional<Alignment> alignment;
  GpuCollectives collectives;
  std::vector<OperatorUse> operators;
};

// The part that grows most in slow steps, and by how much a step. Nothing unless there are both
// slow and normal steps.
std::optional<std::pair<Part, Nanos>> WhatSetsSlowStepsApart(const GpuReport& gpu,
                                                             const ProcessReport& process);

struct KernelRow {
  StringId name = 0;
  std::string short_name;
  Spread time;
  KernelUse main_use;  // the one with the most time
  Activity activity;
  Roofline roofline;
};

struct LineRow {
  LineId line = 0;
  uint64_t count = 0;
  Nanos gpu_time = 0;
  std::vector<LineRow> library_lines;
  Roofline roofline;
  Activity activity;
};

struct KindRow {
  WorkKind kind = WorkKind::kOther;
  uint64_t count = 0;
  Nanos gpu_time = 0;
};

// What a finding's advice takes away, where a replay can try that out.
enum class Cure : uint8_t {
  kUnknown,
  kKernelTime,          // by Finding::savings
  kFewerKernels,        // likewise, and the same share of their launches
  kKernelsAndLaunches,  // likewise, and all launches from their lines
  kLaunches,
  kHostCode,
  kInput,
  kHostStalls,
  kHostWaits,
  kAllocations,
  kBusCopies,
};

struct Finding {
  std::string id, title, evidence, advice;
  Nanos gain = 0;    // an upper bound, over the whole capture
  double share = 0;  // of the GPU's time
  SiteId site = 0;
  Nanos start = 0, end = 0;    // an example on the timeline; 0 when it has no one place
  std::vector<uint32_t> gpus;  // where it holds, the worst first
  int64_t bytes = 0;           // for a finding that saves memory and no time, an upper bound
  bool can_wait = false;       // it saves memory on a GPU that has plenty

  Cure cure = Cure::kUnknown;
  std::vector<double> savings;           // the share of each of gpus[0]'s kernels that could go
  std::optional<double> expected_share;  // from the replay

  // Worth knowing, but not what limits the job.
  bool IsMinor() const { return can_wait || (gain > 0 && share < 0.05); }
};

struct Report {
  std::shared_ptr<const Places> places;
  Nanos start = kForever, end = INT64_MIN;
  bool complete = true;
  uint64_t unfinished = 0;
  std::vector<std::string> notices;  // those of no one process

  std::vector<ProcessReport> processes;
  std::vector<GpuReport> gpus;
  std::vector<IncidentReport> incidents;
  std::vector<ProfileReport> profiles;
  std::optional<HangVerdict> standstill;
  Sampling sampling;
  OutsideSteps outside_steps;  // for a report of whole steps
  std::shared_ptr<const Replay> replay;
  std::optional<Nanos> untraced_step;  // the step without gputap's own cost
  // The expected gain of curing these findings, the first few, all at once.
  std::vector<std::string> cured_together;
  std::optional<double> expected_together;

  // Over all GPUs, each with the largest first.
  std::vector<Finding> findings;
  std::vector<KindRow> kinds;
  std::vector<KernelRow> kernels;
  std::vector<LineRow> lines;
  std::vector<CopyUse> copies;
  std::vector<CollectiveRow> collectives;
  std::vector<CallRow> calls;
  std::vector<RangeRow> ranges, operators, libraries;
  std::vector<Blame> gaps;
  std::vector<MemoryPeak> memory_peaks;
  std::vector<AllocationRow> allocations;
  std::vector<OutOfMemory> out_of_memory;
  std::vector<CacheFlushes> cache_flushes;

  std::vector<ModuleRow> modules;
  std::vector<CompiledRow> compiled;
  std::vector<PhaseRow> phases;
  Graphs graphs;
  Efficiency efficiency;
  Spread launch_latency;
  Spread step_time, step_on_gpu;
  size_t step_count = 0;  // of the process with the most
  std::string step_source;
  bool steps_are_certain = true;
  uint64_t kernel_count = 0, kernels_with_line = 0;
  Nanos gpu_time = 0, gpu_time_with_line = 0;

  const std::string& Name(StringId id) const { return places->names[id]; }
};

}  // namespace gputap

// A rule looks at one GPU and adds what it finds. Each has a file here, a line in findings.cc
// and an entry in docs/findings.md. A title holds no figures: equal titles on many GPUs are merged.
#pragma once

#include <functional>
#include <set>

#include "analysis/efficiency/waste.h"
#include "analysis/report.h"
#include "analysis/wording.h"
#include "base/text.h"

namespace gputap {

// Several blames as one.
struct Blamed {
  Nanos total = 0;
  uint64_t count = 0;
  Blame top;  // of the line with the most time, the largest
};

// Several kernels as one.
struct Suspects {
  Nanos total = 0;
  double gain = 0;
  const KernelUse* top = nullptr;  // of the line with the most to gain, the one with the most
  std::vector<double> savings;     // see Finding
};

// The same advice in the words of each framework. `other` stands in for any that is empty.
struct Advice {
  std::string_view pytorch, jax, cupy, other;
};

// Its sums leave out the start-up, which has a rule of its own.
struct RuleContext {
  const Report& report;
  const GpuReport& gpu;
  const ProcessReport& process;
  std::vector<Finding>& findings;
  TraitsCache& traits;
  const std::vector<KernelWaste> waste = FindWaste(report, gpu, traits);

  // `weigh` gives the part of each blame that counts.
  Blamed Sum(const std::function<Nanos(const Blame&)>& weigh) const;
  // Without what FindGraphBreaks() has claimed.
  Blamed Sum(Part part) const;
  // `saving` gives the share of each kernel's time that could go; 0 leaves the kernel out.
  Suspects SumKernels(const std::function<double(const KernelUse&)>& saving) const;
  Suspects SumKernels(Waste reason) const;
  const KernelWaste& WasteOf(const KernelUse& use) const {
    return waste[&use - gpu.kernels.data()];
  }

  // "120 ms (12.0% of its time, 4.00 ms a step)"
  std::string Cost(Nanos time) const;
  // All of the GPU's time but the start-up.
  Nanos RunningTime() const { return gpu.split.total() - gpu.start_up.total(); }
  std::string Advise(const Advice& advice) const;
  std::string NameOf(const KernelUse& kernel) const;
  // "aten::mm of 8x64, 64x32 bf16", or without shapes the kernel's name.
  std::string OperatorOf(const KernelUse& kernel) const;
  // "21.0% of its roof (208 TFLOP/s)"; empty when unknown.
  std::string RateOf(const KernelUse& kernel) const;
  const CounterSummary* Counter(const std::string& name) const;
  // Nothing where the counters cannot tell.
  std::optional<double> Measured(const KernelUse& kernel, ActivityIndex what) const {
    return report.sampling.OfKernel(kernel.activity).shares[what];
  }
  // A number from the property "gpu.<ordinal>.<name>".
  std::optional<int> GpuProperty(std::string_view name) const;
  bool LaunchesBlock() const;
  // By an earlier rule, on this GPU.
  bool HasFound(std::string_view id) const;
  // The most idle time that could go with the launches of kernels that are fused or left out.
  Nanos IdleTimeOfLaunches(const std::vector<double>& savings) const;
  // The lines of an optimizer that launches kernels for each tensor.
  std::set<SiteId> LinesOfUnfusedOptimizer() const;

  // A finding under kWorthReporting of the GPU's time is left out, unless it is added `always`.
  void Add(Finding finding, bool always = false) const;
  void Add(Finding finding, const Blame& example) const;
  void Add(Finding finding, const KernelUse& example) const;
  void Add(Finding finding, const CopyUse& example) const;
  // With the gain and the top kernel of `kernels`, if that is `least_share` of the time.
  void Add(Finding finding, const Suspects& kernels, double least_share) const;
};

constexpr double kWorthReporting = 0.02;
// Nearly every job has a little of what the general rules for kernels look for.
constexpr double kWorthAGeneralFinding = 0.1;

// Copies of one sort, and the use among them that is exposed longest.
struct CopyTotals {
  CopyUse sum;
  const CopyUse* top = nullptr;
};
CopyTotals SumCopies(const GpuReport& gpu, bool (*counts)(const CopyUse&));
// "3 transfers moved 1.20 GB at 50.0 GB/s"
std::string DescribeTransfers(const CopyUse& sum);

// The GPU that the others mostly wait for, or null.
const GpuReport* Straggler(const Report& report);
// Whether it is known to be so small that latency, and not bandwidth, decides its time.
bool IsSmall(const CollectiveSort& sort);

}  // namespace gputap

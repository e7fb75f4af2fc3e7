#include "analysis/findings/findings.h"

#include <algorithm>

#include "analysis/findings/hang.h"
#include "analysis/findings/ranking.h"
#include "analysis/findings/rule.h"
#include "analysis/memory/findings.h"
#include "analysis/replay/expected_gains.h"

namespace gputap {

// One line a rule. Each is in the file of findings/ that is named after its id.
#define GPUTAP_RULES(X)       \
  X(FindBadSetup)             \
  X(FindAnomalyDetection)     \
  X(FindUnfusedOptimizer)     \
  X(FindRecompiling)          \
  X(FindGraphBreaks)          \
  X(FindStraggler)            \
  X(FindInputBound)           \
  X(FindHostStall)            \
  X(FindSyncStall)            \
  X(FindLaunchBound)          \
  X(FindPageableCopy)         \
  X(FindExposedCopy)          \
  X(FindAllocatorRetries)     \
  X(FindAllocatorChurn)       \
  X(FindSmallCollectives)     \
  X(FindExposedCommunication) \
  X(FindTensorCoresUnused)    \
  X(FindUnalignedMatmul)      \
  X(FindUnfusedAttention)     \
  X(FindUnfusedElementwise)   \
  X(FindLayoutConversions)    \
  X(FindRecomputation)        \
  X(FindLargeTemporaries)     \
  X(FindWideTypes)            \
  X(FindDataMovement)         \
  X(FindSharedGpu)            \
  X(FindInefficientKernel)    \
  X(FindFalseBusy)            \
  X(FindLowOccupancy)         \
  X(FindThrottled)            \
  X(FindStepOutlier)          \
  X(FindCopyBound)            \
  X(FindPageFaults)           \
  X(FindStartUp)              \
  X(FindUnexplainedIdleTime)

#define DECLARE(rule) void rule(const RuleContext& context);
GPUTAP_RULES(DECLARE)

namespace {

// A process often touches a GPU that it does not work on. That one is idle through no fault.
bool IsBystander(const Report& report, const GpuReport& gpu) {
  return std::ranges::any_of(report.gpus, [&](const GpuReport& other) {
    return other.process == gpu.process && other.split.busy() / 100 > gpu.split.busy();
  });
}

}  // namespace

void Diagnose(Report& report) {
  std::vector<Finding> found = std::move(report.findings);
  TraitsCache traits(report);
  for (const GpuReport& gpu : report.gpus) {
    // From outside, a job that stands still shows nothing else.
    if (IsBystander(report, gpu) || (report.standstill && !gpu.kernel_count)) continue;
    const RuleContext context{report, gpu, report.processes[gpu.process], found, traits};
#define RUN(rule) rule(context);
    GPUTAP_RULES(RUN)
  }
  std::ranges::stable_sort(found, {}, [](const Finding& finding) { return -finding.gain; });

  // GPUs work side by side, so their gains do not add up: the worst stands for all.
  report.findings.clear();
  for (Finding& finding : found) {
    const auto same = std::ranges::find_if(report.findings, [&](const Finding& other) {
      return other.id == finding.id && other.title == finding.title;
    });
    if (same == report.findings.end()) {
      report.findings.push_back(std::move(finding));
    } else {
      same->gpus.insert(same->gpus.end(), finding.gpus.begin(), finding.gpus.end());
    }
  }
  ExpectGains(report);
  RankFindings(report.findings);
  ExpectGainTogether(report);
  AddMemoryFindings(report);
  for (Finding& finding : report.findings) {
    if (report.gpus.size() == 1 || finding.gpus.empty() || finding.id == "straggler") continue;
    const std::string worst = Describe(report, report.gpus[finding.gpus[0]]);
    finding.evidence += finding.gpus.size() == 1
                            ? fmt::format(" This is on {}.", worst)
                            : fmt::format(" This is on {}, the worst of {} GPUs that show it.",
                                          worst, finding.gpus.size());
  }
  if (report.standstill)
    report.findings.insert(report.findings.begin(), FindingOf(*report.standstill));
}

}  // namespace gputap

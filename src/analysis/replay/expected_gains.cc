#include "analysis/replay/expected_gains.h"

#include <set>

#include "analysis/replay/untraced.h"

namespace gputap {
namespace {

using namespace replay;

// Waits between streams that are not recorded may leave this much of the time open.
constexpr double kWidestRange = 0.03;

Ids KeyOf(StringId name, SiteId site, OperationId operation, bool recomputes) {
  return {name, site, operation, recomputes};
}

struct Saving {
  double total = 0, saved = 0;

  void Add(double amount, double share_saved) {
    total += amount;
    saved += amount * share_saved;
  }
  double share() const { return Share(saved, total); }
};

bool ComesWithALaunch(const Task& task) {
  using enum TaskKind;
  return task.kind == kLaunch || task.kind == kDispatch || task.kind == kDelay;
}

void SaveKernelTime(const Finding& finding, const GpuReport& gpu, const Tasks& tasks,
                    Factors& factors) {
  IdsMap<Saving> savings;
  double all_saved = 0;
  for (size_t i = 0; i < finding.savings.size(); ++i) {
    const KernelUse& use = gpu.kernels[i];
    if (use.at_start_up) continue;
    const Ids key = KeyOf(use.config.name, use.site, use.operation, use.recomputes);
    savings[key].Add(use.total, finding.savings[i]);
    all_saved += finding.savings[i] * use.total;
  }
  // A rule may have claimed only a part of that.
  const double claimed = std::min(1.0, Share(finding.gain, all_saved));
  for (TaskId id = 0; id < factors.size(); ++id) {
    const Task& task = tasks.all[id];
    if (task.kind != TaskKind::kKernel) continue;
    const Surroundings& around = tasks.surroundings[task.surroundings];
    const auto saving =
        savings.find(KeyOf(task.work.name, task.site, around.operation, around.recomputes));
    if (saving != savings.end()) factors[id] *= std::max(0.0, 1 - claimed * saving->second.share());
  }
}

// The time before a launch has no kernel of its own, so launches go by their place and operator.
void SaveLaunches(const Finding& finding, const GpuReport& gpu, const Tasks& tasks,
                  Factors& factors) {
  IdsMap<Saving> savings;
  for (size_t i = 0; i < finding.savings.size(); ++i) {
    const KernelUse& use = gpu.kernels[i];
    if (!use.at_start_up)
      savings[KeyOf(0, use.site, use.operation, use.recomputes)].Add(use.count, finding.savings[i]);
  }
  for (TaskId id = 0; id < factors.size(); ++id) {
    const Task& task = tasks.all[id];
    if (!ComesWithALaunch(task)) continue;
    const Surroundings& around = tasks.surroundings[task.surroundings];
    const auto saving = savings.find(KeyOf(0, task.site, around.operation, around.recomputes));
    if (saving != savings.end()) factors[id] *= std::max(0.0, 1 - saving->second.share());
  }
}

// The sites at which the cure applies; nothing for all.
std::optional<std::set<SiteId>> SitesOf(const Finding& finding, const GpuReport& gpu) {
  if (finding.cure != Cure::kKernelsAndLaunches) return std::nullopt;
  std::set<SiteId> sites;
  for (size_t i = 0; i < finding.savings.size(); ++i) {
    if (finding.savings[i] > 0) sites.insert(gpu.kernels[i].site);
  }
  return sites;
}

bool Removes(Cure cure, const Task& task) {
  using enum TaskKind;
  switch (cure) {
    case Cure::kKernelsAndLaunches:
      return ComesWithALaunch(task);
    case Cure::kLaunches:
      return task.kind == kLaunch || task.kind == kDispatch;
    case Cure::kHostCode:
      return task.kind == kHostCode;
    case Cure::kInput:
      return task.kind == kInput;
    case Cure::kHostStalls:
      return task.kind == kHostStall;
    case Cure::kHostWaits:
      return task.kind == kHostWait;
    case Cure::kAllocations:
      return task.kind == kAllocation || task.kind == kDrain;
    case Cure::kBusCopies:
      return task.work.crosses_bus;
    default:
      return false;
  }
}

// Multiplies `factors` by what the finding's advice changes.
void ApplyCure(const Report& report, const Finding& finding, Factors& factors) {
  const Tasks& tasks = report.replay->tasks();
  const GpuReport& gpu = report.gpus[finding.gpus[0]];
  SaveKernelTime(finding, gpu, tasks, factors);
  if (finding.cure == Cure::kFewerKernels) SaveLaunches(finding, gpu, tasks, factors);
  const auto sites = SitesOf(finding, gpu);
  for (TaskId id = 0; id < factors.size(); ++id) {
    const Task& task = tasks.all[id];
    if (Removes(finding.cure, task) && (!sites || sites->contains(task.site)))
      factors[id] = FactorThatRemoves(task);
  }
}

// Gains are those of the job as it runs untraced.
class GainEstimator {
 public:
  explicit GainEstimator(const Report& report)
      : report_(report),
        untraced_(WithoutTracing(report, *report.replay)),
        before_(report.replay->Run(untraced_).times.mean) {}

  std::optional<double> GainOf(const std::vector<const Finding*>& cured) const {
    Factors factors = untraced_;
    double bound = 0;
    for (const Finding* finding : cured) {
      ApplyCure(report_, *finding, factors);
      bound += finding->share;
    }
    const Replay::Result after = report_.replay->Run(std::move(factors));
    if (Share(after.at_most.mean - after.times.mean, before_) > kWidestRange) return std::nullopt;
    // The bound is a share of all the time, and a start-up gains nothing.
    const GpuReport& gpu = report_.gpus[cured[0]->gpus[0]];
    const double running = 1 - Share(gpu.start_up.total(), gpu.split.total());
    return std::clamp(Share(before_ - after.times.mean, before_) * running, 0.0, bound);
  }

 private:
  const Report& report_;
  const Factors untraced_;
  const Nanos before_;
};

}  // namespace

void ExpectGains(Report& report) {
  if (!report.replay->withheld().empty() || !report.replay->doubts().empty()) return;
  const GainEstimator estimator(report);
  for (Finding& finding : report.findings) {
    if (finding.cure != Cure::kUnknown && !finding.gpus.empty())
      finding.expected_share = estimator.GainOf({&finding});
  }
}

void ExpectGainTogether(Report& report) {
  constexpr size_t kFirst = 3;
  std::vector<const Finding*> cured;
  for (size_t i = 0; i < std::min(kFirst, report.findings.size()); ++i) {
    if (report.findings[i].expected_share) cured.push_back(&report.findings[i]);
  }
  if (cured.size() < 2) return;
  report.expected_together = GainEstimator(report).GainOf(cured);
  if (!report.expected_together) return;
  for (const Finding* finding : cured) report.cured_together.push_back(finding->id);
}

}  // namespace gputap

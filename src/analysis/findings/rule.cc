#include "analysis/findings/rule.h"

#include <algorithm>

#include "frameworks/kernel_names.h"

namespace gputap {

Blamed RuleContext::Sum(const std::function<Nanos(const Blame&)>& weigh) const {
  struct Place {
    Nanos total = 0, largest = 0;
    const Blame* top = nullptr;
  };
  Blamed sum;
  Nanos top_line_total = 0;
  std::map<std::pair<LineId, StringId>, Place> places;
  for (const Blame& blame : gpu.blames) {
    const Nanos time = weigh(blame);
    if (time <= 0 || blame.at_start_up) continue;
    sum.total += time;
    sum.count += blame.count;
    const Site& site = report.places->site(blame.cause.site);
    Place& place = places[{site.line, site.line ? 0 : site.range}];
    place.total += time;
    if (time > place.largest) {
      place.largest = time;
      place.top = &blame;
    }
    if (place.total > top_line_total) {
      top_line_total = place.total;
      sum.top = *place.top;
    }
  }
  return sum;
}

Blamed RuleContext::Sum(Part part) const {
  const bool has_breaks = HasFound("graph-breaks");
  return Sum([&](const Blame& blame) {
    return blame.cause.part == part && !(has_breaks && blame.cause.at_graph_break) ? blame.total
                                                                                   : 0;
  });
}

Suspects RuleContext::SumKernels(const std::function<double(const KernelUse&)>& saving) const {
  struct Line {
    double gain = 0, largest = 0;
    const KernelUse* top = nullptr;
  };
  Suspects sum;
  double gain_of_top_line = 0;
  std::map<SiteId, Line> lines;
  for (const KernelUse& use : gpu.kernels) {
    const double gain =
        use.kind == WorkKind::kCommunication || use.at_start_up ? 0 : saving(use) * use.total;
    sum.savings.push_back(gain > 0 ? gain / use.total : 0);
    if (gain <= 0) continue;
    sum.total += use.total;
    sum.gain += gain;
    const SiteId site = report.places->OnlyLines(use.site);
    Line& line = lines[site];
    line.gain += gain;
    if (gain > line.largest) {
      line.largest = gain;
      line.top = &use;
    }
    if (site && line.gain > gain_of_top_line) {
      gain_of_top_line = line.gain;
      sum.top = line.top;
    }
  }
  // Kernels with no line, such as those launched before the capture, may come from many.
  if (const Line& unknown = lines[0]; unknown.gain > sum.gain / 2) sum.top = unknown.top;
  return sum;
}

Suspects RuleContext::SumKernels(Waste reason) const {
  return SumKernels([&](const KernelUse& use) {
    const KernelWaste& found = WasteOf(use);
    return found.reason == reason ? found.saving : 0;
  });
}

std::string RuleContext::Cost(Nanos time) const {
  const double share = Share(time, gpu.split.total());
  // Kernels that run side by side can add up to more than the whole.
  if (share > 1) return FormatDuration(time);
  std::string text = fmt::format("{} ({} of the time", FormatDuration(time), FormatShare(share));
  if (process.steps.list.size() > 1) {
    const double step =
        Share(gpu.normal_steps.total() + gpu.slow_steps.total(), process.steps.list.size());
    text += fmt::format(", {} a step", FormatDuration(Share(time, RunningTime()) * step));
  }
  return text + ")";
}

std::string RuleContext::Advise(const Advice& advice) const {
  const Framework framework = process.job.framework;
  const std::string_view own = framework == Framework::kPyTorch ? advice.pytorch
                               : framework == Framework::kJax   ? advice.jax
                               : framework == Framework::kCuPy  ? advice.cupy
                                                                : advice.other;
  return std::string(own.empty() ? advice.other : own);
}

std::string RuleContext::NameOf(const KernelUse& kernel) const {
  return ShortKernelName(report.Name(kernel.config.name));
}

std::string RuleContext::OperatorOf(const KernelUse& kernel) const {
  const Operation& operation = report.places->operation(kernel.operation);
  if (!operation.description || !operation.cost) return NameOf(kernel);
  return fmt::format("{} of {}", report.Name(operation.name), report.Name(operation.description));
}

std::string RuleContext::RateOf(const KernelUse& kernel) const {
  const std::optional<double> of_roof = kernel.roofline.OfRoof();
  if (!of_roof) return {};
  return fmt::format("{} of its roof ({})", FormatShare(*of_roof), FormatRate(kernel.roofline));
}

bool RuleContext::HasFound(std::string_view id) const {
  const auto index = static_cast<uint32_t>(&gpu - report.gpus.data());
  return std::ranges::any_of(findings, [&](const Finding& finding) {
    return finding.id == id && finding.gpus == std::vector{index};
  });
}

// At worst the host does nothing but launch, and each launch takes an equal part of its time.
Nanos RuleContext::IdleTimeOfLaunches(const std::vector<double>& savings) const {
  double saved = 0, all = 0;
  for (size_t i = 0; i < savings.size(); ++i) {
    const KernelUse& use = gpu.kernels[i];
    if (use.at_start_up) continue;
    saved += savings[i] * static_cast<double>(use.count);
    all += static_cast<double>(use.count);
  }
  Nanos idle = 0;
  for (const Part part : {Part::kLaunch, Part::kSynchronize, Part::kQueued})
    idle += gpu.split[part] - gpu.start_up[part];
  return std::min(idle, static_cast<Nanos>(Share(saved, all) * RunningTime()));
}

std::set<SiteId> RuleContext::LinesOfUnfusedOptimizer() const {
  std::map<SiteId, int64_t> leads;  // of its kernels over the others
  for (const KernelUse& use : gpu.kernels) {
    const auto count = static_cast<int64_t>(use.count);
    leads[report.places->OnlyLines(use.site)] +=
        WasteOf(use).reason == Waste::kUnfusedOptimizer ? count : -count;
  }
  std::set<SiteId> sites;
  for (const auto& [site, lead] : leads) {
    if (site && lead > 0) sites.insert(site);
  }
  return sites;
}

const CounterSummary* RuleContext::Counter(const std::string& name) const {
  const auto found = gpu.counters.find(name);
  return found == gpu.counters.end() ? nullptr : &found->second;
}

std::optional<int> RuleContext::GpuProperty(std::string_view name) const {
  return ParseNumber<int>(process.Property(fmt::format("gpu.{}.{}", gpu.device.ordinal, name)));
}

bool RuleContext::LaunchesBlock() const {
  return process.Property("env.CUDA_LAUNCH_BLOCKING") == "1" ||
         (gpu.long_launches >= 20 && Share(gpu.blocking_launches, gpu.long_launches) > 0.95);
}

void RuleContext::Add(Finding finding, bool always) const {
  finding.gain = std::max<Nanos>(0, std::min(finding.gain, gpu.split.total()));
  finding.share = Share(finding.gain, gpu.split.total());
  finding.gpus = {static_cast<uint32_t>(&gpu - report.gpus.data())};
  if (always || Share(finding.gain, RunningTime()) >= kWorthReporting)
    findings.push_back(std::move(finding));
}

void RuleContext::Add(Finding finding, const Blame& example) const {
  finding.site = example.cause.site;
  finding.start = example.longest_start;
  finding.end = example.longest_start + example.longest;
  Add(std::move(finding));
}

void RuleContext::Add(Finding finding, const KernelUse& example) const {
  finding.site = example.site;
  finding.start = example.first_start;
  finding.end = example.first_start + example.total / static_cast<Nanos>(example.count);
  Add(std::move(finding));
}

void RuleContext::Add(Finding finding, const CopyUse& example) const {
  finding.site = example.site;
  finding.start = example.first_start;
  finding.end = example.first_start + example.total / static_cast<Nanos>(example.count);
  Add(std::move(finding));
}

void RuleContext::Add(Finding finding, const Suspects& kernels, double least_share) const {
  finding.gain = static_cast<Nanos>(kernels.gain);
  if (Share(finding.gain, RunningTime()) < least_share) return;
  finding.savings = kernels.savings;
  if (finding.cure == Cure::kUnknown) finding.cure = Cure::kKernelTime;
  if (finding.cure == Cure::kFewerKernels) finding.gain += IdleTimeOfLaunches(finding.savings);
  Add(std::move(finding), *kernels.top);
}

std::string DescribeTransfers(const CopyUse& sum) {
  const std::string transfers = Counted(sum.count, "transfer");
  if (!sum.bytes) return transfers + " ran";
  return fmt::format("{} moved {} at {}", transfers, FormatBytes(sum.bytes),
                     FormatBandwidth(sum.bytes, sum.total));
}

CopyTotals SumCopies(const GpuReport& gpu, bool (*counts)(const CopyUse&)) {
  CopyTotals totals;
  for (const CopyUse& use : gpu.copies) {
    if (use.at_start_up || !counts(use)) continue;
    totals.sum.count += use.count;
    totals.sum.bytes += use.bytes;
    totals.sum.total += use.total;
    totals.sum.exposed += use.exposed;
    if (!totals.top || use.exposed > totals.top->exposed) totals.top = &use;
  }
  return totals;
}

}  // namespace gputap

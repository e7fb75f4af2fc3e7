#include "view/kernel_figures.h"

#include "base/text.h"
#include "report/efficiency.h"

namespace gputap {

KernelFigures::KernelFigures(const Model& model, const Report& report)
    : model_(model), report_(report) {
  for (const GpuReport& gpu : report.gpus) {
    for (const KernelUse& use : gpu.kernels) {
      Sums& sums =
          sums_[{gpu.process, gpu.device.ordinal, use.config.name, use.site, use.operation}];
      sums.count += use.count;
      sums.total += use.total;
      sums.activity.Add(use.activity);
      sums.roofline.Add(use.roofline);
    }
  }
}

KernelFigures::Facts KernelFigures::Of(const Kernel& kernel) const {
  const Capture& capture = model_.capture;
  const Device& device = capture.devices[capture.streams[kernel.stream].device];
  const Origin& origin = model_.OriginOf(kernel);
  const StringId name = model_.Name(capture.configs[kernel.config].name);
  const auto found =
      sums_.find({device.process, device.ordinal, name, origin.site, origin.operation});
  if (found == sums_.end()) return {};
  const Sums& sums = found->second;
  Facts facts{{"Runs", FormatCount(sums.count)}, {"GPU time", FormatDuration(sums.total)}};
  AddRoof(sums, facts);
  AddCounters(sums, facts);
  return facts;
}

void KernelFigures::AddRoof(const Sums& sums, Facts& facts) const {
  const auto [rate, share, roof, lost] =
      RoofCells(report_, sums.roofline, sums.activity, sums.total);
  const bool by_shapes = sums.roofline.Represents(sums.total);
  if (by_shapes) facts.emplace_back("Rate", rate);
  if (share.empty()) return;
  facts.emplace_back("Share of its roof",
                     fmt::format("{} ({}{})", share, roof, by_shapes ? "" : ", by counters"));
}

void KernelFigures::AddCounters(const Sums& sums, Facts& facts) const {
  // By ActivityIndex.
  static constexpr std::string_view kLabels[] = {"SM active", "SM occupancy", "Tensor active",
                                                 "DRAM active"};
  if (!report_.sampling.interval) return;
  const ActivityReading reading = report_.sampling.OfKernel(sums.activity);
  if (!reading.doubt.empty())
    facts.emplace_back("Counters", fmt::format("cannot tell ({})", reading.doubt));
  for (size_t i = 0; const std::optional<double>& share : reading.shares) {
    if (share) facts.emplace_back(kLabels[i], FormatShare(*share));
    ++i;
  }
}

}  // namespace gputap

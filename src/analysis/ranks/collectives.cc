#include "analysis/ranks/collectives.h"

#include <algorithm>
#include <map>

#include "analysis/report.h"
#include "model/collectives.h"

namespace gputap {

std::vector<GpuCollectives> ListCollectives(const Model& model, const Scope& scope,
                                            std::vector<GpuTime>& times) {
  const Capture& capture = model.capture;
  std::vector<GpuCollectives> gpus(capture.devices.size());
  std::vector<std::map<CollectiveSort, uint32_t>> sorts(gpus.size());
  for (const CollectiveKernel& run : FindCollectives(model)) {
    const Kernel& kernel = capture.kernels[run.kernel];
    if (!scope.Holds(kernel)) continue;
    const uint32_t device = capture.streams[kernel.stream].device;
    GpuCollectives& gpu = gpus[device];
    const auto [sort, added] = sorts[device].try_emplace(run.sort, gpu.sorts.size());
    if (added) gpu.sorts.push_back(run.sort);
    gpu.runs.push_back(
        {.start = kernel.start,
         .end = std::max(kernel.start, kernel.end),
         .exposed = times[device].exposed_by_kernel[run.kernel],
         .sequence = run.sequence,
         .name = model.Name(capture.configs[kernel.config].name),
         .site = model.SiteOf(kernel),
         .sort = sort->second,
         .at_start_up =
             kernel.start < model.process(capture.devices[device].process).start_up_end});
  }
  for (GpuTime& time : times) time.exposed_by_kernel.clear();
  return gpus;
}

std::optional<double> CollectiveRow::Bandwidth(std::optional<double> bytes) const {
  if (!bytes || total <= waited) return std::nullopt;
  return *bytes * count / (total - waited) * kSecond;
}

std::vector<CollectiveRow> SumCollectives(const Report& report) {
  std::map<CollectiveSort, CollectiveRow> by_sort;
  for (const GpuReport& gpu : report.gpus) {
    std::vector<CollectiveRow*> rows;
    for (CollectiveSort sort : gpu.collectives.sorts) {
      sort.group_id = 0;
      rows.push_back(&by_sort.try_emplace(sort, CollectiveRow{sort}).first->second);
    }
    for (const Collective& run : gpu.collectives.runs) {
      CollectiveRow& row = *rows[run.sort];
      ++row.count;
      row.total += run.duration();
      row.exposed += run.exposed;
      if (!run.matched) continue;
      ++row.matched;
      row.waited += run.waited;
      row.transfer += run.transfer();
      row.skews += run.skew;
    }
  }
  std::vector<CollectiveRow> rows;
  rows.reserve(by_sort.size());
  for (auto& [sort, row] : by_sort) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, std::greater(), &CollectiveRow::total);
  return rows;
}

}  // namespace gputap

#include "analysis/memory/findings.h"

#include "analysis/memory/out_of_memory.h"
#include "analysis/wording.h"
#include "base/text.h"

namespace gputap {
namespace {

// Of the peak, or of what is reserved.
constexpr double kLargeShare = 0.25;
// PyTorch rounds its segments up by as much as 20 MB each, so less than this says nothing.
constexpr int64_t kWorthSaving = 256'000'000;
// Slower growth is mostly a list of losses, and does no harm.
constexpr double kMostStepsToDouble = 10'000;
// Saving memory can wait while a GPU is emptier than this.
constexpr double kNearlyFull = 0.8;

int64_t InUse(const MemoryPeak& peak) {
  return std::max({peak.bytes, peak.reserved, peak.gpu_used.value_or(0)});
}

bool HasRoom(const MemoryPeak& peak) {
  return peak.gpu_size && Share(InUse(peak), *peak.gpu_size) < kNearlyFull;
}

std::optional<Finding> Growth(const Report& report, const MemoryPeak& peak) {
  // A server's caches grow with its requests.
  if (!peak.growth || report.processes[peak.process].job.serves) return std::nullopt;
  const MemoryGrowth& growth = *peak.growth;
  const double per_step = Share(growth.bytes, growth.steps);
  if (per_step * kMostStepsToDouble < static_cast<double>(peak.bytes)) return std::nullopt;
  std::string evidence = fmt::format(
      "It rose by {} in {}, or {} a step. In those steps this line allocated {} in {} that stayed "
      "to the end of the capture.",
      FormatBytes(growth.bytes), Counted(growth.steps, "step"), FormatBytes(per_step),
      FormatBytes(growth.holder.bytes), Counted(growth.holder.blocks, "block"));
  if (peak.gpu_size && *peak.gpu_size > InUse(peak) && (!peak.is_growth || peak.gpu_used)) {
    const auto left = static_cast<uint64_t>(Share(*peak.gpu_size - InUse(peak), per_step));
    evidence += fmt::format(" At this rate the GPU is full after about {}.", Counted(left, "step"));
  }
  return Finding{
      .id = "memory-growth",
      .title = "Memory grows from step to step",
      .evidence = evidence,
      .advice = peak.allocator == Allocator::kPyTorch
                    ? "Look for a list, a dictionary or a running sum that holds this line's "
                      "result, or a tensor computed from it. Store .item() or .detach().cpu() "
                      "instead: a tensor with a grad_fn can keep the tensors behind it alive."
                    : "Free what this line allocates, or allocate it once and reuse it.",
      .site = growth.holder.site,
      .start = growth.start,
      .end = growth.end,
      .bytes = growth.bytes};
}

std::optional<Finding> Spike(const Report& report, const MemoryPeak& peak) {
  const MemoryHolder& block = peak.largest_temporary;
  // Without a total, there is no telling how much of the peak it is.
  if (peak.is_growth || block.bytes < kWorthSaving || Share(block.bytes, peak.bytes) < kLargeShare)
    return std::nullopt;
  return Finding{
      .id = "memory-spike",
      .title = "One short-lived block makes much of the peak of memory",
      .evidence = fmt::format("{} allocated {} here, and it was soon freed. That is {} of the peak "
                              "of {}.",
                              block.operation ? report.Name(block.operation) : "The job",
                              FormatBytes(block.bytes), FormatShare(Share(block.bytes, peak.bytes)),
                              FormatBytes(peak.bytes)),
      .advice = "Compute it in chunks or in place, or use a fused operator that never stores it.",
      .site = block.site,
      .start = peak.time,
      .end = peak.time,
      .bytes = block.bytes,
      .can_wait = HasRoom(peak)};
}

// A large cache alone is no evidence: the job may have needed it before the capture began.
std::optional<Finding> Fragmentation(const Report&, const MemoryPeak& peak) {
  if (!peak.cache_miss) return std::nullopt;
  const CacheMiss& miss = *peak.cache_miss;
  const int64_t unused = std::min(miss.cached, peak.reserved - peak.bytes);
  if (unused < kWorthSaving || Share(unused, peak.reserved) < kLargeShare) return std::nullopt;
  return Finding{
      .id = "memory-fragmentation",
      .title = "PyTorch reserves more memory although its cache has enough",
      .evidence = fmt::format("For a block of {} here it went to the driver while {} lay free in "
                              "its cache, in smaller pieces or for other streams or graphs. It "
                              "reserved {} for a peak of {}.",
                              FormatBytes(miss.request.bytes), FormatBytes(miss.cached),
                              FormatBytes(peak.reserved), FormatBytes(peak.bytes)),
      .advice =
          "Try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. If sizes vary, pad them to "
          "a few, or run the largest batch first.",
      .site = miss.request.site,
      .start = miss.time,
      .end = miss.time,
      .bytes = unused,
      .can_wait = HasRoom(peak)};
}

// Adds the index of the pool's GPU, if the report has it.
void AddGpuOf(const Report& report, const MemoryPeak& peak, std::vector<uint32_t>& gpus) {
  for (uint32_t i = 0; i < report.gpus.size(); ++i) {
    if (report.gpus[i].process == peak.process && report.gpus[i].device.ordinal == peak.device)
      gpus.push_back(i);
  }
}

}  // namespace

void AddMemoryFindings(Report& report) {
  for (const auto rule : {Growth, Spike, Fragmentation}) {
    std::vector<Finding> found;
    for (const MemoryPeak& peak : report.memory_peaks) {
      if (std::optional<Finding> finding = rule(report, peak))
        AddGpuOf(report, peak, found.emplace_back(std::move(*finding)).gpus);
    }
    if (found.empty()) continue;
    // The worst GPU stands for all.
    std::ranges::stable_sort(
        found, {}, [](const Finding& one) { return std::pair(one.can_wait, -one.bytes); });
    Finding& worst = found[0];
    for (const Finding& other : std::span(found).subspan(1))
      worst.gpus.insert(worst.gpus.end(), other.gpus.begin(), other.gpus.end());
    const auto place = worst.can_wait ? report.findings.end()
                                      : std::ranges::find_if(report.findings, &Finding::IsMinor);
    report.findings.insert(place, std::move(worst));
  }
  if (report.out_of_memory.empty()) return;
  // One rank's failure may bring about the others'.
  const OutOfMemory& first = *std::ranges::min_element(
      report.out_of_memory, {}, [](const OutOfMemory& failure) { return failure.held.time; });
  Finding finding = FindingOf(report, first);
  AddGpuOf(report, first.held, finding.gpus);
  report.findings.insert(report.findings.begin(), std::move(finding));
}

}  // namespace gputap

#include <algorithm>

#include "analysis/findings/rule.h"

namespace gputap {

namespace {

constexpr const char* kId = "bad-setup";

// In one direction.
double PcieBytesPerSecond(int generation, int lanes) {
  constexpr double kPerLane[] = {0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9};
  return kPerLane[std::clamp(generation, 1, 6) - 1] * lanes;
}

Nanos ExposedBusTime(const RuleContext& context) {
  return SumCopies(context.gpu, [](const CopyUse& use) { return use.crosses_bus(); }).sum.exposed;
}

void BlockingLaunches(const RuleContext& context) {
  if (!context.LaunchesBlock()) return;
  const Nanos idle = context.gpu.split[Part::kLaunch] + context.gpu.split[Part::kSynchronize];
  const bool seen = context.process.Property("env.CUDA_LAUNCH_BLOCKING") == "1";
  context.Add({.id = kId,
               .title = "Each launch waits for its kernel to finish",
               .evidence = fmt::format("{}, and the GPU waited for the host for {}.",
                                       seen ? "CUDA_LAUNCH_BLOCKING=1 is set"
                                            : "Launch calls return only after their kernels",
                                       context.Cost(idle)),
               .advice = "Restart the job without CUDA_LAUNCH_BLOCKING, which is for debugging.",
               .gain = idle,
               .cure = Cure::kHostWaits},
              true);
}

void LoadsCode(const RuleContext& context) {
  const Blamed wait = context.Sum([](const Blame& blame) {
    return blame.cause.part == Part::kModuleLoad && !blame.cause.compiles ? blame.total : 0;
  });
  const bool forced = context.process.Property("env.CUDA_FORCE_PTX_JIT") == "1";
  context.Add(
      {.id = kId,
       .title = "GPU code is compiled or loaded while the job runs",
       .evidence =
           fmt::format("{}The GPU was idle for {} in calls that load code, which is where "
                       "PTX is compiled.",
                       forced ? "CUDA_FORCE_PTX_JIT=1 is set. " : "", context.Cost(wait.total)),
       .advice = forced ? "Restart the job without CUDA_FORCE_PTX_JIT."
                        : "Use a build with machine code for this GPU, keep CUDA_CACHE_PATH on a "
                          "lasting disk, and warm up every shape first.",
       .gain = wait.total,
       .site = wait.top.cause.site},
      forced);
}

void DegradedLink(const RuleContext& context) {
  const auto generation = context.GpuProperty("pcie_gen"),
             lanes = context.GpuProperty("pcie_width");
  const auto best_generation = context.GpuProperty("pcie_gen_max");
  const auto best_lanes = context.GpuProperty("pcie_width_max");
  if (!generation || !lanes || !best_generation || !best_lanes || *lanes <= 0) return;
  const double ratio = Share(PcieBytesPerSecond(*generation, *lanes),
                             PcieBytesPerSecond(*best_generation, *best_lanes));
  if (ratio <= 0 || ratio >= 1) return;
  // A link drops a generation to save power, so that alone is no fault unless it costs time.
  context.Add({.id = kId,
               .title = "The PCIe link is slower than it can be",
               .evidence = fmt::format("It runs at gen {} x{} of gen {} x{}. Copies over it were "
                                       "exposed for {}.",
                                       *generation, *lanes, *best_generation, *best_lanes,
                                       context.Cost(ExposedBusTime(context))),
               .advice = "Check the slot, the riser and the BIOS; lspci -vv shows each hop's link.",
               .gain = static_cast<Nanos>(ExposedBusTime(context) * (1 - ratio))},
              *lanes < *best_lanes);
}

// Of a list such as "0-1,4". Nothing when it is no such list.
std::optional<bool> ListHolds(std::string_view list, int number) {
  std::optional<bool> holds;
  for (const std::string_view item : Split(list, ',')) {
    const auto first = ParseNumber<int>(Trim(item.substr(0, item.find('-'))));
    const auto last = ParseNumber<int>(Trim(item.substr(item.find('-') + 1)));
    if (!first || !last) return std::nullopt;
    holds = holds.value_or(false) || (*first <= number && number <= *last);
  }
  return holds;
}

void WrongNumaNode(const RuleContext& context) {
  const int node = context.GpuProperty("numa_node").value_or(-1);
  const std::string_view allowed = context.process.Property("cpu.numa_nodes");
  if (node < 0 || ListHolds(allowed, node).value_or(true)) return;
  context.Add(
      {.id = kId,
       .title = "The job runs on another NUMA node than its GPU",
       .evidence = fmt::format("The GPU is on node {}, and the job's CPUs on {}. Copies "
                               "between them were exposed for {}.",
                               node, allowed, context.Cost(ExposedBusTime(context))),
       .advice = fmt::format("Start it with numactl --cpunodebind={0} --membind={0}.", node),
       .gain = ExposedBusTime(context) / 2},
      true);
}

// The fastest large collective of a group waited least for other ranks, so it shows what the
// group's path can do. Each group is judged alone, since a fast one would hide a slow one.
void SlowCollectives(const RuleContext& context) {
  constexpr double kLargeBytes = 16e6;
  const double link = PcieBytesPerSecond(context.GpuProperty("pcie_gen_max").value_or(3),
                                         context.GpuProperty("pcie_width_max").value_or(16));
  struct Group {
    size_t count = 0;
    double best = 0, bytes = 0;
    Nanos exposed = 0;
    const Collective* fastest = nullptr;
  };
  const GpuCollectives& collectives = context.gpu.collectives;
  std::map<uint64_t, Group> groups;
  for (const Collective& run : collectives.runs) {
    const double bytes = collectives.SortOf(run).BusBytes().value_or(0);
    if (bytes < kLargeBytes) continue;
    Group& group = groups[collectives.SortOf(run).group_id];
    ++group.count;
    group.bytes += bytes;
    group.exposed += run.exposed;
    if (const double speed = Share(bytes, run.transfer()) * kSecond; speed > group.best) {
      group.best = speed;
      group.fastest = &run;
    }
  }
  for (const auto& [id, group] : groups) {
    if (group.count < 3 || !group.fastest || group.best > link / 4) continue;
    const Collective& example = *group.fastest;
    const std::string& name = collectives.SortOf(example).group;
    context.Add(
        {.id = kId,
         .title = "Collectives run far below the link's speed",
         .evidence = fmt::format(
             "The fastest of {} large ones{} reached {} of bus bandwidth; PCIe alone carries {}.{}",
             group.count, name.empty() ? "" : " in group " + name,
             FormatBandwidth(group.best, kSecond), FormatBandwidth(link, kSecond),
             example.matched ? "" : " A late rank that is not in this report would look the same."),
         .advice = "Run with NCCL_DEBUG=INFO and see whether it fell back to sockets. Check "
                   "NCCL_IB_DISABLE, NCCL_P2P_DISABLE and NCCL_SOCKET_IFNAME.",
         .gain = static_cast<Nanos>(std::min<double>(
             group.exposed, (group.bytes / group.best - group.bytes / link) * kSecond)),
         .site = example.site,
         .start = example.start,
         .end = example.end});
  }
}

}  // namespace

void FindBadSetup(const RuleContext& context) {
  BlockingLaunches(context);
  LoadsCode(context);
  DegradedLink(context);
  WrongNumaNode(context);
  SlowCollectives(context);
}

}  // namespace gputap

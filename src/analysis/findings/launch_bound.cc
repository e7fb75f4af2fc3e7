#include <algorithm>

#include "analysis/findings/rule.h"

namespace gputap {

namespace {

// Such a kernel's time is mostly that of starting and ending it, which batching saves too.
constexpr Nanos kTinyKernel = 5 * kMicrosecond;

std::string AdviceOnLaunches(const RuleContext& context) {
  if (context.process.job.serves)
    return "Let the engine replay CUDA graphs for this batch size, or give it larger batches.";
  return "Launch fewer, larger kernels: " +
         context.Advise(
             {.pytorch = "batch the work, fuse it (torch.compile, fused or foreach operations), or "
                         "replay it as a CUDA graph.",
              .jax = "put the whole step under one jax.jit, and its loops under jax.lax.scan.",
              .cupy = "batch the work, fuse it (cupy.fuse, ElementwiseKernel), or replay it as a "
                      "CUDA graph.",
              .other = "batch the work, fuse kernels, or replay them as a CUDA graph."});
}

// A loop that launches one tiny kernel again and again can become a single launch. Null for none.
const KernelUse* LoopOfTinyKernels(const GpuReport& gpu) {
  const auto most = std::ranges::max_element(gpu.kernels, {}, &KernelUse::count);
  const bool follows_itself = most->previous == most - gpu.kernels.begin();
  return follows_itself && most->count * 2 > gpu.kernel_count && !most->in_graphs &&
                 most->mean() < kTinyKernel
             ? &*most
             : nullptr;
}

// Samples do not tell many short gaps from a few long ones.
void FromOutside(const RuleContext& context, const Blamed& wait) {
  context.Add({.id = "launch-bound",
               .title = "The GPU waits while the host runs code",
               .evidence = fmt::format(
                   "It was idle for {} while the launching thread ran, {} of that here.",
                   context.Cost(wait.total), FormatDuration(wait.top.total)),
               .advice = "If this line launches kernels, launch fewer and larger ones. If it "
                         "computes, move that to "
                         "another thread or to the GPU. A capture from inside tells which.",
               .gain = wait.total},
              wait.top);
}

void SlowLaunches(const RuleContext& context, const Blamed& wait, const Blamed& in_calls) {
  context.Add(
      {.id = "launch-bound",
       .title = "The GPU waits inside slow launch calls",
       .evidence = fmt::format("It was idle for {} with nothing launched, {} of that inside {}.",
                               context.Cost(wait.total), FormatDuration(in_calls.total),
                               context.report.Name(in_calls.top.cause.work)),
       .advice = "A kernel's first launch loads its code, so record the job once it has warmed "
                 "up. If the calls stay slow, look for another thread that allocates or loads "
                 "code meanwhile.",
       .gain = wait.total},
      in_calls.top);
}

void LongGaps(const RuleContext& context, const Blamed& wait, const Blamed& in_long_gaps) {
  context.Add(
      {.id = "launch-bound",
       .title = "The GPU waits for host code between launches",
       .evidence =
           fmt::format("It was idle for {} with nothing launched, {} of that in gaps of over {}.",
                       context.Cost(wait.total), FormatDuration(in_long_gaps.total),
                       FormatDuration(kLongHostWork)),
       .advice = "Move the host's work before this launch to another thread or to the GPU, or "
                 "launch the next GPU work ahead of it.",
       .gain = wait.total,
       .cure = Cure::kHostCode},
      in_long_gaps.top);
}

void ShortGaps(const RuleContext& context, const Blamed& wait) {
  const GpuReport& gpu = context.gpu;
  uint64_t in_graphs = 0, tiny = 0;
  Nanos tiny_time = 0;
  for (const KernelUse& use : gpu.kernels) {
    in_graphs += use.in_graphs;
    if (Share(use.total, use.count) < kTinyKernel) {
      tiny += use.count;
      tiny_time += use.total;
    }
  }
  constexpr double kOverheadShare = 0.9;
  const Nanos after_gaps = kOverheadShare * tiny_time * std::min(1.0, Share(wait.count, tiny));
  Finding finding{
      .id = "launch-bound",
      .title = "The host launches kernels more slowly than the GPU runs them",
      .evidence = fmt::format("The GPU was idle for {} in {}, each until the next launch. The "
                              "mean kernel takes {}.",
                              context.Cost(wait.total), Counted(wait.count, "gap"),
                              FormatDuration(Share(gpu.kernel_time, gpu.kernel_count))),
      .advice = AdviceOnLaunches(context),
      .gain = wait.total + after_gaps,
      .cure = Cure::kLaunches};
  if (in_graphs * 2 > gpu.kernel_count) {
    finding.advice =
        "Graphs already hold most kernels: capture the rest of the step too, or give each replay a "
        "larger batch.";
  } else if (const KernelUse* loop = LoopOfTinyKernels(gpu)) {
    finding.advice = fmt::format(
        "Most launches are of {}, one after another. Batch that loop into one launch, on all its "
        "data at once.",
        context.NameOf(*loop));
    finding.cure = Cure::kKernelsAndLaunches;
    finding.savings.resize(gpu.kernels.size());
    finding.savings[loop - gpu.kernels.data()] = kOverheadShare;
  }
  context.Add(std::move(finding), wait.top);
}

}  // namespace

void FindLaunchBound(const RuleContext& context) {
  // Other rules have the cause of these.
  if (context.LaunchesBlock() || context.HasFound("anomaly-detection")) return;
  const std::set<SiteId> optimizer = context.HasFound("unfused-optimizer")
                                         ? context.LinesOfUnfusedOptimizer()
                                         : std::set<SiteId>();
  const bool has_breaks = context.HasFound("graph-breaks");
  // What only slow steps suffer is step-outlier's.
  const double slow_share = Share(context.gpu.slow_steps.total(), context.gpu.split.total());
  const auto weigh = [&](const Blame& blame) -> Nanos {
    if (blame.cause.part != Part::kLaunch || (has_breaks && blame.cause.at_graph_break) ||
        optimizer.contains(context.report.places->OnlyLines(blame.cause.site)))
      return 0;
    if (blame.cause.is_graph_launch) {
      return std::min<Nanos>(blame.total, blame.count * kUntracedGraphLaunch);
    }
    if (context.gpu.normal_steps.total() == 0 || slow_share >= 1) return blame.total;
    return std::min<double>(blame.total, (blame.total - blame.in_slow_steps) / (1 - slow_share));
  };
  const Blamed wait = context.Sum(weigh);
  if (!context.gpu.kernel_count) return FromOutside(context, wait);
  // The advice is for where most of that time is. A few long gaps can outweigh many short ones.
  const Blamed in_calls = context.Sum(
      [&](const Blame& blame) { return blame.cause.is_slow_launch ? weigh(blame) : 0; });
  const Blamed in_long_gaps = context.Sum([&](const Blame& blame) -> Nanos {
    if (blame.cause.is_slow_launch || blame.cause.is_graph_launch) return 0;
    return weigh(blame) * Share(blame.in_long_gaps, blame.total - blame.in_slow_steps);
  });
  const Nanos in_short_gaps = wait.total - in_calls.total - in_long_gaps.total;
  if (in_short_gaps >= std::max(in_calls.total, in_long_gaps.total)) {
    ShortGaps(context, wait);
  } else if (in_long_gaps.total >= in_calls.total) {
    LongGaps(context, wait, in_long_gaps);
  } else {
    SlowLaunches(context, wait, in_calls);
  }
}

}  // namespace gputap

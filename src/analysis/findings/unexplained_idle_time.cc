#include "analysis/findings/rule.h"

namespace gputap {

namespace {

bool CountsAsIdle(const RuleContext& context, const Blame& blame) {
  constexpr double kAtTheStart = 0.01;
  const Part part = blame.cause.part;
  // Tracing makes a graph's launch slow, and no launch can close the gaps between queued kernels.
  if (!IsIdle(part) || part == Part::kQueued || blame.cause.is_graph_launch) return false;
  if (part == Part::kRequests) return false;
  // Queued work that waits as the trace begins is behind work that was launched before the trace.
  const bool was_queued =
      blame.cause.site && (part == Part::kOtherStream || part == Part::kUnknown);
  return !was_queued || blame.longest * 2 < blame.total ||
         Share(blame.longest_start - context.report.start, blame.longest) > kAtTheStart;
}

}  // namespace

// It comes last, and says what the other rules have left out.
void FindUnexplainedIdleTime(const RuleContext& context) {
  constexpr double kMuchIdleTime = 0.2;
  const GpuReport& gpu = context.gpu;
  const auto index = static_cast<uint32_t>(&gpu - context.report.gpus.data());
  // What else makes those steps slow, such as capturing graphs, comes with the compiling.
  const bool recompiles = context.HasFound("recompiling");
  const Blamed idle = context.Sum([&](const Blame& blame) {
    if (!CountsAsIdle(context, blame)) return Nanos{0};
    return recompiles ? blame.total - blame.in_slow_steps : blame.total;
  });
  // From outside, time that no sample took has no blame.
  Nanos left = gpu.from_outside ? gpu.split.idle() : idle.total;
  for (const Finding& finding : context.findings) {
    if (finding.gpus == std::vector{index} && finding.id != "start-up") left -= finding.gain;
  }
  if (Share(left, context.RunningTime()) < kMuchIdleTime) return;
  const Blame& top = idle.top;
  const bool has_calls = !context.report.calls.empty();
  context.Add(
      {.id = "idle",
       .title = "The GPU is idle, and the capture does not tell why",
       .evidence = fmt::format("It was idle for {}{}.",
                               context.Cost(gpu.split.idle() - gpu.start_up.idle()),
                               top.total && top.cause.part != Part::kUnknown
                                   ? fmt::format(", most of all {}", Describe(top.cause.part))
                               : has_calls ? ""
                                           : ", and the capture holds no CUDA calls"),
       .advice = has_calls ? "Look at the gaps with gputap view. A wait for another stream, GPU or "
                             "process leaves no trace on the host."
                           : "Record the job again with gputap's default sources, which tell what "
                             "the host does meanwhile.",
       .gain = left},
      top);
}

}  // namespace gputap

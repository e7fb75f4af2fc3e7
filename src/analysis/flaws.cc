#include "analysis/flaws.h"

#include "analysis/time/hidden_loops.h"
#include "base/text.h"
#include "capture/nesting.h"
#include "frameworks/kernel_names.h"

namespace gputap {
namespace {

// A stream runs its kernels in turn. One may start a little early, and those of a graph side by
// side, but none outlasts several that were launched after it.
std::optional<std::string> FindOverrun(const Capture& capture) {
  constexpr size_t kFewestCovered = 3;
  struct Cover {
    const Kernel* kernel = nullptr;
    size_t covered = 0;
  };
  std::vector<Cover> by_stream(capture.streams.size());
  Cover worst;
  size_t count = 0;
  for (const Kernel& kernel : capture.kernels) {
    Cover& cover = by_stream[kernel.stream];
    if (cover.kernel && kernel.end >= cover.kernel->end) cover = {};
    if (kernel.graph || kernel.call == kNone ||
        capture.calls[kernel.call].kind != CallKind::kLaunch)
      continue;
    if (!cover.kernel) {
      cover.kernel = &kernel;
      continue;
    }
    count += ++cover.covered == kFewestCovered;
    if (cover.covered > worst.covered) worst = cover;
  }
  if (!count) return std::nullopt;
  return fmt::format(
      "a run of {} covers {} later kernels of its stream, so its length of {} cannot be right{}",
      ShortKernelName(capture.strings[capture.configs[worst.kernel->config].name]), worst.covered,
      FormatDuration(worst.kernel->end - worst.kernel->start),
      count > 1 ? fmt::format("; {} kernels are like that", FormatCount(count)) : "");
}

// The recorder counts what it loses. Launches after the last kernel may have been still queued, and
// those in a stream capture run nothing.
std::optional<std::string> FindLostKernels(const Capture& capture) {
  if (!capture.recordings.empty()) return std::nullopt;
  std::vector<bool> has_work(capture.calls.size());
  uint32_t last = capture.kernels.empty() ? capture.calls.size() : 0;
  for (const Kernel& kernel : capture.kernels) {
    if (kernel.call == kNone) continue;
    has_work[kernel.call] = true;
    last = std::max(last, kernel.call);
  }
  OuterCorrelations correlations(capture);
  size_t lost = 0;
  int captures = 0;
  for (uint32_t i = 0; i < last; ++i) {
    const Call& call = capture.calls[i];
    if (!correlations.Of(call)) continue;
    if (call.kind == CallKind::kLaunch) lost += !captures && !has_work[i];
    if (call.kind != CallKind::kOther) continue;
    const std::string& name = capture.strings[call.name];
    captures =
        std::max(0, captures + Contains(name, "BeginCapture") - Contains(name, "EndCapture"));
  }
  if (!lost) return std::nullopt;
  return fmt::format("{} no kernel record, so the GPU was busier than shown",
                     lost == 1 ? "1 launch has" : FormatCount(lost) + " launches have");
}

std::optional<std::string> FindUnrecordedTurns(const Model& model) {
  Nanos time = 0;
  for (const Track& track : FindHiddenLoops(model)) {
    for (const Interval& turns : track.intervals()) time += turns.duration();
  }
  if (!time) return std::nullopt;
  return fmt::format(
      "a CUDA graph seems to hold a loop, of which only the last turn is recorded after an attach; "
      "the other {} count as compute, but belong to no kernel",
      FormatDuration(time));
}

}  // namespace

std::vector<std::string> FindFlaws(const Model& model) {
  const Capture& capture = model.capture;
  std::vector<std::string> flaws;
  for (const Notice& notice : capture.notices) {
    if (notice.process == kNone) flaws.push_back(capture.strings[notice.text]);
  }
  for (const auto& flaw :
       {FindOverrun(capture), FindLostKernels(capture), FindUnrecordedTurns(model)}) {
    if (flaw) flaws.push_back(*flaw);
  }
  for (const Recording& recording : capture.recordings) {
    if (recording.release == Release::kNotEntered &&
        !capture.FindProperty(recording.process, "gpu.shared").empty())
      flaws.emplace_back("other processes use the GPU too, and its busy time includes theirs");
  }
  return flaws;
}

}  // namespace gputap

#include "model/compiling.h"

#include "frameworks/compilers.h"

namespace gputap {
namespace {

bool AnyStackCompiles(const Model& model) {
  for (StackId stack = 0; stack < model.capture.stacks.size(); ++stack) {
    if (model.Read(stack).compiles) return true;
  }
  return false;
}

}  // namespace

std::vector<Track> FindCompiling(const Model& model) {
  const Capture& capture = model.capture;
  std::vector<std::vector<Interval>> stretches(capture.processes.size());
  const auto add = [&](uint32_t thread, Nanos start, Nanos end, StackId stack) {
    const uint32_t process = model.ProcessOf(thread);
    if (model.LaunchesKernels(thread) || thread == model.process(process).main_thread)
      stretches[process].push_back({start, end, model.Read(stack).site});
  };
  for (const Range& range : capture.ranges) {
    if (model.Read(range.stack).compiles || IsCompilingRange(capture.strings[range.name]))
      add(range.thread, range.start, range.end, range.stack);
  }
  if (AnyStackCompiles(model)) {
    for (const HostSample& sample : capture.host_samples) {
      if (model.Read(sample.stack).compiles)
        add(sample.thread, sample.start, sample.end, sample.stack);
    }
    std::vector<std::optional<Nanos>> last_ends(capture.threads.size());  // while it compiles
    for (const Call& call : capture.calls) {
      const bool compiles = model.Read(call.stack).compiles;
      std::optional<Nanos>& last_end = last_ends[call.thread];
      if (compiles) add(call.thread, last_end.value_or(call.start), call.end, call.stack);
      last_end = compiles ? std::optional(call.end) : std::nullopt;
    }
  }
  std::vector<Track> tracks(stretches.size());
  for (size_t process = 0; process < tracks.size(); ++process) {
    std::ranges::stable_sort(stretches[process], {}, &Interval::start);
    for (const Interval& one : stretches[process]) tracks[process].Add(one.start, one.end, one.row);
  }
  return tracks;
}

SiteId GraphBreakBetween(const Model& model, uint32_t call_before, uint32_t call_after) {
  if (call_before == kNone || call_after == kNone) return 0;
  const StackReading& before = model.Read(model.capture.calls[call_before].stack);
  const StackReading& after = model.Read(model.capture.calls[call_after].stack);
  if (before.compiles || after.compiles) return 0;
  if (before.region == Region::kOutside || after.region == Region::kOutside) return 0;
  if (before.region != after.region)
    return before.region == Region::kEager ? before.site : after.site;
  if (before.site == after.site || before.region == Region::kEager) return 0;
  return after.resumes ? after.site : before.resumes ? before.site : 0;
}

}  // namespace gputap

#include "analysis/diff/outside_steps.h"

#include "model/durations.h"

namespace gputap {
namespace {

// The runs of one kernel or copy.
struct Runs {
  Nanos inside = 0, outside = 0;
  uint64_t inside_count = 0, outside_count = 0;
};

struct GpuTotals {
  Nanos start = kForever, end = INT64_MIN;
  Nanos busy_outside = 0;
  // That of work which the steps launched, but which ran after their time on the GPU.
  Nanos late = 0;
};

}  // namespace

OutsideSteps MeasureOutsideSteps(const Model& model, const Scope& steps) {
  const Capture& capture = model.capture;
  IdsMap<Runs> runs;
  std::vector<GpuTotals> gpus(capture.devices.size());
  const auto time_in_steps = [&](uint32_t process, Nanos start, Nanos end) {
    Nanos time = 0;
    steps.ForEachPiece(process, start, end, [&](Nanos from, Nanos until) { time += until - from; });
    return time;
  };
  ForEachWork(capture, [&]<class Work>(const Work& work) {
    if (work.start < steps.window().start || work.start >= steps.window().end) return;
    const uint32_t device = capture.streams[work.stream].device,
                   process = capture.devices[device].process;
    Ids key{device, model.SiteOf(work)};
    if constexpr (std::is_same_v<Work, Kernel>) {
      key[2] = work.config;
    } else {
      key[2] = kNone - static_cast<uint32_t>(work.kind);
    }
    GpuTotals& gpu = gpus[device];
    const Nanos from = std::clamp(gpu.end, work.start, work.end);
    const Nanos outside = work.end - from - time_in_steps(process, from, work.end);
    gpu.busy_outside += outside;
    gpu.start = std::min(gpu.start, work.start);
    gpu.end = std::max(gpu.end, work.end);
    Runs& own = runs[key];
    const bool is_inside = steps.Holds(work);
    (is_inside ? own.inside : own.outside) += work.end - work.start;
    ++(is_inside ? own.inside_count : own.outside_count);
    if (is_inside) gpu.late += outside;
  });
  OutsideSteps found;
  for (const auto& [key, own] : runs)
    found.extra_work +=
        own.outside - static_cast<Nanos>(Share(own.inside, own.inside_count) * own.outside_count);
  for (uint32_t device = 0; device < gpus.size(); ++device) {
    const GpuTotals& gpu = gpus[device];
    if (gpu.start > gpu.end) continue;
    found.span += gpu.end - gpu.start;
    found.extra_work += gpu.late;
    found.idle += gpu.end - gpu.start -
                  time_in_steps(capture.devices[device].process, gpu.start, gpu.end) -
                  gpu.busy_outside;
  }
  return found;
}

}  // namespace gputap

#include "analysis/processes.h"

#include "model/durations.h"

namespace gputap {
namespace {

// A property of the whole capture holds for each process that has none of its own.
void AddProperties(const Capture& capture, std::vector<ProcessReport>& processes) {
  for (const Property& property : capture.properties) {
    if (property.process != kNone) continue;
    for (ProcessReport& process : processes)
      process.properties[capture.strings[property.key]] = capture.strings[property.value];
  }
  for (const Property& property : capture.properties) {
    if (property.process == kNone) continue;
    processes[property.process].properties[capture.strings[property.key]] =
        capture.strings[property.value];
  }
}

void AddSteps(const ProcessSteps& all, const std::vector<Step>& chosen, ProcessReport& process) {
  process.steps = {chosen, all.list.empty() ? "" : all.found_from, all.is_certain};
  if (!all.list.empty()) {
    process.first_step = all.list.front().number;
    process.last_step = all.list.back().number;
  }
  std::vector<Nanos> on_host, on_gpu;
  for (const Step& step : chosen) {
    on_host.push_back(step.duration());
    on_gpu.push_back(step.on_gpu.duration());
    process.slow_steps += step.is_slow();
    process.slow_excess += step.excess;
  }
  process.median_step = Median(std::move(on_host));
  process.median_on_gpu = Median(std::move(on_gpu));
}

}  // namespace

std::vector<ProcessReport> DescribeProcesses(const Model& model, const Scope& scope) {
  const Capture& capture = model.capture;
  std::vector<ProcessReport> processes;
  for (uint32_t i = 0; i < capture.processes.size(); ++i) {
    ProcessReport& report = processes.emplace_back(capture.processes[i], model.process(i).job);
    report.process.host = model.Name(report.process.host);
    report.process.command = model.Name(report.process.command);
    report.is_window = model.process(i).is_window;
    AddSteps(model.process(i).steps, scope.steps(i), report);
  }
  AddProperties(capture, processes);
  for (const Notice& notice : capture.notices) {
    if (notice.process == kNone) continue;
    std::vector<std::string>& notices = processes[notice.process].notices;
    if (!std::ranges::count(notices, capture.strings[notice.text]))
      notices.push_back(capture.strings[notice.text]);
  }
  for (const Recording& recording : capture.recordings) {
    ProcessReport& process = processes[recording.process];
    if (recording.release != Release::kNotEntered || !process.traced)
      process.release = recording.release;
    process.dropped += recording.dropped;
    process.traced += std::max<Nanos>(0, recording.end - recording.start);
    process.cost += recording.cost;
    process.longest_pause = std::max(process.longest_pause, recording.longest_pause);
  }
  return processes;
}

}  // namespace gputap

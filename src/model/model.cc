#include "model/model.h"

#include "base/parallel.h"
#include "frameworks/range_names.h"
#include "model/job_kinds.h"
#include "model/start_up.h"

namespace gputap {

Model::Model(const Capture& capture, const ModelOptions& options, std::shared_ptr<Places> places)
    : capture(capture), places_(std::move(places)), processes_(capture.processes.size()) {
  auto steps = StartInParallel(capture.calls.size(),
                               [&] { return FindSteps(capture, options.step_marker); });
  FindMainThreads();
  stacks_ = ReadStacks(capture, *places_);
  std::vector<uint32_t> main_threads;
  for (const ProcessModel& process : processes_) main_threads.push_back(process.main_thread);
  origins_ = FindOrigins(capture, stacks_, main_threads, *places_);
  InternNames();
  FindKinds(options);
  ClassifyCalls();
  extent_ = ExtentOf(capture);
  const std::vector<JobKind> jobs = FindJobKinds(capture);
  std::vector<ProcessSteps> found = steps.get();
  const std::vector<Nanos> start_up_ends = FindStartUpEnds(capture, found);
  for (const Recording& recording : capture.recordings)
    processes_[recording.process].is_window |= recording.release != Release::kJobExited;
  for (size_t i = 0; i < processes_.size(); ++i) {
    if (!processes_[i].is_window) processes_[i].start_up_end = start_up_ends[i];
    processes_[i].job = jobs[i];
    processes_[i].steps = std::move(found[i]);
  }
}

void Model::ClassifyCalls() {
  using enum CallKind;
  launches_kernels_.resize(capture.threads.size());
  for (uint32_t i = 0; i < capture.calls.size(); ++i) {
    const CallKind kind = capture.calls[i].kind;
    if (IsLaunch(kind)) {
      launches_kernels_[capture.calls[i].thread] = true;
    } else if (kind == kSynchronize || kind == kCopy || kind == kAllocate || kind == kFree ||
               kind == kLoadModule) {
      blocking_calls_.push_back(i);
    }
  }
}

void Model::FindMainThreads() {
  for (uint32_t i = 0; i < capture.threads.size(); ++i) {
    const Thread& thread = capture.threads[i];
    const Process& process = capture.processes[thread.process];
    if (thread.tid == process.pid || (thread.tid && thread.tid == process.inner_pid))
      processes_[thread.process].main_thread = i;
  }
}

void Model::InternNames() {
  std::vector<bool> is_details(capture.strings.size());
  for (const Range& range : capture.ranges) is_details[range.details] = true;
  for (const Call& call : capture.calls) is_details[call.arguments] = true;
  for (const CapturedNode& node : capture.captured_nodes) is_details[node.arguments] = true;
  for (StringId id = 0; id < capture.strings.size(); ++id)
    names_.push_back(is_details[id] ? 0 : places_->names.Intern(capture.strings[id]));
  for (const Frame& frame : capture.frames) frame_lines_.push_back(places_->LineOf(capture, frame));
  for (uint32_t i = 0; i < capture.ranges.size(); ++i) {
    const Range& range = capture.ranges[i];
    if (!IsDataLoaderRange(capture.strings[range.name])) continue;
    Site site = places_->site(stacks_[range.stack].site);
    site.range = names_[range.name];
    loader_sites_[i] = places_->SiteOf(site);
  }
}

void Model::FindKinds(const ModelOptions& options) {
  std::unordered_map<StringId, WorkKind> by_name;
  for (const LaunchConfig& config : capture.configs) {
    const auto [known, added] = by_name.try_emplace(config.name);
    const std::string& name = capture.strings[config.name];
    if (added)
      known->second = gputap::IsCommunication(name, options.communication)
                          ? WorkKind::kCommunication
                          : KindOfKernel(name);
    kinds_.push_back(known->second);
  }
}

uint32_t Model::FirstLaunchFrom(uint32_t process, Nanos time) const {
  const std::vector<Call>& calls = capture.calls;
  const auto launch = std::find_if(
      std::ranges::lower_bound(calls, time, {}, &Call::start), calls.end(),
      [&](const Call& call) { return IsLaunch(call.kind) && ProcessOf(call.thread) == process; });
  return launch == calls.end() ? kNone : launch - calls.begin();
}

std::vector<Step> Model::AllSteps() const {
  std::vector<Step> steps;
  for (const ProcessModel& process : processes_)
    steps.insert(steps.end(), process.steps.list.begin(), process.steps.list.end());
  return steps;
}

Device Model::DeviceOf(uint32_t index) const {
  Device device = capture.devices[index];
  for (StringId* text : {&device.name, &device.uuid, &device.pci_bus_id}) *text = Name(*text);
  return device;
}

StringId Model::OperatorOf(const Origin& origin) const {
  const RangePath& path = origins_.paths[origin.path];
  if (origin.operation && !path.operation) return places_->operation(origin.operation).name;
  return origins_.paths[path.operation ? path.operation : path.backward_node].name;
}

WorkKind Model::KindOf(const Kernel& kernel) const {
  const Origin& origin = OriginOf(kernel);
  const WorkKind by_name = kinds_[kernel.config], by_range = origins_.paths[origin.path].work;
  if (by_name == WorkKind::kCommunication) return by_name;
  if (by_range == WorkKind::kOptimizer) return by_range;
  if (by_name != WorkKind::kOther) return by_name;
  return by_range != WorkKind::kOther ? by_range : places_->operation(origin.operation).kind;
}

StepFinder::StepFinder(const Model& model)
    : model_(model), on_host_(model.capture.processes.size()), on_gpu_(on_host_.size()) {
  for (uint32_t process = 0; process < on_host_.size(); ++process) {
    for (uint32_t index = 0; const Step& step : model.process(process).steps.list) {
      on_host_[process].Add(step.start, step.end, index);
      on_gpu_[process].Add(step.on_gpu.start, step.on_gpu.end, index++);
    }
  }
}

}  // namespace gputap

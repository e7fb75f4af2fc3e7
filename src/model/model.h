// What a capture means. It is built once and never changed, and every report, query, export and
// page takes its steps, lines, operators, modules and kinds from here, so that they cannot
// disagree.
//
//   Model model(capture);
//   for (const Kernel& kernel : capture.kernels) {
//     model.KindOf(kernel);                        // matmul
//     model.OriginOf(kernel).site;                 // train.py:12, inside aten::mm
//   }
//   model.process(0).steps;
//
// Names and lines are ids of Places, which the models of many ranks can share.
#pragma once

#include <memory>

#include "capture/slice.h"
#include "frameworks/frames.h"
#include "model/origins.h"
#include "model/steps/steps.h"

namespace gputap {

// What gputap cannot know by itself.
struct ModelOptions {
  std::string step_marker;
  std::vector<std::string> communication;  // more parts of kernels' names
};

// What sort of program a process is.
struct JobKind {
  Framework framework = Framework::kOther;
  bool trains = false;
  bool serves = false;            // it runs a known serving engine
  bool keeps_tracebacks = false;  // as anomaly detection does
};

struct ProcessModel {
  uint32_t main_thread = kNone;
  JobKind job;
  ProcessSteps steps;
  // A trace of a whole program may begin with work that never comes again. This is when that
  // ended on the GPU.
  Nanos start_up_end = INT64_MIN;
  // The user, and not the job, decided when the capture begins and ends.
  bool is_window = false;
};

class Model {
 public:
  // The capture must be finished, and outlive the model.
  explicit Model(const Capture& capture, const ModelOptions& options = {},
                 std::shared_ptr<Places> places = std::make_shared<Places>());

  const Places& places() const { return *places_; }
  std::shared_ptr<const Places> shared_places() const { return places_; }
  // For any string of the capture but a range's details and a call's arguments.
  StringId Name(StringId id) const { return names_[id]; }
  // With the names of Places.
  Device DeviceOf(uint32_t index) const;
  LineId LineOfFrame(uint32_t frame) const { return frame_lines_[frame]; }

  // From the first event's start to the last one's end.
  const TimeSpan& extent() const { return extent_; }

  const ProcessModel& process(uint32_t index) const { return processes_[index]; }
  // Process by process.
  std::vector<Step> AllSteps() const;
  uint32_t ProcessOf(uint32_t thread) const { return capture.threads[thread].process; }
  bool LaunchesKernels(uint32_t thread) const { return launches_kernels_[thread]; }
  // The row of the process's first call from then on that launches a kernel or graph, or kNone.
  uint32_t FirstLaunchFrom(uint32_t process, Nanos time) const;
  // The calls that synchronise, copy, allocate, free or load code. Any of them may hold the host
  // up.
  const std::vector<uint32_t>& blocking_calls() const { return blocking_calls_; }

  const StackReading& Read(StackId stack) const { return stacks_[stack]; }
  const Origins& origins() const { return origins_; }
  // `call` may be kNone.
  const Origin& OriginOf(uint32_t call) const {
    return origins_.all[call == kNone ? 0 : origins_.by_call[call]];
  }
  SiteId SiteOf(uint32_t call) const { return OriginOf(call).site; }
  const RangePath& PathOf(uint32_t call) const { return origins_.paths[OriginOf(call).path]; }
  // That of its call, or in a graph that was seen being built, of the call that made its node.
  const Origin& OriginOf(const Kernel& kernel) const { return origins_.all[OriginIndexOf(kernel)]; }
  const Origin& OriginOf(const Copy& copy) const { return origins_.all[OriginIndexOf(copy)]; }
  template <class Work>
  uint32_t OriginIndexOf(const Work& work) const {
    if (const NodeOrigin* node = NodeOf(work)) return node->origin;
    return work.call == kNone ? 0 : origins_.by_call[work.call];
  }
  SiteId SiteOf(const Kernel& kernel) const { return OriginOf(kernel).site; }
  SiteId SiteOf(const Copy& copy) const { return OriginOf(copy).site; }
  // Null for any other work.
  const NodeOrigin* NodeOf(const Kernel& kernel) const {
    return kernel.graph ? FindNode(kernel, capture.configs[kernel.config].name) : nullptr;
  }
  const NodeOrigin* NodeOf(const Copy& copy) const {
    return copy.graph ? FindNode(copy, 0) : nullptr;
  }
  // The innermost operator, or else backward node. 0 for none.
  StringId OperatorOf(const Origin& origin) const;
  // Of a data loader's range, where no sample tells more.
  SiteId SiteOfLoader(uint32_t range) const { return loader_sites_.at(range); }

  bool IsCommunication(uint32_t config) const { return kinds_[config] == WorkKind::kCommunication; }
  WorkKind KindOf(const Kernel& kernel) const;
  WorkKind KindOf(const Copy&) const { return WorkKind::kDataMovement; }

  const Capture& capture;

 private:
  template <class Work>
  const NodeOrigin* FindNode(const Work& work, StringId kernel) const {
    if (!origins_.by_node.size()) return nullptr;
    const auto found = origins_.by_node.find(
        Ids{capture.ProcessOfStream(work.stream), work.graph, work.graph_node});
    return found != origins_.by_node.end() && found->second.kernel == kernel ? &found->second
                                                                             : nullptr;
  }
  void InternNames();
  void FindMainThreads();
  void ClassifyCalls();
  void FindKinds(const ModelOptions& options);

  std::shared_ptr<Places> places_;
  std::vector<StringId> names_;
  std::vector<LineId> frame_lines_;
  TimeSpan extent_;
  std::vector<ProcessModel> processes_;
  std::vector<bool> launches_kernels_;  // by thread
  std::vector<uint32_t> blocking_calls_;
  std::vector<StackReading> stacks_;
  Origins origins_;
  std::unordered_map<uint32_t, SiteId> loader_sites_;
  std::vector<WorkKind> kinds_;  // by launch configuration
};

// Tells which step GPU work belongs to: the one that launched it, or where the launch is missing,
// the one in whose time on the GPU it started. Each thread needs one of its own.
class StepFinder {
 public:
  explicit StepFinder(const Model& model);

  // Null outside the steps.
  template <class Work>
  const Step* StepOf(const Work& work) const {
    const uint32_t process = model_.capture.ProcessOfStream(work.stream);
    const Interval* found = work.call == kNone
                                ? on_gpu_[process].At(work.start)
                                : on_host_[process].At(model_.capture.calls[work.call].start);
    return found ? &model_.process(process).steps.list[found->row] : nullptr;
  }

 private:
  const Model& model_;
  std::vector<Track> on_host_, on_gpu_;  // by process
};

}  // namespace gputap

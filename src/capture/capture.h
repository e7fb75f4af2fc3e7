// What happened, as recordings and imports give it. What it means is in model/model.h.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "capture/rows.h"

namespace gputap {

// Each distinct string once. A view into the pool stays valid until its string is forgotten.
class StringPool {
 public:
  StringPool() { Intern(""); }
  StringPool(const StringPool& other) { *this = other; }
  StringPool& operator=(const StringPool& other);
  StringPool(StringPool&&) = default;
  StringPool& operator=(StringPool&&) = default;

  StringId Intern(std::string_view text);
  std::optional<StringId> Find(std::string_view text) const;
  // Its id will be given to another string.
  void Forget(StringId id);
  const std::string& operator[](StringId id) const { return strings_[id]; }
  size_t size() const { return strings_.size(); }
  // Of the strings that are not forgotten.
  size_t count() const { return ids_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  std::deque<std::string> strings_;
  std::unordered_map<std::string_view, StringId> ids_;
  std::vector<StringId> free_ids_;
  size_t bytes_ = 0;
};

// The tables that grow with time. A recorder handles them in batches.
struct Events {
  std::vector<Kernel> kernels;
  std::vector<Copy> copies;
  std::vector<Unfinished> unfinished;
  std::vector<Call> calls;
  std::vector<Range> ranges;
  std::vector<MemoryEvent> memory;
  std::vector<HostSample> host_samples;
  std::vector<CounterSample> counters;
  std::vector<Recording> recordings;
  std::vector<Incident> incidents;
  std::vector<MarkedStep> steps;
  std::vector<RankStatus> rank_status;
  std::vector<CallWait> waits;
  std::vector<MemoryEvent> failed_allocations;  // `bytes` were asked for, and are no address's

  // Calls `visit` with a pointer to each member above. Every row has a `start`.
  template <class Visitor>
  static void ForEachTable(Visitor visit) {
    visit(&Events::kernels);
    visit(&Events::copies);
    visit(&Events::unfinished);
    visit(&Events::calls);
    visit(&Events::ranges);
    visit(&Events::memory);
    visit(&Events::host_samples);
    visit(&Events::counters);
    visit(&Events::recordings);
    visit(&Events::incidents);
    visit(&Events::steps);
    visit(&Events::rank_status);
    visit(&Events::waits);
    visit(&Events::failed_allocations);
  }
};

// Equal strings have equal ids. Equal frames, stacks and configs may not, once captures are merged.
struct Capture : Events {
  StringPool strings;
  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<Device> devices;
  std::vector<Stream> streams;
  std::vector<Frame> frames;
  std::vector<StackNode> stacks{StackNode{}};
  std::vector<LaunchConfig> configs;
  std::vector<CounterTrack> counter_tracks;
  std::vector<CapturedNode> captured_nodes;
  std::vector<CompiledKernel> compiled_kernels;
  std::vector<KernelProfile> profiles;
  std::vector<KernelMetric> metrics;
  std::vector<InstructionSample> instructions;
  std::vector<Property> properties;
  std::vector<Notice> notices;

  // False when the file was cut off, or the job or the recorder died.
  bool complete = true;

  uint32_t ProcessOfStream(uint32_t stream) const {
    return devices[streams[stream].device].process;
  }
  // Empty when absent. `process` is kNone for a property of the whole capture.
  std::string_view FindProperty(uint32_t process, std::string_view key) const;
  // Innermost first.
  std::vector<Frame> FramesOf(StackId stack) const;
};

// Calls `visit` with each Kernel and each Copy, in order of start.
template <class Visitor>
void ForEachWork(const Capture& capture, Visitor visit) {
  auto copy = capture.copies.begin();
  for (const Kernel& kernel : capture.kernels) {
    for (; copy != capture.copies.end() && copy->start < kernel.start; ++copy) visit(*copy);
    visit(kernel);
  }
  for (; copy != capture.copies.end(); ++copy) visit(*copy);
}

// Makes a capture ready for analysis: sorts each event table by start (enclosing ranges and calls
// first), and links GPU work to the calls that launched it.
void Finish(Capture& capture);

// Adds everything in `other`, as processes of their own. Call Finish() after the last.
void Merge(Capture& capture, Capture other);

}  // namespace gputap

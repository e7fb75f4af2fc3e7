#pragma once

#include <cupti.h>

#include <vector>

#include "agent/context.h"
#include "agent/probes.h"
#include "bpf/runner.h"

namespace gputap::agent {

struct OpenRange {
  uint64_t id;
  bpf::Name name;
  Nanos start;
  uint32_t thread;
  wire::RangeType type;
  bool recorded;
};

// Turns what one thread's hooks see into probes' events. Each On...() comes before the hook writes
// its record, and is false when that is to be left out.
class ThreadProbes final : public bpf::Runner {
 public:
  ThreadProbes(std::shared_ptr<Probes> probes, Context& context)
      : Runner(probes->runtime(), true), probes_(std::move(probes)), context_(context) {}

  Probes& shared() { return *probes_; }
  bool Has(bpf::Hook hook) const { return runtime().On(hook); }

  void OnBegin();
  bool OnKernel(const CUpti_ActivityKernel9& kernel, const wire::GpuWork& work);
  bool OnCopy(const wire::CopyRecord& copy);
  // `key` stands for the name. `event` has all but that and the thread.
  bool OnLaunch(Key key, const char* symbol, gputap_launch event);
  bool OnCall(bpf::Hook hook, Key key, std::string_view name, gputap_call event);
  bool OnMemory(const wire::MemoryRecord& record);
  bool OnRangeBegin(wire::RangeType type, uint64_t id, std::string_view name, Nanos time);
  bool OnRangeEnd(wire::RangeEndRecord& record);

 private:
  Nanos Now() override { return context_.Now(); }
  uint64_t Stack() override;
  void Emit(const bpf::Output& output) override;

  template <class Event>
  bool Keeps(bpf::Hook hook, bpf::Name name, Nanos time, const Event& event) {
    hook_ = hook;
    time_ = time;
    return !Fire(hook, name, event);
  }
  bpf::Name Label(bpf::Hook hook, std::string_view label);
  bpf::Name KernelName(bpf::Hook hook, Key key, const char* symbol);
  std::optional<OpenRange> TakeOpenRange(uint64_t id, bool pop);

  const std::shared_ptr<Probes> probes_;
  Context& context_;
  bpf::Hook hook_ = bpf::Hook::kBegin;
  Nanos time_ = 0;
  std::vector<OpenRange> pushed_;
};

inline void EndRange(Context& context, uint64_t id, bool pop) {
  wire::RangeEndRecord record{context.Now(), id, pop};
  if (!context.probes || context.probes->OnRangeEnd(record)) context.ring.Append(record);
}

}  // namespace gputap::agent

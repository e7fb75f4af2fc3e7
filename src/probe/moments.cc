#include "probe/moments.h"

#include "capture/nesting.h"

namespace gputap::probe {
namespace {

using bpf::Hook;

// At one time, things end from the inside out, and then begin from the outside in. What has no
// length ends after that.
enum Phase : uint64_t {
  kCallEnds,
  kRangeEnds,
  kRangeBegins,
  kCallBegins,
  kLaunches,
  kInstants,
  kEmptyCallEnds,
  kEmptyRangeEnds,
  kWorkEnds
};

class Lister {
 public:
  Lister(const Capture& capture, const std::set<Hook>& hooks)
      : capture_(capture), moments_(capture.processes.size()) {
    for (const Hook hook : hooks) wanted_[static_cast<size_t>(hook)] = true;
  }

  std::vector<std::vector<Moment>> List() {
    for (row_ = 0; row_ < capture_.kernels.size(); ++row_)
      AddWork(capture_.kernels[row_], Hook::kKernel);
    for (row_ = 0; row_ < capture_.copies.size(); ++row_) {
      const Copy& copy = capture_.copies[row_];
      AddWork(copy, copy.kind == CopyKind::kMemset ? Hook::kMemset : Hook::kMemcpy);
    }
    OuterCorrelations outer(capture_);
    for (row_ = 0; row_ < capture_.calls.size(); ++row_) AddCall(capture_.calls[row_], outer);
    for (row_ = 0; row_ < capture_.ranges.size(); ++row_) AddRange(capture_.ranges[row_]);
    for (row_ = 0; row_ < capture_.memory.size(); ++row_) {
      const MemoryEvent& event = capture_.memory[row_];
      if (event.address)
        Add(ProcessOf(event), event.bytes > 0 ? Hook::kAlloc : Hook::kFree, event.start, kInstants);
    }
    return std::move(moments_);
  }

 private:
  uint32_t ProcessOf(const auto& row) const { return capture_.threads[row.thread].process; }

  void Add(uint32_t process, Hook hook, Nanos time, Phase phase, bool inner_first = false) {
    if (wanted_[static_cast<size_t>(hook)])
      moments_[process].push_back({time, phase << 32 | (inner_first ? ~row_ : row_), row_, hook});
  }

  void AddWork(const auto& work, Hook hook) {
    Add(capture_.ProcessOfStream(work.stream), hook, work.end, kWorkEnds);
  }

  void AddCall(const Call& call, OuterCorrelations& outer) {
    const uint32_t process = ProcessOf(call);
    const bool is_outer = outer.Of(call) == call.correlation;
    Add(process, Hook::kCallEnter, call.start, kCallBegins);
    if (is_outer && IsLaunch(call.kind)) Add(process, Hook::kLaunch, call.start, kLaunches);
    Add(process, Hook::kCallExit, call.end, call.end > call.start ? kCallEnds : kEmptyCallEnds,
        true);
  }

  void AddRange(const Range& range) {
    if (range.kind == RangeKind::kPythonFunction) return;
    const uint32_t process = ProcessOf(range);
    if (range.kind == RangeKind::kMark) return Add(process, Hook::kMark, range.start, kInstants);
    const bool op = range.kind == RangeKind::kOperator || range.kind == RangeKind::kBackward;
    Add(process, op ? Hook::kOpBegin : Hook::kRangeBegin, range.start, kRangeBegins);
    if (range.open) return;
    Add(process, op ? Hook::kOpEnd : Hook::kRangeEnd, range.end,
        range.end > range.start ? kRangeEnds : kEmptyRangeEnds, true);
  }

  const Capture& capture_;
  std::vector<std::vector<Moment>> moments_;
  bool wanted_[bpf::kHookCount] = {};
  uint32_t row_ = 0;
};

}  // namespace

std::vector<std::vector<Moment>> MomentsOf(const Capture& capture, const std::set<Hook>& hooks) {
  return Lister(capture, hooks).List();
}

}  // namespace gputap::probe

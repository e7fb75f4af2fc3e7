// Says why a GPU was idle. The rules are in docs/report.md.
#pragma once

#include "analysis/time/split.h"

namespace gputap {

constexpr Nanos kShortestStall = 100 * kMicrosecond;
// Queued kernels follow each other more closely than this, unless one waits for an event.
constexpr Nanos kLongestHandover = 30 * kMicrosecond;

struct Gap {
  uint32_t device = 0;
  Nanos start = 0, end = 0;
  uint32_t call_before = kNone;  // what launched the work on either side
  uint32_t call_after = kNone;
  bool changes_stream = false;
  bool launches_nothing = false;  // no work follows, and the host is known to have launched none

  bool host_is_seen() const { return call_after != kNone || launches_nothing; }
};

struct IdlePiece {
  Nanos start = 0, end = 0;
  Cause cause;
};

// What a thread was doing, if the GPU was waiting for it. `stack` is the one to blame.
Cause CauseOfSample(const Model& model, const HostSample& sample, StackId stack);

class IdleCauses {
 public:
  explicit IdleCauses(const Model& model);

  // Pieces that cover the gap, valid until the next call. A GPU's gaps must come in time order.
  const std::vector<IdlePiece>& Explain(const Gap& gap);

 private:
  struct Host {
    Track loading;  // of ranges
    Track driver;   // of calls that allocate, free or load code
    Track waiting;  // of calls that may wait for the GPU
    Track no_requests;
  };
  // How far ahead the host would be, had it not waited for the GPU.
  struct LostLead {
    Nanos time = 0;
    Cause cause;
  };

  uint32_t MainThread() const { return model_.process(process_).main_thread; }
  void NoteWait();
  void AfterLoading(Nanos start, Nanos end);
  void AfterDriver(Nanos start, Nanos end);
  void Running(Nanos start, Nanos end, const Cause* seen);
  void BetweenLaunches(Nanos start, Nanos end, const Cause* seen);
  Nanos StartOfSlowLaunch() const;
  void Sampled(Nanos start, Nanos end, const Cause& seen);
  Cause Interpret(const HostSample& sample);
  SiteId LoaderSite(Nanos start, Nanos end, uint32_t range);
  void Add(Nanos start, Nanos end, const Cause& cause);
  void AddWithRequests(Nanos start, Nanos end, Cause cause);
  void AddPiece(Nanos start, Nanos end, const Cause& cause);

  const Model& model_;
  const Capture& capture_;
  const std::vector<Track> samples_;    // by thread
  const std::vector<Track> compiling_;  // by process; its rows are sites
  std::vector<Track> host_work_;        // by thread; its rows are sites
  std::vector<Host> hosts_;             // by process
  std::vector<LostLead> leads_;         // by device
  IdsMap<Cause> like_gaps_;           // what was last seen in a gap of this length before this site
  std::vector<SiteId> loader_sites_;  // by process: where it was last seen loading

  // Of the gap in hand.
  Gap gap_;
  SiteId graph_break_ = 0;
  uint32_t process_ = 0;
  uint32_t thread_ = kNone;
  std::vector<IdlePiece> pieces_;
};

}  // namespace gputap

#pragma once

#include "capture/builder.h"
#include "record/triggers/live_steps.h"
#include "record/triggers/request_waits.h"

namespace gputap {

// Watches batches for slow steps, idle GPUs, hangs and failed allocations.
class Watchdog {
 public:
  Watchdog(const RecordOptions& options, const DumpRules& rules, CaptureBuilder& builder)
      : options_(options),
        rules_(rules),
        builder_(builder),
        request_waits_(options.flight.idle_functions) {}

  std::vector<Incident> Observe(const Batch& batch);
  void OnJobEnded(uint32_t process);
  // Marks the names that it still needs, and forgets the rest.
  void ExpireNames(UsedRows& used);

  // An incident that is not known yet may have begun as early as this.
  Nanos WatchingSince(Nanos now) const;
  uint64_t steps() const { return steps_; }
  Nanos longest_request_wait() const { return request_waits_.longest(); }

 private:
  // The latest lengths of one kind of step.
  class Lengths {
   public:
    void Add(Nanos length);
    Nanos Median() const;
    uint64_t count() const { return count_; }

   private:
    std::vector<Nanos> latest_;
    uint64_t count_ = 0;
  };

  struct Watched {
    LiveSteps steps;
    std::unordered_map<uint64_t, Lengths> kinds;
    uint64_t step_count = 0;
    uint64_t commonest_kind = 0;
    Nanos longest = 0;
    Nanos last_step_end = 0;
    Nanos first_seen = 0;
    Call last_call;  // of a launching thread, once there is one
    uint32_t last_launch = 0;
    uint32_t last_finished = 0;
    bool hang_reported = false;
    bool ended = false;
    bool outside = false;
  };

  struct Gpu {
    std::vector<std::pair<Nanos, Nanos>> work;
    Nanos busy_until = 0;
    Nanos idle_since = 0;  // by its utilization; 0 while it is busy
  };

  void JudgeStep(const Step& step, Watched& watched);
  std::optional<Nanos> UsualLength(const Step& step, Watched& watched);
  void FindGaps(const Batch& batch);
  void FindHang(uint32_t process, Nanos now);
  void FindHangFromOutside(uint32_t process, const Batch& batch);
  void FindGapsFromOutside(const Batch& batch);
  uint32_t MainThreadOf(uint32_t process);
  bool WaitsForWork(uint32_t thread, Nanos from, Nanos to);
  void Report(Nanos start, Nanos end, uint32_t thread, const char* kind, const std::string& detail);

  const RecordOptions& options_;
  const DumpRules rules_;
  CaptureBuilder& builder_;
  RequestWaits request_waits_;
  std::vector<Watched> processes_;
  std::vector<bool> launches_;  // by thread
  std::vector<Gpu> gpus_;
  std::vector<Incident> found_;
  uint64_t steps_ = 0;
};

}  // namespace gputap

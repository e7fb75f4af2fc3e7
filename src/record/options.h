#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "probe/probe.h"

namespace gputap {

// Something that the job does, which starts or stops a capture.
struct EventPattern {
  enum class Kind { kRange, kPython, kKernel, kProfiler };
  Kind kind;
  std::string name;
  std::string text;  // as the user wrote it

  // "range:NAME", "python:FUNCTION", "kernel:NAME" or "profiler".
  static Result<EventPattern> Parse(std::string_view text);
};

// What makes the flight recorder write a file. A signal always does. 0 is "never".
struct DumpRules {
  double step_factor = 0;
  Nanos step_limit = 0;
  Nanos gap = 0;
  Nanos hang = 0;
  bool exit = false;
  bool out_of_memory = false;

  // Adds one such as "step > 2x median", "step > 300ms", "gap > 50ms", "hang > 10s", "oom" or
  // "exit".
  Status Add(std::string_view text);
};

struct FlightOptions {
  Nanos keep = 0;  // 0 for an ordinary capture
  std::optional<DumpRules> rules;
  std::vector<std::string> idle_functions;
  Nanos cooldown = 30 * kSecond;
  uint64_t most_files = 10;
  uint64_t most_bytes = 1'000'000'000;
};

// Bits of wire::Source. Naming any default source picks only those named; the others add to the
// default, and "no-NAME" takes one away. Only `counters` alone stays alone.
Result<uint32_t> ParseSources(const std::vector<std::string>& names);
std::string SourceNames(uint32_t sources);
// By "no-counters", or by picking some of the default sources.
bool LeavesOutCounters(const std::vector<std::string>& names);

struct RecordOptions {
  std::vector<pid_t> pids;
  bool all = false;
  std::vector<std::string> command;

  uint32_t sources = 0;
  bool outside = false;
  // Counters are sampled slowly where they are allowed and free, although `sources` lacks them.
  bool counters_if_free = false;
  // Whatever keeps gputap out of a process, it is recorded from outside. Else only an unsafe entry
  // is.
  bool outside_when_refused = false;
  Nanos counter_interval = 100 * kMicrosecond;
  std::string cupti;
  bool ignore_seccomp = false;
  bool ignore_queued_work = false;
  Nanos entry_patience = 3 * kSecond;
  bool soft_stop = false;
  Nanos release_patience = 15 * kSecond;

  std::string output;
  bool force = false;
  bool output_is_generated = false;  // so another name will do, should it be taken meanwhile
  uint64_t memory = 256'000'000;     // for events that wait to be written

  Nanos duration = kForever;
  Nanos delay = 0;
  Nanos at = 0;  // wall-clock time
  uint64_t steps = 0;
  uint64_t skip_steps = 0;
  std::string step_marker;
  std::optional<EventPattern> start_on, stop_on;
  Nanos wait = 600 * kSecond;  // for `start_on`, and for steps

  // For `gputap why`, which decides for itself. The times are by the wall clock.
  enum class Until { kTold, kJobMoves, kEnoughSteps } until = Until::kTold;
  Nanos enter_by = kForever;
  Nanos end_by = kForever;

  double budget = 0;
  Nanos budget_window = 500 * kMillisecond;
  uint64_t most_windows = 200;  // each leaves a little GPU memory behind in the job
  FlightOptions flight;

  std::vector<probe::Probe> probes;
  bool only_probes = false;  // no capture is kept

  bool EntersJob() const;
  uint32_t SourcesFromOutside() const;
  // Whether what was asked for can only be had inside the job.
  bool NeedsCalls() const { return CountsSteps() || start_on || stop_on || !probes.empty(); }
  bool CountsSteps() const { return steps || skip_steps; }
  // Whether something is decided by the events as they come.
  bool WatchesEvents() const { return NeedsCalls() || flight.keep || until != Until::kTold; }
  // That the options make sense together.
  Status Check() const;
};

}  // namespace gputap

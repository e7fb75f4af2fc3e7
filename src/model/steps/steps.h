// A step is the program's own iteration: the outermost unit that repeats and covers the work. It is
// found with no help from the job, in two stages:
//
//   step_marker.h   chooses what divides one step from the next, from all the evidence
//   step_clock.h    cuts the calls at that marker; the recorder runs one as events come in
//
// docs/report.md has the rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "capture/capture.h"
#include "frameworks/engine_batches.h"
#include "model/intervals.h"

namespace gputap {

struct Step {
  Nanos start = 0;     // host time
  Nanos end = 0;       // the next step's start
  Nanos work_end = 0;  // the end of its last call
  uint32_t process = 0;
  uint32_t thread = 0;
  uint64_t kind = 0;  // a hash of its calls' kinds and variants, equal for like steps

  // The rest is known only in a finished capture.
  uint32_t number = 0;  // from 1; in an exported part, as in the whole
  Interval on_gpu;      // later than on a host that runs ahead; see gpu_times.h
  Nanos excess = 0;     // for a slow step, its time on the GPU beyond the usual for its kind

  // Where a serving engine describes its steps; see batches.h.
  EngineBatch batch;
  Nanos waiting = 0;  // for requests, at the end of its time on the GPU
  Nanos between = 0;  // of running(), the time before its first GPU work and after its last

  Nanos duration() const { return end - start; }
  Nanos running() const { return on_gpu.duration() - waiting; }
  bool is_slow() const { return excess > 0; }
};

struct ProcessSteps {
  std::vector<Step> list;  // whole steps only
  std::string found_from;  // "the optimizer (AdamW.step)"; empty when nothing marks a step
  bool is_certain = true;
  Nanos cut = kForever;  // from here on, launches have no kernels in the capture
};

// Holds the --step-marker of `record`.
constexpr std::string_view kStepMarkerProperty = "step_marker";

// By process. `marker` is the user's name for a range or a kernel.
std::vector<ProcessSteps> FindSteps(const Capture& capture, std::string_view marker = {});

}  // namespace gputap

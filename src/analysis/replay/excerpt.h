// The rows of one process that are replayed: those of its last steps, since tracing slows the
// first ones most.
#pragma once

#include "analysis/replay/tasks.h"
#include "model/scope.h"

namespace gputap::replay {

// A kernel or a copy.
struct QueuedWork {
  Nanos start = 0, end = 0;
  // When its call began. Without a call, as late as the order of its stream allows.
  Nanos launched = 0;
  uint32_t stream = 0;  // in Excerpt::streams
  uint32_t call = kNone;
  WorkName name;
  const Copy* copy = nullptr;
  const Origin* origin = nullptr;
};

struct Excerpt {
  uint32_t process = 0;
  Interval on_host;
  std::vector<Step> steps;        // empty where the process has none
  std::vector<uint32_t> streams;  // rows of the capture
  std::vector<uint32_t> calls;    // likewise
  uint32_t next_launch = kNone;   // the first call after these that launches
  // In order of launch. It begins with what was launched earlier and had not finished yet.
  std::vector<QueuedWork> work;
};

struct ExcerptSize {
  size_t wanted = 0;  // kernels, or copies
  size_t most = 0;    // what a single step may have
};

// Nothing where one step is too large.
std::optional<Excerpt> TakeExcerpt(const Model& model, const Scope& scope, uint32_t process,
                                   ExcerptSize size);

}  // namespace gputap::replay

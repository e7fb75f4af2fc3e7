// Adds a process's memory events to the capture, with what the agent could not know: the size of
// each free, and whether a failure was final.
#pragma once

#include <map>

#include "capture/used_rows.h"
#include "record/decode/job_names.h"

namespace gputap {

class Allocations {
 public:
  explicit Allocations(JobNames& names) : names_(names) {}

  void Add(MemoryEvent event);
  void AddFailure(const MemoryEvent& request);
  // Writes the failures that no second try can follow any more.
  void Settle(Nanos now);

  void MarkNames(UsedRows& used) const;

 private:
  void Unmap(MemoryEvent range);

  JobNames& names_;
  std::map<uint64_t, int64_t> sizes_;  // of the driver's blocks, by address
  // Frameworks answer the driver's refusal by emptying their cache and asking again. By thread.
  std::map<uint32_t, MemoryEvent> refusals_;
};

}  // namespace gputap

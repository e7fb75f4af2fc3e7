// Adds a process's memory events to the capture, with what the agent could not know: the size of
// each free, and whether a failure was final.
#pragma once

#include <map>
#include <set>

#include "capture/used_rows.h"
#include "record/decode/job_names.h"

namespace gputap {

class Allocations {
 public:
  explicit Allocations(JobNames& names) : names_(names) {}

  void Add(MemoryEvent event);
  // A mapping that takes no memory, and so frees none when it is unmapped.
  void AddAlias(const MemoryEvent& mapping);
  void AddFailure(const MemoryEvent& request);
  // Writes the failures that no second try can follow any more.
  void Settle(Nanos now);

  void MarkNames(UsedRows& used) const;

 private:
  void Unmap(MemoryEvent range);

  JobNames& names_;
  std::map<uint64_t, int64_t> sizes_;    // of the driver's blocks, by address
  std::map<uint64_t, int64_t> aliases_;  // likewise
  std::set<uint32_t> pytorch_threads_;   // PyTorch itself tells of their failures
  // Frameworks answer the driver's refusal by emptying their cache and asking again. By thread.
  std::map<uint32_t, MemoryEvent> refusals_;
};

}  // namespace gputap

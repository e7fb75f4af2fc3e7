// Each GPU's collectives, and the table of all of them. AlignRanks() comes between the two:
//
//   clocks.h     puts the GPUs on one clock
//   matching.h   finds the runs of one collective on its ranks
//   waits.h      splits each run into waiting and transfer, and says who is to blame
#pragma once

#include "analysis/time/split.h"
#include "frameworks/collective_names.h"

namespace gputap {

struct Report;

// One run of a communication kernel.
struct Collective {
  Nanos start = 0, end = 0;
  Nanos exposed = 0;
  std::optional<uint64_t> sequence;
  StringId name = 0;
  SiteId site = 0;
  uint32_t sort = 0;  // in GpuCollectives::sorts
  bool at_start_up = false;

  // Where it was matched with a run on another GPU.
  bool matched = false;
  Nanos waited = 0;  // for the last rank to come
  Nanos skew = 0;    // the longest wait of any rank

  Nanos duration() const { return end - start; }
  // With the wait, where that is unknown.
  Nanos transfer() const { return duration() - waited; }
  // An upper bound: the wait may be the part that compute hides.
  Nanos exposed_wait() const { return std::min(waited, exposed); }
};

struct GpuCollectives {
  std::vector<Collective> runs;  // by start
  std::vector<CollectiveSort> sorts;

  const CollectiveSort& SortOf(const Collective& run) const { return sorts[run.sort]; }
};

// By device. Takes the exposed times out of `times`.
std::vector<GpuCollectives> ListCollectives(const Model& model, const Scope& scope,
                                            std::vector<GpuTime>& times);

// The runs of one sort, summed over all GPUs. Groups of one description share a row.
struct CollectiveRow {
  CollectiveSort sort;
  uint64_t count = 0;
  Nanos total = 0, exposed = 0;
  // Of those that were matched.
  uint64_t matched = 0;
  Nanos waited = 0, transfer = 0, skews = 0;

  // In bytes a second, without the waits that are known.
  std::optional<double> AlgorithmBandwidth() const { return Bandwidth(sort.bytes); }
  std::optional<double> BusBandwidth() const { return Bandwidth(sort.BusBytes()); }
  Nanos MeanSkew() const { return matched ? skews / static_cast<Nanos>(matched) : 0; }

 private:
  std::optional<double> Bandwidth(std::optional<double> bytes) const;
};

// The largest first.
std::vector<CollectiveRow> SumCollectives(const Report& report);

}  // namespace gputap

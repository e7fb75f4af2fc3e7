// Compares two reports, and tells change from noise. The rules are in docs/diff.md.
#pragma once

#include "analysis/report.h"

namespace gputap {

// One quantity on both sides. Times are for one unit of work on one GPU.
struct Change {
  std::string name;
  double before = 0, after = 0;
  double noise = 0;  // the largest difference that counts as none
  double count_before = 0, count_after = 0;
  std::string matched_by;  // for kernels: "name", "operator", "line"; empty when on one side only

  double delta() const { return after - before; }
  double ratio() const { return Share(delta(), before); }
  bool significant() const { return delta() > noise || -delta() > noise; }
};

struct SettingChange {
  std::string name, before, after;
};

// Points into the two reports.
struct Diff {
  const Report& before;
  const Report& after;
  std::string unit;  // "step", "1,000 kernels" or "capture"
  // The median and the mean step; without steps, the GPU's span. Empty where two servers' captures
  // have no like steps.
  std::vector<Change> times;
  std::vector<Change> step_kinds;  // a server's median step
  // What the steps leave out, for the whole capture on one GPU. `before` is A's span, and `after`
  // what it would be with B's time outside the steps.
  std::vector<Change> outside;
  // Each with the largest difference first.
  std::vector<Change> split, kinds, modules, operators, kernels, lines, counters;
  std::vector<Change> efficiency;  // those that both sides know
  std::vector<Change> profiles;    // of the kernels that were replayed on both sides
  // In bytes. `memory` has the allocated peak first, and is empty unless both sides know theirs.
  std::vector<Change> memory, memory_holders;
  std::vector<const Finding*> came, went;
  std::vector<SettingChange> settings;
  std::vector<std::string> notes;

  // Of the significant `times` and `outside`: the mean if it fell by more than the rest rose, else
  // the one that rose most. May be null.
  const Change* Worst() const;
  // The mean, where it changed much but within its noise, and by more than anything that is proven.
  // May be null.
  const Change* Unproven() const;
  // "slower", "faster", "unproven", "changed" (as fast, but other work) or "unchanged".
  std::string_view Verdict() const;
};

// A side without it cannot be compared with one that has it.
inline bool HasGpuWork(const Report& report) {
  return report.kernel_count || !report.profiles.empty() || !report.copies.empty();
}

// A side without them can be compared only by its memory.
inline bool HasTimes(const Report& report) {
  return !report.gpus.empty() || !report.profiles.empty() || report.step_count;
}

// For two servers: replaces `times`, and fills `step_kinds`.
void CompareLikeSteps(Diff& diff);
void CompareProfiles(Diff& diff);
void CompareMemory(Diff& diff);

// Both reports should be of whole steps: see ScopeOptions::Steps.
Diff Compare(const Report& before, const Report& after);

}  // namespace gputap

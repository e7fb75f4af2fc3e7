#include "model/steps/range_families.h"

#include <algorithm>
#include <map>

#include "frameworks/range_names.h"
#include "model/steps/period.h"

namespace gputap {
namespace {

struct Members {
  std::vector<const Range*> ranges;  // none inside another
  size_t nested = 0;                 // inside a range of another family that repeats
};

bool IsUsersRange(const Capture& capture, const Range& range) {
  using enum RangeKind;
  return (range.kind == kAnnotation || range.kind == kNvtx || range.kind == kNvtxAsync) &&
         !range.open && !IsLibraryRange(capture.strings[range.domain], capture.strings[range.name]);
}

std::map<std::string, Members> Group(const ProcessRows& rows) {
  std::map<std::string, Members> families;
  std::unordered_map<uint64_t, Members*> by_name;  // null for a range that is not the user's
  std::vector<std::pair<const Range*, Members*>> all;
  for (const uint32_t index : rows.ranges) {
    const Range& range = rows.events.ranges[index];
    if (range.open || range.kind == RangeKind::kOperator ||
        range.kind == RangeKind::kPythonFunction)
      continue;
    const auto [known, added] = by_name.try_emplace(uint64_t{range.domain} << 32 | range.name);
    if (added && IsUsersRange(rows.capture, range))
      known->second = &families[WithoutNumbers(rows.capture.strings[range.name])];
    Members* family = known->second;
    if (!family || (!family->ranges.empty() && range.start < family->ranges.back()->end)) continue;
    family->ranges.push_back(&range);
    all.emplace_back(&range, family);
  }
  Nanos covered_until = INT64_MIN;
  for (const auto& [range, family] : all) {
    if (family->ranges.size() < kFewestRepeats) continue;
    family->nested += range->end <= covered_until;
    covered_until = std::max(covered_until, range->end);
  }
  return families;
}

// By position in the rows' calls, the launches before it.
std::vector<uint32_t> CountLaunches(const ProcessRows& rows) {
  std::vector<uint32_t> before{0};
  before.reserve(rows.calls.size() + 1);
  for (const uint32_t index : rows.calls) {
    const CallKind kind = rows.events.calls[index].kind;
    before.push_back(before.back() + IsLaunch(kind));
  }
  return before;
}

}  // namespace

std::vector<RangeFamily> FindRangeFamilies(const ProcessRows& rows) {
  const std::map<std::string, Members> groups = Group(rows);
  if (groups.empty()) return {};
  const std::vector<uint32_t> launches = CountLaunches(rows);
  const auto launches_before = [&](Nanos time) {
    const auto start = [&](uint32_t call) { return rows.events.calls[call].start; };
    return launches[std::ranges::lower_bound(rows.calls, time, {}, start) - rows.calls.begin()];
  };
  std::vector<RangeFamily> families;
  for (const auto& [name, members] : groups) {
    RangeFamily& family = families.emplace_back(name, members.ranges.size());
    for (const Range* range : members.ranges) {
      family.total += range->end - range->start;
      family.launches += launches_before(range->end) - launches_before(range->start);
    }
    family.span = members.ranges.back()->end - members.ranges.front()->start;
    family.is_outermost = members.nested * 2 < family.count;
    family.covers_work = family.launches * 2 > launches.back();
    family.sounds_like_step = SoundsLikeStep(name);
    family.loads_data = IsDataLoaderRange(name);
  }
  std::ranges::stable_sort(families, std::greater(), [](const RangeFamily& f) {
    return std::tuple(f.sounds_like_step && f.covers_work, f.loads_data, f.covers_work,
                      f.sounds_like_step, f.is_outermost, f.total);
  });
  return families;
}

}  // namespace gputap

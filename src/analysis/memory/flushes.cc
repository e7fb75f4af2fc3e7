#include "analysis/memory/flushes.h"

#include "base/text.h"

namespace gputap {

// A flush is a run of frees and then an allocation, all for one request: so with one stack, which
// empty_cache() would not have. An operator that frees its own workspace has launched first.
std::vector<CacheFlushes> FindCacheFlushes(const Model& model, const Scope& scope) {
  struct ThreadState {
    uint32_t last_work = kNone, last_free = kNone;
  };
  const Capture& capture = model.capture;
  const auto frees = [&](uint32_t call) { return capture.calls[call].kind == CallKind::kFree; };
  if (std::ranges::none_of(model.blocking_calls(), frees)) return {};
  std::vector<ThreadState> threads(capture.threads.size());
  const auto is_alike = [&](uint32_t a, uint32_t b) {
    return a != kNone && model.origins().by_call[a] == model.origins().by_call[b];
  };
  // A trace's stacks name functions and not lines, so there only an operator makes one request.
  const bool has_operators = std::ranges::count(capture.ranges, RangeKind::kOperator, &Range::kind);
  const auto is_one_request = [&](uint32_t call) {
    return has_operators ? model.OperatorOf(model.OriginOf(call)) : model.OriginOf(call).stack;
  };
  IdsMap<CacheFlushes> sums;
  for (uint32_t i = 0; i < capture.calls.size(); ++i) {
    const Call& call = capture.calls[i];
    ThreadState& thread = threads[call.thread];
    if (QueuesWork(call.kind)) thread = {.last_work = i};
    if (call.kind != CallKind::kFree && call.kind != CallKind::kAllocate) continue;
    const std::string& name = capture.strings[call.name];
    if (Contains(name, "Host") || Contains(name, "Async")) continue;
    if (call.kind == CallKind::kFree) {
      thread.last_free = i;
      continue;
    }
    const uint32_t process = model.ProcessOf(call.thread);
    const bool follows_frees = is_alike(std::exchange(thread.last_free, kNone), i);
    if (!follows_frees || is_alike(thread.last_work, i) || !is_one_request(i) ||
        model.process(process).job.framework != Framework::kPyTorch ||
        !scope.HoldsOnHost(process, call.start))
      continue;
    const SiteId site = model.places().OnlyLines(model.SiteOf(i));
    ++sums.try_emplace(Ids{process, site}, CacheFlushes{process, site}).first->second.count;
  }
  std::vector<CacheFlushes> rows;
  for (const auto& [key, row] : sums) rows.push_back(row);
  return rows;
}

}  // namespace gputap

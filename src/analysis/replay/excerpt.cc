#include "analysis/replay/excerpt.h"

#include <ranges>
#include <span>

namespace gputap::replay {
namespace {

template <class Row>
std::span<const Row> StartingIn(const std::vector<Row>& rows, Nanos from, Nanos until) {
  const auto first = std::ranges::lower_bound(rows, from, {}, &Row::start);
  return {first, std::ranges::lower_bound(first, rows.end(), until, {}, &Row::start)};
}

// The time after which the process starts no more than `count` kernels, nor copies, before `until`.
Nanos StartOfLast(const Capture& capture, uint32_t process, Nanos until, size_t count) {
  const auto start_in = [&](const auto& rows) {
    size_t seen = 0;
    for (const auto& row : StartingIn(rows, INT64_MIN, until) | std::views::reverse) {
      if (capture.ProcessOfStream(row.stream) == process && ++seen > count) return row.start;
    }
    return INT64_MIN;
  };
  return std::max(start_in(capture.kernels), start_in(capture.copies));
}

void ListWork(const Model& model, Interval on_gpu, Excerpt& excerpt) {
  // How long before the first step a kernel may have begun that still runs.
  constexpr Nanos kLookBack = 100 * kMillisecond;
  const Capture& capture = model.capture;
  const Interval& on_host = excerpt.on_host;
  std::unordered_map<uint32_t, uint32_t> streams;
  const auto add = [&](const auto& row, WorkName name, const Copy* copy) {
    if (capture.ProcessOfStream(row.stream) != excerpt.process) return;
    const Nanos launched = row.call == kNone ? row.start : capture.calls[row.call].start;
    if (launched >= (row.call == kNone ? on_gpu.end : on_host.end)) return;
    if (std::max(launched, row.end) < on_host.start) return;
    const auto [stream, added] = streams.try_emplace(row.stream, streams.size());
    if (added) excerpt.streams.push_back(row.stream);
    name.exists = true;
    excerpt.work.push_back({row.start, std::max(row.start, row.end), launched, stream->second,
                            row.call, name, copy, &model.OriginOf(row)});
  };
  // Other streams may finish a step later than the main one.
  const Nanos from = on_host.start - kLookBack;
  const Nanos until =
      on_gpu.end + (excerpt.steps.empty() ? 0 : excerpt.steps.back().on_gpu.duration());
  for (const Kernel& kernel : StartingIn(capture.kernels, from, until))
    add(kernel, {model.Name(capture.configs[kernel.config].name), model.KindOf(kernel)}, nullptr);
  for (const Copy& copy : StartingIn(capture.copies, from, until)) {
    const bool crosses_bus = copy.kind == CopyKind::kHostToDevice ||
                             copy.kind == CopyKind::kDeviceToHost ||
                             copy.kind == CopyKind::kPeerToPeer;
    add(copy, {.kind = model.KindOf(copy), .is_copy = true, .crosses_bus = crosses_bus}, &copy);
  }
}

void SortByLaunch(Excerpt& excerpt) {
  std::ranges::stable_sort(excerpt.work, {}, &QueuedWork::start);
  // What runs before the first work with a launch was launched before the capture began.
  const auto first_launched =
      std::ranges::find_if(excerpt.work, [](const QueuedWork& work) { return work.call != kNone; });
  if (first_launched != excerpt.work.end()) {
    for (QueuedWork& work : std::span(excerpt.work.begin(), first_launched))
      work.launched = std::min(work.launched, excerpt.on_host.start - 1);
  }
  std::vector<Nanos> next_launch(excerpt.streams.size(), kForever);
  for (QueuedWork& work : excerpt.work | std::views::reverse) {
    if (work.call == kNone) work.launched = std::min(work.launched, next_launch[work.stream] - 1);
    next_launch[work.stream] = work.launched;
  }
  std::ranges::stable_sort(
      excerpt.work, {}, [](const QueuedWork& work) { return std::pair(work.launched, work.call); });
}

// A capture may end with launches whose work it does not hold.
void DropStepsWithoutWork(const Model& model, Excerpt& excerpt) {
  const auto last = std::ranges::find_if(excerpt.work | std::views::reverse,
                                         [](const QueuedWork& work) { return work.call != kNone; });
  if (last.base() == excerpt.work.begin()) return;
  const std::vector<Call>& calls = model.capture.calls;
  const uint32_t launch = model.FirstLaunchFrom(
      excerpt.process, std::max(excerpt.on_host.start, calls[last->call].end));
  if (launch == kNone) return;
  while (excerpt.steps.size() > 1 && excerpt.steps.back().end > calls[launch].start)
    excerpt.steps.pop_back();
}

}  // namespace

std::optional<Excerpt> TakeExcerpt(const Model& model, const Scope& scope, uint32_t process,
                                   ExcerptSize size) {
  const Capture& capture = model.capture;
  Excerpt excerpt{process};
  Interval on_gpu = scope.extent();
  if (const std::vector<Step>& steps = scope.steps(process); !steps.empty()) {
    const Nanos end = steps.back().on_gpu.end;
    const Nanos earliest = StartOfLast(capture, process, end, size.wanted);
    auto first = std::ranges::partition_point(
        steps, [&](const Step& step) { return step.on_gpu.start <= earliest; });
    if (first == steps.end() &&
        (--first)->on_gpu.start <= StartOfLast(capture, process, end, size.most))
      return std::nullopt;
    excerpt.steps.assign(first, steps.end());
    excerpt.on_host = {first->start, steps.back().end};
    on_gpu = {first->on_gpu.start, end};
  } else {
    if (on_gpu.start >= on_gpu.end || scope.is_steps()) return excerpt;
    on_gpu.start = std::max(on_gpu.start, StartOfLast(capture, process, on_gpu.end, size.wanted));
    excerpt.on_host = on_gpu;
  }
  ListWork(model, on_gpu, excerpt);
  SortByLaunch(excerpt);
  for (const Call& call : StartingIn(capture.calls, excerpt.on_host.start, excerpt.on_host.end)) {
    if (model.ProcessOf(call.thread) == process)
      excerpt.calls.push_back(&call - capture.calls.data());
  }
  excerpt.next_launch = model.FirstLaunchFrom(process, excerpt.on_host.end);
  DropStepsWithoutWork(model, excerpt);
  return excerpt;
}

}  // namespace gputap::replay

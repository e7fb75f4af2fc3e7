#include "model/steps/calls.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

namespace gputap {

std::vector<RowLists> ListRows(const Capture& capture, const Events& events) {
  std::vector<RowLists> lists(capture.processes.size());
  if (lists.size() == 1) {
    ReserveLarge(lists[0].calls, events.calls.size());
    ReserveLarge(lists[0].kernels, events.kernels.size());
  }
  for (uint32_t i = 0; i < events.calls.size(); ++i)
    lists[capture.threads[events.calls[i].thread].process].calls.push_back(i);
  for (uint32_t i = 0; i < events.ranges.size(); ++i)
    lists[capture.threads[events.ranges[i].thread].process].ranges.push_back(i);
  for (uint32_t i = 0; i < events.kernels.size(); ++i)
    lists[capture.ProcessOfStream(events.kernels[i].stream)].kernels.push_back(i);
  return lists;
}

bool IsPartOfStep(const Call& call) {
  return QueuesWork(call.kind) || call.kind == CallKind::kSynchronize;
}

bool StartsWork(const Capture& capture, const Call& call) {
  if (call.kind == CallKind::kCopy) return Contains(capture.strings[call.name], "HtoD");
  return IsLaunch(call.kind);
}

uint64_t SignatureOf(const ProcessRows& rows, uint32_t index) {
  const Call& call = rows.events.calls[index];
  const StringId kernel = call.kind == CallKind::kLaunch ? rows.KernelOf(index) : 0;
  const uint64_t what = kernel ? kernel : uint64_t{call.variant} << 32;
  return Mix(Mix(Mix(0, uint64_t{call.name} << 32 | call.stack), what),
             static_cast<uint64_t>(call.kind));
}

uint64_t KindHashOf(const ProcessRows& rows, uint32_t index) {
  const Call& call = rows.events.calls[index];
  return Mix(static_cast<uint64_t>(call.kind) << 32,
             call.variant ? call.variant : rows.KernelOf(index));
}

std::optional<Parting> PartingOf(const Capture& capture, StackId first, StackId second) {
  if (first == second) return std::nullopt;
  const std::vector<Frame> firsts = capture.FramesOf(first), seconds = capture.FramesOf(second);
  for (size_t depth = 0; depth < std::min(firsts.size(), seconds.size()); ++depth) {
    const Frame& a = firsts[firsts.size() - 1 - depth];
    const Frame& b = seconds[seconds.size() - 1 - depth];
    if (a.function != b.function || a.file != b.file) break;
    if (a.line != b.line) return Parting{depth, a.function, a.line, b.line};
  }
  return std::nullopt;
}

}  // namespace gputap

#include "import/common.h"

#include <algorithm>

#include "base/text.h"
#include "capture/migrate.h"
#include "capture/names.h"
#include "capture/nesting.h"
#include "capture/slice.h"
#include "frameworks/module_names.h"

namespace gputap {
namespace {

Status MoveToOrigin(CaptureBuilder& builder, Nanos origin) {
  Capture& capture = builder.capture();
  const TimeSpan span = ExtentOf(capture);
  if (origin < 0 || origin >= kMaxImportedTime) return Fail("the trace's base time is not a date");
  if (span.start + origin < 0) {
    origin = -span.start;
    builder.AddNotice(kNone, NoticeKind::kClock,
                      "the trace starts before time zero, so all its times were moved");
  }
  if (span.end + origin > kMaxImportedTime) return Fail("the trace's times pass the year 2116");
  if (!origin) return {};
  Events::ForEachTable([&](auto table) {
    for (auto& row : capture.*table) {
      row.start += origin;
      if constexpr (requires { row.end; }) row.end += origin;
    }
  });
  return {};
}

// The stack of each thread, as time goes by. Only ranges that bring a stack of their own count: an
// annotation such as ProfilerStep outlives the function that opened it.
class CurrentStacks {
 public:
  explicit CurrentStacks(const Capture& capture) : threads_(capture.threads.size()) {}

  StackId Around(uint32_t thread, Nanos start, Nanos end) {
    std::vector<const Range*>& open = threads_[thread];
    while (!open.empty() && open.back()->end <= start && open.back()->end < end) open.pop_back();
    return open.empty() ? 0 : open.back()->stack;
  }
  StackId Around(const auto& event) { return Around(event.thread, event.start, event.end); }
  void Open(const Range& range) { threads_[range.thread].push_back(&range); }

 private:
  std::vector<std::vector<const Range*>> threads_;
};

void InheritFromRanges(CaptureBuilder& builder) {
  Capture& capture = builder.capture();
  constexpr uint32_t kUnseen = kNone - 1;
  std::vector<uint32_t> frames(capture.strings.size(), kUnseen);
  std::vector<bool> brings_stack(capture.ranges.size());
  CurrentStacks stacks(capture);

  const auto on_range = [&](uint32_t index, const auto&) {
    Range& range = capture.ranges[index];
    const StackId outer = stacks.Around(range);
    if (!range.stack) range.stack = outer;
    if (range.kind == RangeKind::kPythonFunction ||
        !FrameOfModuleRange(capture.strings[range.name]).empty()) {
      uint32_t& frame = frames[range.name];
      if (frame == kUnseen) {
        const auto parsed = ParsePythonFrame(builder, capture.strings[range.name]);
        frame = parsed ? builder.FrameOf(*parsed) : kNone;
      }
      if (frame != kNone && range.stack == outer) range.stack = builder.StackOf(outer, frame);
    }
    brings_stack[index] = range.stack != outer;
    if (brings_stack[index]) stacks.Open(range);
  };
  const auto on_call = [&](uint32_t index, const auto&) {
    Call& call = capture.calls[index];
    if (!call.stack) call.stack = stacks.Around(call);
  };
  WalkNesting(capture, on_range, on_call);

  for (std::vector<MemoryEvent>* table : {&capture.memory, &capture.failed_allocations}) {
    stacks = CurrentStacks(capture);
    uint32_t next = 0;
    for (MemoryEvent& event : *table) {
      for (; next < capture.ranges.size() && capture.ranges[next].start <= event.start; ++next) {
        if (!brings_stack[next]) continue;
        stacks.Around(capture.ranges[next]);
        stacks.Open(capture.ranges[next]);
      }
      if (!event.stack) event.stack = stacks.Around(event.thread, event.start, event.start);
    }
  }
}

// Traces name the forward thread by a number that appears nowhere else. This takes the thread of
// the same process whose operators' sequence numbers span the node's.
void FindForwardThreads(Capture& capture) {
  std::vector<std::pair<uint32_t, uint32_t>> spans(capture.threads.size(), {UINT32_MAX, 0});
  for (const Range& range : capture.ranges) {
    if (range.kind != RangeKind::kOperator || !range.sequence) continue;
    auto& [low, high] = spans[range.thread];
    low = std::min(low, range.sequence);
    high = std::max(high, range.sequence);
  }
  constexpr size_t kMostForwardThreads = 64;
  std::vector<std::vector<uint32_t>> forward(capture.processes.size());
  for (uint32_t thread = 0; thread < spans.size(); ++thread) {
    std::vector<uint32_t>& list = forward[capture.threads[thread].process];
    if (spans[thread].second && list.size() < kMostForwardThreads) list.push_back(thread);
  }
  for (Range& range : capture.ranges) {
    if (range.kind != RangeKind::kBackward || range.forward_thread != kNone) continue;
    for (const uint32_t thread : forward[capture.threads[range.thread].process]) {
      if (range.sequence < spans[thread].first || range.sequence > spans[thread].second) continue;
      if (range.forward_thread == kNone || thread != range.thread) range.forward_thread = thread;
    }
  }
}

}  // namespace

std::optional<Frame> ParsePythonFrame(CaptureBuilder& builder, std::string_view text) {
  if (const std::string_view module = FrameOfModuleRange(text); !module.empty())
    return Frame{.function = builder.String(module)};
  const size_t close = text.rfind("): ");
  const size_t open = text.rfind('(', close);
  if (close == text.npos || open == text.npos) return std::nullopt;
  const auto line = ParseNumber<int32_t>(text.substr(open + 1, close - open - 1));
  if (!line) return std::nullopt;
  return Frame{.function = builder.String(text.substr(close + 3)),
               .file = builder.String(text.substr(0, open)),
               .line = static_cast<uint32_t>(std::max(*line, 0))};
}

RangeKind KindOfPyTorchRange(std::string_view name) {
  if (name.starts_with("autograd::engine::evaluate_function") ||
      name == "torch::autograd::AccumulateGrad") {
    return RangeKind::kBackward;
  }
  for (const std::string_view prefix :
       {"ProfilerStep#", "Optimizer.", "enumerate(DataLoader)", "nccl:", "gloo:"}) {
    if (name.starts_with(prefix)) return RangeKind::kAnnotation;
  }
  return RangeKind::kOperator;
}

std::optional<CopyKind> KindOfCopyName(std::string_view name) {
  using enum CopyKind;
  constexpr std::pair<std::string_view, CopyKind> kDirections[] = {
      {"h2d htod hosttodevice", kHostToDevice},
      {"d2h dtoh devicetohost", kDeviceToHost},
      {"d2d dtod devicetodevice", kDeviceToDevice},
      {"p2p ptop", kPeerToPeer},
      {"other", kUnknown}};
  constexpr size_t kLongest = 24;
  const std::string lower = Lower(name.substr(0, kLongest));
  if (lower == "memset") return kMemset;
  if (!lower.starts_with("memcpy")) return std::nullopt;
  // XLA also has kernels with names such as memcpy32_post.
  for (const auto& [spellings, kind] : kDirections) {
    if (std::ranges::count(Split(spellings, ' '), lower.substr(std::size("memcpy") - 1)))
      return kind;
  }
  return std::nullopt;
}

LaunchConfig ConfigOfKernelName(CaptureBuilder& builder, std::string_view name) {
  const std::string plain = Demangle(name);
  return {.name = builder.String(plain), .mangled_name = plain == name ? 0 : builder.String(name)};
}

void SetDimensions(LaunchConfig& config, std::string_view grid, std::string_view block) {
  const auto read = [](std::string_view text, std::initializer_list<uint32_t*> sizes) {
    if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
    const std::vector<std::string_view> parts = Split(text, ',');
    if (parts.size() != sizes.size()) return;
    for (size_t i = 0; uint32_t* size : sizes)
      *size = ParseNumber<uint32_t>(Trim(parts[i++])).value_or(0);
  };
  read(grid, {&config.grid_x, &config.grid_y, &config.grid_z});
  read(block, {&config.block_x, &config.block_y, &config.block_z});
}

Status FinishImport(CaptureBuilder& builder, Nanos origin) {
  TRY(MoveToOrigin(builder, origin));
  MoveStepRangesToSteps(builder.capture());
  Finish(builder.capture());
  InheritFromRanges(builder);
  FindForwardThreads(builder.capture());
  return {};
}

void NoteDamage(CaptureBuilder& builder, std::string_view damage) {
  builder.capture().complete = false;
  builder.AddNotice(kNone, NoticeKind::kDamaged,
                    fmt::format("the file is {}; only what could be read is shown", damage));
}

void NoteBadTimes(CaptureBuilder& builder, uint64_t events) {
  if (!events) return;
  builder.AddNotice(
      kNone, NoticeKind::kDamaged,
      fmt::format("events left out for want of a valid start and length: {}", FormatCount(events)));
}

}  // namespace gputap

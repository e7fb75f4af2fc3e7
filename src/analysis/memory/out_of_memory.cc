#include "analysis/memory/out_of_memory.h"

#include <map>

#include "analysis/memory/holders.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "model/intervals.h"

namespace gputap {
namespace {

// So that no sum of a file's sizes can overflow.
constexpr int64_t kMostBytes = int64_t{1} << 60;

// Autograd's thread has no stack of its own. Its last call tells which line it was undoing.
StackId StackOfRequest(const Model& model, const MemoryEvent& request) {
  if (request.stack && !model.Read(request.stack).only_internals) return request.stack;
  const std::vector<Call>& calls = model.capture.calls;
  auto call = std::ranges::upper_bound(calls, request.start, {}, &Call::start);
  while (call != calls.begin()) {
    if ((--call)->thread == request.thread) return model.OriginOf(call - calls.begin()).stack;
  }
  return request.stack;
}

PoolPeak HeldAt(const Capture& capture, const MemoryPool* pool, const MemoryEvent& request) {
  const int64_t total = std::min(request.total_allocated, kMostBytes);
  if (pool) {
    const auto after = std::ranges::partition_point(pool->levels, [&](const MemoryLevel& level) {
      return capture.memory[level.event].start <= request.start;
    });
    if (after != pool->levels.begin())
      return BlocksAt(*pool, {after[-1].event, total < 0 ? after[-1].bytes : total});
  }
  const int64_t bytes = std::max<int64_t>(total, 0);
  return {{0, bytes}, {}, bytes};
}

OutOfMemory Explain(const Model& model, const std::vector<MemoryPool>& pools,
                    const MemoryEvent& request, size_t count) {
  const Capture& capture = model.capture;
  const StackId stack = StackOfRequest(model, request);
  OutOfMemory failure{.count = count,
                      .request = {.site = model.Read(stack).site,
                                  .role = MemoryRole::kOther,
                                  .bytes = std::clamp<int64_t>(request.bytes, 0, kMostBytes),
                                  .blocks = 1,
                                  .module = model.Read(stack).module}};
  for (StackId node = stack; node; node = capture.stacks[node].parent)
    failure.stack.push_back(model.LineOfFrame(capture.stacks[node].frame));

  const uint32_t process = model.ProcessOf(request.thread);
  const auto pool = std::ranges::find_if(pools, [&](const MemoryPool& one) {
    return one.process == process && one.device == request.device && one.stands_for_gpu;
  });
  const PoolPeak held = HeldAt(capture, pool == pools.end() ? nullptr : &*pool, request);
  MemoryPeak& state = failure.held;
  state = {.process = process,
           .allocator = request.allocator,
           .bytes = held.level.bytes,
           .time = request.start,
           .is_growth = request.total_allocated < 0 && (pool == pools.end() || pool->is_growth)};
  SumHolders(model.places(), held, state);
  if (request.total_reserved >= state.bytes)
    state.reserved_then = std::min(request.total_reserved, kMostBytes);
  if (request.device == kNone) return failure;
  const Device& device = capture.devices[request.device];
  state.device = device.ordinal;
  // A moment later the job may be gone.
  state.gpu_used = GpuMemoryUsed(capture, request.device, request.start, Side::kBefore);
  if (device.memory_bytes && device.memory_bytes < kMostBytes) state.gpu_size = device.memory_bytes;
  return failure;
}

std::string DescribeState(const MemoryPeak& held) {
  std::string text;
  if (!held.is_growth) {
    text += fmt::format(" {} was allocated{}.", FormatBytes(held.bytes),
                        held.reserved_then ? fmt::format(", of {} that PyTorch had reserved",
                                                         FormatBytes(*held.reserved_then))
                                           : "");
  }
  if (held.gpu_size) {
    text += fmt::format(" The GPU has {}{}.", FormatBytes(*held.gpu_size),
                        held.gpu_used ? fmt::format(", and {} was in use a moment before",
                                                    FormatBytes(*held.gpu_used))
                                      : "");
  }
  return text;
}

// The largest come first. Holders without a line stay apart.
std::vector<MemoryHolder> SumByLine(const std::vector<MemoryHolder>& holders) {
  std::vector<MemoryHolder> lines;
  std::map<SiteId, size_t> rows;
  for (const MemoryHolder& holder : holders) {
    const auto [row, added] = rows.try_emplace(holder.site, lines.size());
    if (added || !holder.site) {
      lines.push_back(holder);
    } else {
      lines[row->second].bytes += holder.bytes;
    }
  }
  std::ranges::stable_sort(lines, std::greater(), &MemoryHolder::bytes);
  return lines;
}

std::string DescribeHolders(const Report& report, const MemoryPeak& held) {
  constexpr size_t kMostNamed = 3;
  if (std::ranges::none_of(held.holders, &MemoryHolder::blocks)) return "";
  const std::vector<MemoryHolder> lines = SumByLine(held.holders);
  std::string text;
  for (size_t i = 0; i < std::min(lines.size(), kMostNamed); ++i) {
    const MemoryHolder& holder = lines[i];
    if (holder.bytes <= 0) break;
    text += fmt::format("{} {} {}", i ? "," : " The largest holders:", FormatBytes(holder.bytes),
                        holder.role == MemoryRole::kUnknown
                            ? "from before the recording"
                            : "at " + DescribePlace(*report.places, holder));
  }
  return text + ".";
}

std::string AdviceOn(const OutOfMemory& failure) {
  const MemoryPeak& held = failure.held;
  const int64_t wanted = failure.request.bytes, reserved = held.reserved_then.value_or(0);
  if (held.gpu_size && wanted > *held.gpu_size)
    return "This one block is larger than the GPU. Check its shape, or compute it in chunks.";
  if (reserved - held.bytes >= wanted && held.reserved_then) {
    return "PyTorch's cache had that much free, but not in one piece. Try "
           "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad sizes to a few.";
  }
  std::string advice =
      "Free or shrink what the largest holders keep, use a smaller batch, or checkpoint "
      "activations.";
  if (std::ranges::none_of(held.holders, &MemoryHolder::blocks))
    advice += " To see the holders, record with --flight 10s --dump-on oom.";
  if (!held.gpu_size || !held.gpu_used || !held.reserved_then) return advice;
  // The reading may be older than all that PyTorch has reserved.
  if (*held.gpu_size - *held.gpu_used - reserved > wanted) {
    return "The GPU had room, so a limit of the process refused it: see "
           "set_per_process_memory_fraction. " +
           advice;
  }
  if (*held.gpu_used - reserved > *held.gpu_size / 4) {
    return fmt::format(
        "{} of the GPU is not PyTorch's in this process: see who has it with "
        "nvidia-smi. {}",
        FormatBytes(*held.gpu_used - reserved), advice);
  }
  return advice;
}

// A convolution that gets no workspace tries an algorithm that needs less. The job never learns.
class Convolutions {
 public:
  explicit Convolutions(const Model& model) : model_(model), ranges_(model.capture.threads.size()) {
    const Capture& capture = model.capture;
    for (const Range& range : capture.ranges) {
      if (range.kind == RangeKind::kOperator && IsConvolution(capture.strings[range.name]))
        ranges_[range.thread].Add(range.start, range.end);
    }
    for (const Call& call : capture.calls) {
      if (QueuesWork(call.kind)) launches_[call.thread].push_back(&call);
    }
  }

  bool WentOnAfter(const MemoryEvent& request) {
    const std::vector<const Call*>& launches = launches_[request.thread];
    const auto next = std::ranges::lower_bound(launches, request.start, {}, &Call::start);
    if (next == launches.end()) return false;
    if (const Interval* range = ranges_[request.thread].At(request.start))
      return (*next)->start < range->end;
    return (*next)->stack == request.stack &&
           IsConvolution(model_.capture.strings[(*next)->operation]);
  }

 private:
  static bool IsConvolution(std::string_view name) {
    return name.starts_with("aten::") &&
           (Contains(name, "convolution") || name.starts_with("aten::conv"));
  }

  const Model& model_;
  std::vector<Track> ranges_;                              // by thread
  std::map<uint32_t, std::vector<const Call*>> launches_;  // likewise
};

}  // namespace

std::vector<OutOfMemory> ExplainFailures(const Model& model, const Scope& scope,
                                         const std::vector<MemoryPool>& pools) {
  if (model.capture.failed_allocations.empty()) return {};
  Convolutions convolutions(model);
  IdsMap<std::pair<const MemoryEvent*, size_t>> last;  // with the count
  for (const MemoryEvent& request : model.capture.failed_allocations) {
    const uint32_t process = model.ProcessOf(request.thread);
    if (request.allocator == Allocator::kPyTorchHost ||
        !scope.HoldsOnHost(process, request.start) || convolutions.WentOnAfter(request))
      continue;
    auto& [event, count] = last[Ids{process, request.device}];
    event = &request;
    ++count;
  }
  std::vector<OutOfMemory> failures;
  for (const auto& [key, found] : last)
    failures.push_back(Explain(model, pools, *found.first, found.second));
  return failures;
}

Finding FindingOf(const Report& report, const OutOfMemory& failure) {
  return {.id = "out-of-memory",
          .title = "The job ran out of GPU memory",
          .evidence = fmt::format(
              "A request for {} failed here{}.{}{}", FormatBytes(failure.request.bytes),
              failure.count > 1 ? fmt::format(", the last of {}", FormatCount(failure.count)) : "",
              DescribeState(failure.held), DescribeHolders(report, failure.held)),
          .advice = AdviceOn(failure),
          .site = failure.request.site,
          .start = failure.held.time,
          .end = failure.held.time,
          .bytes = failure.request.bytes};
}

}  // namespace gputap

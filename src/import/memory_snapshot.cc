// A snapshot holds the allocator's state at its end, and perhaps the history that led there.
// Undoing that history gives the state at its start, from which it is played forward as events.
#include "import/memory_snapshot.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "import/common.h"
#include "import/pickle.h"

namespace gputap {
namespace {

constexpr size_t kMostFileBytes = size_t{1} << 30;
constexpr size_t kMostRecords = 5'000'000;  // segments, blocks and entries of the history
constexpr size_t kMostStackNodes = 5'000'000;
constexpr int64_t kMostDevices = 1024;
// A block is smaller than 1 TiB, so that the sum of kMostRecords fits 63 bits.
constexpr int64_t kMostBlockBytes = int64_t{1} << 40;

using Id = Pickle::Id;

struct Block {
  int64_t bytes = 0;
  StackId stack = 0;
};

struct Entry {
  enum class Action : uint8_t { kAllocate, kFree, kReserve, kOutOfMemory };

  Action action = Action::kAllocate;
  StackId stack = 0;
  uint64_t address = 0;
  int64_t bytes = 0;  // negative when a segment goes back to the driver
  Nanos time = 0;     // 0 when unknown
};

struct GpuState {
  std::map<uint64_t, Block> blocks;  // by address
  int64_t reserved = 0;
  std::vector<Entry> history;
};

Error Malformed(std::string_view what) {
  return Fail("the memory snapshot has {}", what)
      .WithFix("save it with torch.cuda.memory._dump_snapshot(), in PyTorch 2.1 or later");
}

class SnapshotReader {
 public:
  SnapshotReader(const Pickle& pickle, CaptureBuilder& builder, std::map<uint32_t, GpuState>& gpus)
      : pickle_(pickle), builder_(builder), gpus_(gpus), converted_(pickle.size(), kUnseen) {}

  Status Read() {
    for (const Id segment : TRY(Records(pickle_.Find(pickle_.root(), "segments"))))
      TRY(ReadSegment(segment));
    const std::span<const Id> traces = pickle_.Items(pickle_.Find(pickle_.root(), "device_traces"));
    if (traces.size() > kMostDevices) return Malformed(fmt::format("over {} GPUs", kMostDevices));
    for (uint32_t device = 0; device < traces.size(); ++device) {
      for (const Id entry : TRY(Records(traces[device]))) TRY(ReadEntry(entry, gpus_[device]));
    }
    return {};
  }

 private:
  static constexpr uint32_t kUnseen = kNone - 1;

  // A small file can name one long list many times, so each visit counts.
  Result<std::span<const Id>> Records(Id list) {
    if (pickle_.TypeOf(list) != Pickle::Type::kList)
      return Malformed("something else where a list of segments, blocks or events belongs");
    if ((records_ += pickle_.Items(list).size()) > kMostRecords) {
      return Fail("the memory snapshot has over {} blocks and events", FormatCount(kMostRecords))
          .WithFix("take it with a smaller max_entries");
    }
    return pickle_.Items(list);
  }

  Result<int64_t> Number(Id record, std::string_view key, int64_t limit = INT64_MAX) const {
    const std::optional<int64_t> number = pickle_.Integer(pickle_.Find(record, key));
    if (!number || *number < 0 || *number >= limit)
      return Malformed(fmt::format("a record without a valid '{}'", key));
    return *number;
  }

  Status ReadSegment(Id segment) {
    GpuState& gpu = gpus_[TRY(Number(segment, "device", kMostDevices))];
    gpu.reserved += TRY(Number(segment, "total_size", kMostBlockBytes));
    uint64_t address = TRY(Number(segment, "address"));
    for (const Id block : TRY(Records(pickle_.Find(segment, "blocks")))) {
      if (pickle_.Text(pickle_.Find(block, "state")) == "active_allocated") {
        // The history knows only the sizes that were asked for.
        gpu.blocks[address] = {TRY(Number(block, "requested_size", kMostBlockBytes)),
                               TRY(StackOf(block))};
      }
      address += TRY(Number(block, "size", kMostBlockBytes));
    }
    return {};
  }

  Status ReadEntry(Id record, GpuState& gpu) {
    using enum Entry::Action;
    const std::string_view action = pickle_.Text(pickle_.Find(record, "action"));
    const bool returns_segment = action == "segment_free" || action == "segment_unmap";
    Entry entry;
    if (action == "free_requested") {
      entry.action = kFree;
    } else if (action == "segment_alloc" || action == "segment_map" || returns_segment) {
      entry.action = kReserve;
    } else if (action == "oom") {
      entry.action = kOutOfMemory;
    } else if (action != "alloc") {
      return action.empty() ? Malformed("an event without an 'action'") : Status();
    }
    // A request that failed may be of any size.
    const bool failed = entry.action == kOutOfMemory;
    entry.bytes = TRY(Number(record, "size", failed ? INT64_MAX : kMostBlockBytes));
    if (returns_segment) entry.bytes = -entry.bytes;
    if (!failed) entry.address = TRY(Number(record, "addr"));
    if (failed || entry.action == kAllocate) entry.stack = TRY(StackOf(record));
    if (pickle_.Find(record, "time_us"))
      entry.time = TRY(Number(record, "time_us", kMaxImportedTime / kMicrosecond)) * kMicrosecond;
    gpu.history.push_back(entry);
    return {};
  }

  // Its frames come innermost first.
  Result<StackId> StackOf(Id record) {
    const Id list = pickle_.Find(record, "frames");
    const std::span<const Id> frames = pickle_.Items(list);
    if (frames.empty()) return StackId{0};
    if (converted_[list] != kUnseen) return converted_[list];
    StackId stack = 0;
    for (size_t i = frames.size(); i-- > 0;) {
      if (const uint32_t frame = FrameOf(frames[i]); frame != kNone)
        stack = builder_.StackOf(stack, frame);
      if (builder_.stack_count() > kMostStackNodes) {
        return Fail("the memory snapshot's stacks have over {} distinct frames",
                    FormatCount(kMostStackNodes))
            .WithFix("take it with a smaller max_entries");
      }
    }
    return converted_[list] = stack;
  }

  // kNone for a frame of C++, where the lines are PyTorch's and the interpreter's own.
  uint32_t FrameOf(Id record) {
    if (pickle_.TypeOf(record) != Pickle::Type::kDictionary) return kNone;
    uint32_t& frame = converted_[record];
    if (frame != kUnseen) return frame;
    const Id file = pickle_.Find(record, "filename");
    if (!pickle_.Text(file).ends_with(".py") && !pickle_.Text(file).starts_with('<'))
      return frame = kNone;
    const auto line = static_cast<uint32_t>(Number(record, "line", UINT32_MAX).Or(0));
    return frame = builder_.FrameOf({StringOf(pickle_.Find(record, "name")), StringOf(file), line});
  }

  StringId StringOf(Id text) {
    if (pickle_.Text(text).empty()) return 0;
    if (converted_[text] == kUnseen) converted_[text] = builder_.String(pickle_.Text(text));
    return converted_[text];
  }

  const Pickle& pickle_;
  CaptureBuilder& builder_;
  std::map<uint32_t, GpuState>& gpus_;  // by ordinal
  // By Id: a list's stack, a dictionary's frame or a text's string. What is shared is read once.
  std::vector<uint32_t> converted_;
  size_t records_ = 0;
};

void UndoHistory(GpuState& gpu) {
  for (size_t i = gpu.history.size(); i-- > 0;) {
    const Entry& entry = gpu.history[i];
    if (entry.action == Entry::Action::kAllocate) gpu.blocks.erase(entry.address);
    if (entry.action == Entry::Action::kFree) gpu.blocks[entry.address] = {entry.bytes};
    if (entry.action == Entry::Action::kReserve) gpu.reserved -= entry.bytes;
  }
}

void PlayHistory(GpuState& gpu, uint32_t ordinal, CaptureBuilder& builder) {
  MemoryEvent event{.start = gpu.history.empty() ? 0 : gpu.history[0].time,
                    .total_allocated = 0,
                    .total_reserved = gpu.reserved,
                    .thread = builder.ThreadOf(0, 0),
                    .device = builder.DeviceOf(0, ordinal),
                    .allocator = Allocator::kPyTorch};
  const auto add = [&](uint64_t address, int64_t bytes, StackId stack) {
    ++event.start;  // keeps the order of events that share a microsecond
    event.address = address;
    event.bytes = bytes;
    event.stack = stack;
    event.total_allocated += bytes;
    builder.capture().memory.push_back(event);
  };
  // Older blocks are of unknown origin, unless they lasted to the end and have a stack there.
  for (const auto& [address, block] : gpu.blocks)
    event.total_allocated += block.stack ? 0 : block.bytes;
  add(0, 0, 0);
  for (const auto& [address, block] : gpu.blocks) {
    if (block.stack) add(address, block.bytes, block.stack);
  }
  for (const Entry& entry : gpu.history) {
    event.start = std::max(event.start, entry.time);
    if (entry.action == Entry::Action::kReserve) {
      event.total_reserved += entry.bytes;
    } else if (entry.action == Entry::Action::kOutOfMemory) {
      ++event.start;
      MemoryEvent& request = builder.capture().failed_allocations.emplace_back(event);
      request.address = 0;
      request.bytes = entry.bytes;
      request.stack = entry.stack;
    } else if (entry.action == Entry::Action::kAllocate) {
      gpu.blocks[entry.address] = {entry.bytes};
      add(entry.address, entry.bytes, entry.stack);
    } else if (const auto freed = gpu.blocks.extract(entry.address)) {
      add(entry.address, -freed.mapped().bytes, 0);
    }
  }
}

}  // namespace

bool IsMemorySnapshot(std::string_view head) {
  // The dictionary's first key comes after a few bytes of framing.
  const std::string_view start = head.substr(0, 40);
  return head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 &&
         (Contains(start, "segments") || Contains(start, "device_traces"));
}

Result<std::optional<Capture>> ImportMemorySnapshot(Source& source) {
  const std::string bytes = TRY(source.ReadRest(kMostFileBytes));
  const Pickle pickle = TRY(Pickle::Parse(bytes));
  if (!pickle.Find(pickle.root(), "segments") || !pickle.Find(pickle.root(), "device_traces"))
    return std::nullopt;

  Capture capture;
  CaptureBuilder builder(capture);
  capture.processes.emplace_back();
  builder.SetProperty(kNone, "source", "pytorch-memory");
  std::map<uint32_t, GpuState> gpus;
  TRY(SnapshotReader(pickle, builder, gpus).Read());
  bool has_history = false, has_times = false;
  for (auto& [ordinal, gpu] : gpus) {
    has_history |= !gpu.history.empty();
    has_times |= !gpu.history.empty() && gpu.history[0].time;
    UndoHistory(gpu);
    PlayHistory(gpu, ordinal, builder);
  }
  if (!has_history) {
    builder.AddNotice(0, NoticeKind::kSourceMissing,
                      "the snapshot has no history, so its peak is only what was allocated when it "
                      "was taken; call torch.cuda.memory._record_memory_history() first");
  } else if (!has_times) {
    builder.AddNotice(0, NoticeKind::kClock,
                      "the snapshot gives the order of events, but no times");
  }
  TRY(FinishImport(builder, 0));
  return capture;
}

}  // namespace gputap

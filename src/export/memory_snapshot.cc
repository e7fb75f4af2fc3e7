// A capture knows blocks, but not the allocator's segments. Each block that is alive at the end is
// therefore written as a segment of its own, and the cache is left out.
#include <map>

#include "base/text.h"
#include "capture/pickle_codes.h"
#include "export/common.h"
#include "export/export.h"
#include "export/export_file.h"
#include "model/memory/pools.h"

namespace gputap {
namespace {

// Stands for what is older than the capture and outlives it. No GPU has memory there.
constexpr int64_t kAddressOfUnknown = 512;
// Each GPU up to the highest takes a list.
constexpr uint32_t kMostDevices = 1024;

class SnapshotWriter {
  using enum PickleCode;

 public:
  SnapshotWriter(const Capture& capture, ExportFile& file) : capture_(capture), file_(file) {}

  void Write(const std::map<uint32_t, const MemoryPool*>& pools) {
    Code(kProtocol, 2, 1);
    Open(kEmptyDictionary);
    Word("segments");
    Open(kEmptyList);
    for (const auto& [ordinal, pool] : pools) WriteSegments(ordinal, *pool);
    Code(kAppendMarked);
    Word("device_traces");
    Open(kEmptyList);
    for (uint32_t ordinal = 0; ordinal <= pools.rbegin()->first; ++ordinal) {
      Open(kEmptyList);
      if (pools.contains(ordinal)) WriteHistory(*pools.at(ordinal));
      Code(kAppendMarked);
    }
    Code(kAppendMarked);
    Code(kSetMarked);
    Code(kStop);
  }

 private:
  void Code(PickleCode code) { file_.text += static_cast<char>(code); }
  void Code(PickleCode code, uint64_t argument, size_t size) {
    Code(code);
    LittleEndian(argument, size);
  }
  void LittleEndian(uint64_t number, size_t size) {
    for (; size; --size, number >>= 8) file_.text += static_cast<char>(number);
  }
  void Open(PickleCode container) {
    Code(container);
    Code(kMark);
  }

  // Writes a value the first time, and a reference to it afterwards.
  template <class Key, class Writer>
  void Shared(std::map<Key, uint32_t>& numbers, const Key& key, Writer write) {
    if (const auto known = numbers.find(key); known != numbers.end())
      return Code(kGet4, known->second, 4);
    write();
    Code(kPut4, numbers[key] = shared_count_++, 4);
  }

  // `text` must outlive the writer.
  void Word(std::string_view text) {
    Shared(words_, text, [&] {
      const std::string valid = Printable(text);
      Code(kText4, valid.size(), 4);
      file_.text += valid;
    });
  }

  void Field(std::string_view key, std::string_view text) {
    Word(key);
    Word(text);
  }
  void Field(std::string_view key, int64_t number) {
    Word(key);
    if (number >= 0 && number <= INT32_MAX) return Code(kSigned4, number, 4);
    Code(kLong1, sizeof number, 1);
    LittleEndian(number, sizeof number);
  }

  void WriteFrame(const Frame& frame) {
    Open(kEmptyDictionary);
    Field("filename", capture_.strings[frame.file]);
    Field("line", frame.line);
    Field("name", capture_.strings[frame.function]);
    Code(kSetMarked);
  }

  void WriteFrames(StackId stack) {
    Word("frames");
    Shared(stacks_, stack, [&] {
      Open(kEmptyList);
      StackId node = stack;
      for (size_t i = 0; node && i < kMostFramesInText; ++i, node = capture_.stacks[node].parent) {
        const uint32_t frame = capture_.stacks[node].frame;
        Shared(frames_, frame, [&] { WriteFrame(capture_.frames[frame]); });
      }
      Code(kAppendMarked);
    });
  }

  int64_t AddressOf(uint32_t event) const {
    return static_cast<int64_t>(capture_.memory[event].address & INT64_MAX);
  }

  void WriteSegment(uint32_t ordinal, int64_t address, int64_t bytes, StackId stack) {
    Open(kEmptyDictionary);
    Field("device", ordinal);
    Field("address", address);
    for (const char* key : {"total_size", "allocated_size", "active_size"}) Field(key, bytes);
    Field("stream", 0);
    Field("segment_type", "large");
    Word("blocks");
    Code(kEmptyList);
    Open(kEmptyDictionary);
    Field("address", address);
    Field("size", bytes);
    Field("requested_size", bytes);
    Field("state", "active_allocated");
    WriteFrames(stack);
    Code(kSetMarked);
    Code(kAppend);
    Code(kSetMarked);
    file_.Drain();
  }

  void WriteSegments(uint32_t ordinal, const MemoryPool& pool) {
    int64_t unknown = pool.levels.back().bytes;
    for (const MemoryBlock& block : pool.blocks) {
      if (block.fate != MemoryBlock::Fate::kKept) continue;
      WriteSegment(ordinal, AddressOf(block.made), block.bytes, block.stack);
      unknown -= block.bytes;
    }
    if (unknown > 0) WriteSegment(ordinal, kAddressOfUnknown, unknown, 0);
  }

  void WriteEntry(std::string_view action, Nanos time, int64_t address, int64_t bytes,
                  StackId stack) {
    Open(kEmptyDictionary);
    Field("action", action);
    Field("addr", address);
    Field("size", bytes);
    Field("stream", 0);
    if (action == "oom") Field("device_free", 0);  // not known, but PyTorch's viewer reads it
    Field("time_us", time / kMicrosecond);
    WriteFrames(stack);
    Code(kSetMarked);
    file_.Drain();
  }

  void WriteFree(Nanos time, int64_t address, int64_t bytes, StackId stack) {
    for (const char* action : {"free_requested", "free_completed"})
      WriteEntry(action, time, address, bytes, stack);
  }

  void WriteHistory(const MemoryPool& pool) {
    std::multimap<uint32_t, const MemoryBlock*> ends;  // of the blocks that are alive, by event
    auto next = pool.blocks.begin();
    auto failure = capture_.failed_allocations.begin();
    const auto write_failures_before = [&](Nanos time) {
      for (; failure != capture_.failed_allocations.end() && failure->start < time; ++failure) {
        if (failure->device == pool.device)
          WriteEntry("oom", failure->start, 0, failure->bytes, failure->stack);
      }
    };
    for (const MemoryLevel& level : pool.levels) {
      const MemoryEvent& event = capture_.memory[level.event];
      write_failures_before(event.start);
      bool frees_known_block = false;
      while (const auto ended = ends.extract(level.event)) {
        const MemoryBlock& block = *ended.mapped();
        WriteFree(event.start, AddressOf(block.made), block.bytes, block.stack);
        frees_known_block |= block.fate == MemoryBlock::Fate::kFreed;
      }
      if (next != pool.blocks.end() && next->made == level.event) {
        if (next->end != next->made) {
          WriteEntry("alloc", event.start, AddressOf(level.event), next->bytes, next->stack);
          ends.emplace(next->end, &*next);
        }
        ++next;
      } else if (event.bytes < 0 && event.bytes != INT64_MIN && !frees_known_block) {
        WriteFree(event.start, AddressOf(level.event), -event.bytes, 0);
      }
    }
    write_failures_before(kForever);
  }

  const Capture& capture_;
  ExportFile& file_;
  std::map<std::string_view, uint32_t> words_;
  std::map<uint32_t, uint32_t> frames_, stacks_;
  uint32_t shared_count_ = 0;
};

}  // namespace

Status ExportMemorySnapshot(const Model& model, const ExportTarget& target) {
  const std::vector<MemoryPool> pools = ReplayMemory(model);
  std::map<uint32_t, const MemoryPool*> by_ordinal;
  for (const MemoryPool& pool : pools) {
    if (!pool.stands_for_gpu || pool.device == kNone) continue;
    if (!by_ordinal.empty() && by_ordinal.begin()->second->process != pool.process) {
      return Fail("a memory snapshot holds one process, and the capture has several")
          .WithFix("choose one with --rank, or export that process's own capture");
    }
    const uint32_t ordinal = model.capture.devices[pool.device].ordinal;
    if (ordinal >= kMostDevices) {
      return Fail("a memory snapshot cannot hold a GPU with the number {}", ordinal)
          .WithFix("choose another with --gpu");
    }
    by_ordinal[ordinal] = &pool;
  }
  if (by_ordinal.empty()) return NoAllocations();
  ExportFile file = TRY(ExportFile::Create(target.path, target.force));
  SnapshotWriter(model.capture, file).Write(by_ordinal);
  return file.Commit();
}

}  // namespace gputap

// What the agent writes into the ring. A record is a header, a struct, and for some a tail.
//
// Names, frames, stacks and configs go by a Key, the hash of their content. A thread defines each
// before it first uses it. Key 0 is "none".
#pragma once

#include <cstdint>

#include "base/time.h"

namespace gputap::wire {

using Key = uint64_t;

enum class RecordType : uint32_t {
  kString,
  kFrame,
  kStack,
  kConfig,
  kKernel,
  kCopy,
  kCall,
  kRangeBegin,
  kRangeEnd,
  kMemory,
  kDevice,
  kProperty,
  kNotice,
  kTorchThread,
  kInterpreter,
  kProfile,
  kMetric,
  kInstruction,
  kProbe,
  kLateCall,
  kOperatorSite,
  kOperation,
  kWait,
  kGraphNode,
};

struct RecordHeader {
  RecordType type;
  uint32_t size;  // of struct and tail; the next record starts at a multiple of 8
};

constexpr uint32_t kMaxTail = 16000;
constexpr uint32_t kMaxStackDepth = 256;

// Tail: the text.
struct StringRecord {
  static constexpr RecordType kType = RecordType::kString;
  Key key;
};

struct FrameRecord {
  static constexpr RecordType kType = RecordType::kFrame;
  Key key, function, file;
  uint32_t line;
};

// Tail: frame keys, or for a native stack return addresses; innermost first.
struct StackRecord {
  static constexpr RecordType kType = RecordType::kStack;
  Key key;
  uint32_t native;
};

struct ConfigRecord {
  static constexpr RecordType kType = RecordType::kConfig;
  Key key, name;
  uint32_t grid[3], block[3];
  uint32_t registers, static_shared_bytes, dynamic_shared_bytes, local_bytes;
};

// Work that had not ended when CUPTI was made to hand it over has a zero or reversed time.
struct GpuWork {
  Nanos start, end;
  uint32_t device, context, stream, correlation, graph, graph_node;
};

struct KernelRecord {
  static constexpr RecordType kType = RecordType::kKernel;
  GpuWork work;
  Key config;
};

struct CopyRecord {
  static constexpr RecordType kType = RecordType::kCopy;
  static constexpr uint8_t kMemset = 255;
  GpuWork work;
  uint64_t bytes;
  uint8_t kind;                 // CUpti_ActivityMemcpyKind, or kMemset
  uint8_t source, destination;  // CUpti_ActivityMemoryKind
};

struct CallRecord {
  static constexpr RecordType kType = RecordType::kCall;
  Nanos start, end;
  Key name, stack, native_stack, kernel;
  uint64_t variant;
  uint32_t correlation, sequence;
};

// Where another tool has CUPTI's callbacks, calls come from its activity records: late, from
// another thread, and with no stacks.
struct LateCallRecord {
  static constexpr RecordType kType = RecordType::kLateCall;
  Nanos start, end;
  Key name;
  uint32_t correlation, thread;
};

// The PyTorch operator in which a thread is. See Call in capture/rows.h.
struct Operation {
  Key name, arguments;
  uint32_t invocation;  // counts the thread's calls of operators
};

// Comes just before each CallRecord while operators are read, even where there is none.
struct OperationRecord {
  static constexpr RecordType kType = RecordType::kOperation;
  Operation operation;
  uint32_t correlation;
};

// A PyTorch operator has ended. It lends its stack and sequence to the late calls inside it.
struct OperatorSiteRecord {
  static constexpr RecordType kType = RecordType::kOperatorSite;
  Nanos start, end;
  Key stack;
  uint32_t sequence;
  Operation operation;
};

// See CallWait in capture/rows.h.
struct WaitRecord {
  static constexpr RecordType kType = RecordType::kWait;
  static constexpr uint32_t kNoStream = UINT32_MAX;
  Nanos time;
  uint32_t correlation;
  uint32_t stream = kNoStream, event_stream = kNoStream;
  uint32_t event_correlation = 0;
};

// A node of a CUDA graph was made, either by a call or as the clone of another.
struct GraphNodeRecord {
  static constexpr RecordType kType = RecordType::kGraphNode;
  uint64_t node, original;
  uint32_t correlation;
};

enum class RangeType : uint32_t { kPush, kStart, kMark, kAnnotation, kOperator, kBackward };

// A kPush range ends with the next end of its thread and `id`; any other, with the end of its `id`.
struct RangeBeginRecord {
  static constexpr RecordType kType = RecordType::kRangeBegin;
  Nanos time;
  uint64_t id;
  Key name, domain, stack, details;
  // The NVTX caller, which stands in for a name or domain that was registered before the attach.
  uint64_t caller;
  uint64_t forward_thread;  // PyTorch's own number
  uint32_t sequence;
  RangeType type;
};

struct RangeEndRecord {
  static constexpr RecordType kType = RecordType::kRangeEnd;
  Nanos time;
  uint64_t id;
  uint32_t pop;
  uint32_t dropped;  // by a probe, so that the whole range is left out
};

enum class Pool : uint32_t { kCuda, kPinnedHost, kPyTorch };

enum class MemoryOutcome : uint32_t {
  kDone,
  kNoRoom,
  kMappedAgain,  // another GPU's memory, or memory that has an address already
};

struct MemoryRecord {
  static constexpr RecordType kType = RecordType::kMemory;
  Nanos time;
  uint64_t address;
  int64_t bytes;  // 0 for a free whose size the caller does not give; negative for an unmap
  int64_t total_allocated, total_reserved;
  Key stack;
  int32_t device;
  Pool pool;
  MemoryOutcome outcome;
};

struct DeviceRecord {
  static constexpr RecordType kType = RecordType::kDevice;
  Key name, uuid, pci_bus_id;
  uint64_t memory_bytes;
  uint32_t ordinal, compute_major, compute_minor, sm_count, max_threads_per_sm, max_blocks_per_sm,
      registers_per_sm, shared_bytes_per_sm, reserved_shared_bytes_per_block;
};

struct PropertyRecord {
  static constexpr RecordType kType = RecordType::kProperty;
  Key key, value;
};

struct NoticeRecord {
  static constexpr RecordType kType = RecordType::kNotice;
  enum Kind : uint32_t { kOther, kSourceMissing, kDataLost, kEndedEarly };
  Key text;
  Kind kind;
};

// Gives the number by which PyTorch knows the writing thread.
struct TorchThreadRecord {
  static constexpr RecordType kType = RecordType::kTorchThread;
  uint64_t number;
};

// Tail: a python::Layout.
struct InterpreterRecord {
  static constexpr RecordType kType = RecordType::kInterpreter;
  uint64_t address;
};

// A launch that was replayed, while the job waited. The thread's next metrics belong to it.
struct ProfileRecord {
  static constexpr RecordType kType = RecordType::kProfile;
  Nanos start, end;
  Key config, stack;
  uint32_t device, passes;
};

struct MetricRecord {
  static constexpr RecordType kType = RecordType::kMetric;
  Key name, unit;
  double value;
};

// How often warps were seen at one instruction for one reason.
struct InstructionRecord {
  static constexpr RecordType kType = RecordType::kInstruction;
  Nanos start, end;
  Key function, reason;
  uint64_t cubin;  // HashBytes() of it, where CUPTI had its bytes
  uint64_t offset;
  uint32_t samples, device;
};

// A bpf::Output. Tail: its text.
struct ProbeRecord {
  static constexpr RecordType kType = RecordType::kProbe;
  Nanos time;
  int64_t value;
  uint32_t kind, probe;
  uint32_t on_thread;  // whether the event was the writing thread's own
};

}  // namespace gputap::wire

// The rows of a capture's tables. Times are nanoseconds since the Unix epoch, or since an unknown
// start where an imported trace has no anchor. Enum values and the order of columns in tables.cc
// are part of the file format: add at the end only.
#pragma once

#include <cstdint>

#include "base/time.h"

namespace gputap {

using StringId = uint32_t;  // 0 is the empty string
using StackId = uint32_t;   // 0 is no stack

// Any other reference is an index into the table that it names; some may be kNone.
constexpr uint32_t kNone = UINT32_MAX;

// ---- Things that events refer to

struct Process {
  uint32_t pid = 0;        // as the recorder saw it
  uint32_t inner_pid = 0;  // inside its own PID namespace; 0 when unknown
  int32_t rank = -1;
  uint32_t world_size = 0;
  StringId host = 0;
  StringId command = 0;  // program and script, without arguments, which may hold secrets
  uint32_t clock = 0;    // where the host is unknown: equal for processes that share one; else 0
};

// Both must have their strings from one pool.
inline bool ShareAClock(const Process& a, const Process& b) {
  return (a.host && a.host == b.host) || (a.clock && a.clock == b.clock);
}

struct Thread {
  uint64_t tid = 0;
  uint32_t process = 0;
  StringId name = 0;
};

// One GPU as one process sees it. A limit of 0 is unknown.
struct Device {
  uint64_t memory_bytes = 0;
  uint32_t process = 0;
  uint32_t ordinal = 0;  // the process's CUDA device number
  StringId name = 0;
  StringId uuid = 0;
  StringId pci_bus_id = 0;
  uint32_t compute_major = 0;
  uint32_t compute_minor = 0;
  uint32_t sm_count = 0;
  uint32_t max_threads_per_sm = 0;
  uint32_t max_blocks_per_sm = 0;
  uint32_t registers_per_sm = 0;
  uint32_t shared_bytes_per_sm = 0;
  uint32_t reserved_shared_bytes_per_block = 0;
};

struct Stream {
  uint64_t id = 0;
  uint32_t device = 0;
  uint32_t context = 0;
};

enum class Language : uint8_t { kPython, kNative };

struct Frame {
  StringId function = 0;
  StringId file = 0;  // the library, for native frames
  uint32_t line = 0;  // 0 when unknown
  Language language = Language::kPython;
};

// A stack is its innermost node. A parent comes before its children. Row 0 is a placeholder.
struct StackNode {
  StackId parent = 0;
  uint32_t frame = kNone;
};

// A kernel with its launch configuration. A grid of 0 means that the configuration is unknown.
struct LaunchConfig {
  StringId name = 0;          // demangled
  StringId mangled_name = 0;  // where known, and different
  uint32_t grid_x = 0, grid_y = 0, grid_z = 0;
  uint32_t block_x = 0, block_y = 0, block_z = 0;
  uint32_t registers = 0;  // per thread
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t local_bytes = 0;  // per thread
};

struct CounterTrack {
  uint32_t process = kNone;
  uint32_t device = kNone;
  StringId name = 0;
  StringId unit = 0;
};

// A node of a CUDA graph that was recorded while the job built it. Work with this `graph` and
// `graph_node` comes from the call that made the node, which may lie before the capture.
struct CapturedNode {
  uint32_t process = 0;
  uint32_t graph = 0;
  uint32_t graph_node = 0;
  uint32_t correlation = 0;  // this and the rest are that Call's
  StackId stack = 0;
  StringId kernel = 0;
  StringId operation = 0;
  StringId arguments = 0;
  uint8_t begins_operation = 0;
};

// What the job's files say of a kernel that was compiled from Python.
struct CompiledKernel {
  uint32_t process = 0;
  StringId name = 0;
  uint32_t launcher = kNone;  // the frame that launches it, since names repeat between files
  StringId operators = 0;     // those that it fuses: "aten.add, aten.relu"
  StringId shapes = 0;
  StringId file = 0;  // of its own source
  uint32_t line = 0;
};

// ---- Kernels in depth

enum class ProfileKind : uint8_t {
  kReplay,        // one launch; the job waited from `start` to `end`
  kInstructions,  // one function, in all that ran from `start` to `end`
};

struct KernelProfile {
  Nanos start = 0;
  Nanos end = 0;
  uint64_t cubin = 0;  // a hash of the code; 0 when unknown
  uint32_t device = 0;
  uint32_t config = 0;
  StackId stack = 0;
  uint32_t passes = 0;
  ProfileKind kind = ProfileKind::kReplay;
};

struct KernelMetric {
  double value = 0;
  uint32_t profile = 0;
  StringId name = 0;  // NVIDIA's, or that of a user's formula
  StringId unit = 0;
  StringId formula = 0;  // as the user asked for it; empty for gputap's own choice
};

// How often warps were seen at one instruction for one reason.
struct InstructionSample {
  uint64_t samples = 0;
  uint32_t profile = 0;
  uint32_t offset = 0;  // from the function's start
  StringId reason = 0;
  StringId sass = 0;
  StringId file = 0;
  uint32_t line = 0;    // 0 when unknown
  StringId source = 0;  // that line's text
};

// ---- Facts about the capture

// See docs/format.md for the keys. Of rows with one process and key, the last holds.
struct Property {
  uint32_t process = kNone;
  StringId key = 0;
  StringId value = 0;
};

enum class NoticeKind : uint8_t {
  kOther,
  kSourceMissing,  // something that was asked for could not be recorded
  kDataLost,
  kEndedEarly,
  kSoftStop,
  kNotEntered,  // why the process was recorded from outside
  kDamaged,     // the file is cut off, or holds impossible events
  kClock,       // times were moved
  kProcessEnded,
};

// Something that the capture lacks. Programs go by its kind, and never by its words.
struct Notice {
  uint32_t process = kNone;
  StringId text = 0;
  NoticeKind kind = NoticeKind::kOther;
};

enum class Release : uint8_t { kUnknown, kFull, kSoft, kJobExited, kNotEntered };

// A stretch of time for which one process was traced. Imports have none. The recorder writes the
// row again as it learns more; Finish() keeps the last of those with one process and start.
struct Recording {
  Nanos start = 0;
  Nanos end = 0;
  uint64_t dropped = 0;  // records lost to a full ring or by CUPTI
  Nanos cost = 0;        // an estimate of the time that tracing took from the job
  Nanos longest_pause = 0;
  uint32_t process = 0;
  Release release = Release::kUnknown;
};

// What made the flight recorder save this capture.
struct Incident {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t process = kNone;
  uint32_t thread = kNone;  // the thread that was late, where one was
  StringId kind = 0;        // "slow-step", "gap", "hang", "oom", "exit", "signal" or "probe"
  StringId detail = 0;
};

// ---- Events. `call` is not stored: Finish() derives it from the process and `correlation`.

struct Kernel {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t config = 0;
  uint32_t stream = 0;
  uint32_t correlation = 0;  // 0 when unknown
  uint32_t graph = 0;        // 0 outside a graph
  uint32_t graph_node = 0;
  uint32_t call = kNone;
};

enum class CopyKind : uint8_t {
  kUnknown,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kHostToHost,
  kPeerToPeer,
  kMemset
};
enum class MemoryKind : uint8_t { kUnknown, kPageable, kPinned, kDevice, kArray, kManaged };

// Why the driver moved unified memory.
enum class Migration : uint8_t { kNone, kPageFault, kPrefetch, kOther };

// A copy or a memset.
struct Copy {
  Nanos start = 0;
  Nanos end = 0;
  uint64_t bytes = 0;
  uint32_t stream = 0;
  uint32_t correlation = 0;
  uint32_t graph = 0;
  uint32_t graph_node = 0;
  uint32_t call = kNone;
  CopyKind kind = CopyKind::kUnknown;
  MemoryKind source = MemoryKind::kUnknown;
  MemoryKind destination = MemoryKind::kUnknown;
  Migration migration = Migration::kNone;
};

// GPU work that was queued or running when it had to be written out, so that it has no times.
struct Unfinished {
  Nanos start = 0;  // when that was seen
  StringId name = 0;
  uint32_t stream = 0;
  uint32_t correlation = 0;
  uint32_t call = kNone;
};

enum class CallKind : uint8_t {
  kOther,
  kLaunch,
  kGraphLaunch,
  kCopy,
  kMemset,
  kSynchronize,
  kAllocate,
  kFree,
  kLoadModule
};

constexpr bool IsLaunch(CallKind kind) {
  return kind == CallKind::kLaunch || kind == CallKind::kGraphLaunch;
}

constexpr bool QueuesWork(CallKind kind) {
  return kind >= CallKind::kLaunch && kind <= CallKind::kMemset;
}

// A call of the CUDA driver or runtime.
struct Call {
  Nanos start = 0;
  Nanos end = 0;
  StringId name = 0;  // without suffixes such as _v2 or _ptsz
  uint32_t thread = 0;
  uint32_t correlation = 0;
  StackId stack = 0;         // Python
  StackId native_stack = 0;  // C++
  StringId kernel = 0;       // what a launch launched, where the call itself says
  StringId library = 0;      // "cuBLAS" or "cuBLAS: cublasGemmEx"
  // Equal for launches of one graph, or of one kernel with one grid. 0 when unknown.
  uint32_t variant = 0;
  // How many autograd nodes the thread had made (low 32 bits). A forward launch thus has the
  // `sequence` of the backward Range that undoes it. 0 when unknown.
  uint32_t sequence = 0;
  // The PyTorch operator whose work the call queued, and its arguments in the JSON of
  // frameworks/operator_arguments.h. Most calls have inherited these from an earlier one like them.
  // Imported traces have ranges with details instead.
  StringId operation = 0;
  StringId arguments = 0;
  uint8_t begins_operation = 0;  // 1 for the first work of each call of the operator
  CallKind kind = CallKind::kOther;
};

// What a call waited for, or made a stream wait for; the call's name tells which. Streams go by
// their `id`, since one may have no work.
struct CallWait {
  Nanos start = 0;
  uint32_t process = 0;
  uint32_t correlation = 0;        // of the call
  uint32_t stream = kNone;         // the one that the call names
  uint32_t event_stream = kNone;   // where its event was recorded
  uint32_t event_correlation = 0;  // of the call that recorded it; 0 when unknown
};

enum class RangeKind : uint8_t {
  kNvtx,        // push and pop
  kNvtxAsync,   // start and end, perhaps on two threads; need not nest
  kMark,        // no length
  kAnnotation,  // PyTorch's record_function: users', optimizers', collectives', ProfilerStep#N
  kOperator,
  kBackward,  // an autograd node
  kPythonFunction,
};

struct Range {
  Nanos start = 0;
  Nanos end = 0;
  StringId name = 0;
  uint32_t thread = 0;
  StringId domain = 0;   // NVTX domain or library
  StringId details = 0;  // a JSON object: input shapes, a collective's size and group
  StackId stack = 0;
  // Plus one, and 0 for none: autograd's sequence number, or for an annotation its collective's.
  uint32_t sequence = 0;
  uint32_t forward_thread = kNone;  // for kBackward, the thread that `sequence` belongs to
  RangeKind kind = RangeKind::kNvtx;
  uint8_t open = 0;  // 1 when the capture ended first, at `end`
};

enum class Allocator : uint8_t { kCuda, kPinnedHost, kPyTorch, kPyTorchHost };

struct MemoryEvent {
  Nanos start = 0;
  uint64_t address = 0;
  int64_t bytes = 0;  // negative for a free; 0 for a free of unknown size, or a plain reading
  // The allocator's totals after the event, or -1.
  int64_t total_allocated = -1;
  int64_t total_reserved = -1;
  uint32_t thread = 0;
  uint32_t device = kNone;
  StackId stack = 0;
  Allocator allocator = Allocator::kCuda;
};

enum class HostState : uint8_t {
  kUnknown,
  kRunning,
  kWaitingForCpu,
  kBlocked,
  kThrottled,
  kStopped,
  kCollectingGarbage
};

enum class Gil : uint8_t { kNeither, kHolds, kWaits };

// What a thread was doing at `end`, which stands for the time since `start`.
struct HostSample {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t thread = 0;
  StackId stack = 0;
  StringId system_call = 0;  // for kBlocked
  StackId native_stack = 0;  // only some samples have one
  HostState state = HostState::kUnknown;
  Gil gil = Gil::kNeither;
  // With a native stack: 1 when the thread is still in the very call that it was in at the last
  // such sample, and 0 when it has come out since, if only to make the same call again.
  uint8_t same_call = 0;
};

// A step that the recorder counted, or that an exported part had in the whole capture.
struct MarkedStep {
  Nanos start = 0;
  Nanos end = 0;
  // How much later its start and its end came on the GPU; -1 where the kernels are left to tell.
  Nanos start_delay = -1;
  Nanos end_delay = -1;
  uint32_t thread = 0;
  uint32_t number = 0;
  StringId found_from = 0;  // as a report words it; empty when unknown
};

enum class RankState : uint8_t {
  kInStep,    // the answer had no complaint; the row names no ranks
  kLaunched,  // `count` collectives of the kind `operation`, where other ranks have another count
  kMissing,   // it does not answer, or is known to be dead
  kFailed,    // it reports the error `operation`
};

// A line of what NCCL's status service said at `start`, about one rank or a group of them.
struct RankStatus {
  Nanos start = 0;
  uint64_t communicator = 0;  // its hash
  uint64_t count = 0;
  int32_t rank = -1;   // in the communicator; -1 for a group that was not listed
  uint32_t ranks = 1;  // how many the row stands for
  uint32_t pid = 0;    // in its own namespace
  StringId host = 0;
  StringId operation = 0;
  RankState state = RankState::kInStep;
};

struct CounterSample {
  Nanos start = 0;
  double value = 0;
  uint32_t track = 0;
};

}  // namespace gputap

// The memory that the agent and a recorder share: a sealed memfd, which the agent makes and the
// recorder opens through /proc/PID/fd. Only the job's owner and root may do that, and it works
// across every kind of namespace. A recorder holds a lock on the file while it is there.
//
//   Shared = Control | ChunkHeader x kChunkCount | chunk bytes x kChunkCount | ProbeArea
//
// The job can write all of it, so the recorder copies before it checks, and trusts no length.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.h"
#include "wire/inspection.h"
#include "wire/probes.h"

namespace gputap::wire {

constexpr char kControlName[] = "gputap-control";
constexpr char kCuptiImageName[] = "gputap-libcupti";
// The loader knows a library by its path, so this is spelled as the job would never spell it.
constexpr char kCuptiImageFolder[] = "/proc/self/./fd/./";
constexpr uint64_t kMagic = 0x746e6761'70617467;
// Rises with any change in this folder, in python/layout.h, or in how bpf/ packs probes and lays
// out their state. The agent cannot be unloaded, so a recorder refuses a job that holds another
// version. `magic`, `protocol` and `pid` never move.
constexpr uint32_t kProtocol = 8;

// In a launched job, names the abstract socket on which each process announces itself.
constexpr char kRendezvousVariable[] = "GPUTAP_RENDEZVOUS";

constexpr uint32_t kChunkSize = 32 << 10;
constexpr uint32_t kChunkCount = 768;

// The agent stops by itself when the recorder's heartbeat stands still for this long.
constexpr Nanos kLease = 10 * kSecond;

// CUPTI takes 14 MiB of GPU memory, and keeps part of it when it fails for want of more. The driver
// counts some memory as free that it will not give out, so much more is asked for.
Status CheckGpuMemory(size_t gpu, uint64_t free_bytes);

// Bits of Request::sources.
enum Source : uint32_t {
  kKernels = 1 << 0,
  kCalls = 1 << 1,
  kPython = 1 << 2,
  kNvtx = 1 << 3,
  kTorch = 1 << 4,
  kHost = 1 << 5,
  kAllCalls = 1 << 6,
  kOperators = 1 << 7,
  kMemory = 1 << 8,
  kNative = 1 << 9,
  kCounters = 1 << 10,    // the recorder's own work
  kInspection = 1 << 11,  // follow Control::plan, and trace no GPU work
  kProbes = 1 << 12,      // run those of Shared::probes, which turn the other sources on and off
  kShapes = 1 << 13,
};

enum class Command : uint32_t { kStart, kFlush, kStop, kReadShapes, kStopReadingShapes };

enum class ReleasePolicy : uint32_t {
  kFullIfSafe,
  kFullOrRefuse,  // do not start where a full release is known to be impossible
  kSoft,
};

struct Request {
  Command command;
  uint32_t sources;
  ReleasePolicy release;
  uint32_t may_hold;            // whether the job's seccomp filter survives a call of ptrace
  uint32_t ignore_queued_work;  // start although the job could not be brought to rest
  Nanos patience;               // how long a stop may wait for a safe moment
  Nanos flush_period;           // each flush holds the job's launches up for some 100 µs
  // Records carry CLOCK_MONOTONIC plus this, so that a step of the wall clock changes nothing.
  Nanos clock_offset;
  Nanos monotonic_now;  // tells the agent whether it shares the recorder's time namespace
  // CUPTI, for a job that has none loaded: an image in the chunk bytes, or else a path there.
  uint64_t cupti_image_size;
  FixedText<4096> cupti_path;
};

struct Reply {
  uint32_t failed;
  uint32_t unsafe;  // it failed since the job could not be brought to rest
  FixedText<512> cause;
  FixedText<512> fix;
  // From the job's environment as it is now. -1 when unknown.
  int32_t rank;
  int32_t world_size;
};

enum class Ending : uint32_t { kStillRecording, kFull, kSoft, kJobExited };

// How the current or last recording went.
struct Progress {
  std::atomic<Nanos> start;
  std::atomic<Nanos> end;
  std::atomic<Nanos> longest_pause;
  std::atomic<Nanos> total_pause;
  std::atomic<uint64_t> dropped;
  FixedText<512> why_soft;  // written before `ending`
  std::atomic<Ending> ending;
  // Rises during a start whenever a launch has waited for room: the job is busy, and not stuck.
  std::atomic<uint32_t> full_queue_sightings;
  std::atomic<uint64_t> free_gpu_bytes;  // before the start, on the fullest GPU; 0 when unknown

  // For any stretch in which a thread of the job waited for us.
  void CountPause(Nanos pause);
};

struct Control {
  uint64_t magic;
  uint32_t protocol;
  uint32_t pid;  // in the job's own namespace

  // The recorder fills `request` and raises `asked`. The agent fills `reply` and makes `answered`
  // equal. Both are futex words.
  std::atomic<uint32_t> asked;
  std::atomic<uint32_t> answered;
  std::atomic<uint32_t> heartbeat;
  // A start waits for a safe moment until the recorder sets this, or falls silent.
  std::atomic<uint32_t> give_up;
  // No start has worked with the CUPTI that a recorder brought, so the next may bring another.
  std::atomic<uint32_t> wants_another_cupti;
  // The recorder raises `names_epoch` to have every name defined anew at its next use, so that it
  // can later forget the old ones. The agent copies it to `names_epoch_seen`.
  std::atomic<uint32_t> names_epoch;
  std::atomic<uint32_t> names_epoch_seen;
  Request request;
  Reply reply;
  Progress progress;
  Plan plan;
  Outcome outcome;
};

enum class ChunkState : uint32_t { kFree, kWriting, kFull };

// A thread owns a chunk from kFree to kFull. `used` is published after each record, so that a
// chunk can be read while it fills, and after its writer has died.
struct alignas(64) ChunkHeader {
  std::atomic<ChunkState> state;
  std::atomic<uint32_t> used;
  std::atomic<uint32_t> writer;
  std::atomic<uint32_t> sequence;  // counts a writer's chunks from 0
  std::atomic<uint32_t> tid;
};

struct Shared {
  Control control;
  alignas(4096) ChunkHeader headers[kChunkCount];
  alignas(4096) char chunks[kChunkCount][kChunkSize];
  ProbeArea probes;
};

// Returns early when `word` is not `value`.
void FutexWait(const std::atomic<uint32_t>& word, uint32_t value, Nanos limit);
void FutexWake(std::atomic<uint32_t>& word);

}  // namespace gputap::wire

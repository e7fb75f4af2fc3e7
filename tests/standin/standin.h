// What the stand-in driver and CUPTI share, and the simple calls that test jobs use.
#pragma once

#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace standin {

inline int64_t Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

inline long Setting(const char* name, long otherwise) {
  return getenv(name) ? atol(getenv(name)) : otherwise;
}

inline void Fatal(bool condition, const char* why) {
  if (!condition) return;
  fprintf(stderr, "stand-in CUPTI: %s\n", why);
  abort();
}

// A CUfunction. Each launch keeps its stream busy for `length` nanoseconds.
struct Function {
  const char* name;
  int64_t length;
};

struct Work {
  CUpti_ActivityKind kind;
  const Function* function;
  uint32_t grid, block;
  uint64_t bytes;
  bool pinned;
  int64_t start, end;
  uint32_t stream, correlation, graph, node;
  uint32_t call, thread;  // for the record of a call
};

struct Tool {
  uint32_t (*call)(CUpti_CallbackId, CUpti_CallbackData*);  // gives the correlation id
  void (*work)(const Work&);
  void (*node)(uint64_t id, uint64_t original);  // of a graph was made; its handle is its id
};

struct Driver {
  std::atomic<const Tool*> tool{nullptr};
  std::atomic<int> threads_inside{0};
  std::atomic<uint64_t> calls{0};
  std::atomic<int64_t> busy_until{0};
  // While above 0, every call of the job waits as it begins. CUPTI's start and finalize do that.
  std::atomic<int> blocked{0};
};

// A kernel of this length runs until a kernel of length kReleases is launched, or for 3 s.
constexpr int64_t kUntilReleased = -1;
constexpr int64_t kReleases = -2;

// Within CUPTI.
void CountWork(const Work& work, bool traced);
bool CountersAreOpen();

}  // namespace standin

extern "C" {
standin::Driver* standin_driver();
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device);

void job_init();
void job_launch(const char* name, int64_t length, unsigned grid);
void job_sync();
void job_destroy_stream();
void job_in_new_context(void (*work)());
void job_copy(size_t bytes, bool pinned);
void job_capture_begin();
void* job_capture_end();
void job_replay(void* graph);
}

// A CUPTI that behaves as real ones did on an H100. Each sequence that killed a job there aborts.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "standin.h"

using namespace standin;

namespace {

constexpr size_t kRecordSize = sizeof(CUpti_ActivityKernel9);

struct Buffer {
  uint8_t* memory = nullptr;
  size_t capacity = 0;
  std::vector<Work> work;
  bool IsFull() const { return (work.size() + 1) * kRecordSize > capacity; }
};

std::mutex mutex;
auto& buffers = *new std::deque<Buffer>;
std::atomic<CUpti_CallbackFunc> subscriber{nullptr};
std::atomic<bool> callbacks[CUPTI_DRIVER_TRACE_CBID_SIZE], kinds[CUPTI_ACTIVITY_KIND_COUNT];
std::atomic<CUpti_BuffersCallbackRequestFunc> request{nullptr};
std::atomic<CUpti_BuffersCallbackCompleteFunc> complete{nullptr};
std::atomic<CUpti_TimestampCallbackFunc> timestamp{nullptr};
std::atomic<uint32_t> correlation{0};
std::atomic<bool> traced_graph{false}, untraced_graph{false}, has_traced{false};
std::atomic<bool> system_thread_ids{false}, reports_nodes{false};

Driver& TheDriver() {
  static Driver* driver = reinterpret_cast<Driver* (*)()>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY), "standin_driver"))();
  return *driver;
}

// With STANDIN_CUPTI_FAILS, only a copy that came through the recorder starts.
bool CameAsImage() {
  Dl_info library{};
  return dladdr(&mutex, &library) && strstr(library.dli_fname, "/proc/self/");
}

void Keep(const Work& work) {
  if (buffers.empty() || buffers.back().IsFull()) {
    size_t most = 0;
    Buffer& buffer = buffers.emplace_back();
    request.load()(&buffer.memory, &buffer.capacity, &most);
    Fatal(!buffer.memory, "a buffer was refused");
  }
  buffers.back().work.push_back(work);
}

uint32_t OnCall(CUpti_CallbackId id, CUpti_CallbackData* data) {
  thread_local int64_t start = 0;
  if (data->callbackSite == CUPTI_API_ENTER) {
    data->correlationId = ++correlation;
    start = Now();
  }
  if (const CUpti_CallbackFunc function = subscriber; function && callbacks[id])
    function(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, data);
  if (data->callbackSite == CUPTI_API_EXIT && kinds[CUPTI_ACTIVITY_KIND_DRIVER]) {
    const std::lock_guard lock(mutex);
    const auto thread = system_thread_ids ? syscall(SYS_gettid) : pthread_self();
    Keep({.kind = CUPTI_ACTIVITY_KIND_DRIVER,
          .start = start,
          .end = Now(),
          .correlation = data->correlationId,
          .call = id,
          .thread = static_cast<uint32_t>(thread)});
  }
  return data->correlationId;
}

void OnWork(const Work& work) {
  CountWork(work, kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]);
  const std::lock_guard lock(mutex);
  if (work.graph && has_traced) {
    untraced_graph = !kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
    traced_graph = traced_graph || !untraced_graph;
  }
  if (kinds[work.kind]) Keep(work);
}

void OnNode(uint64_t id, uint64_t original) {
  CUpti_GraphData graph{.node = reinterpret_cast<CUgraphNode>(id),
                        .originalNode = reinterpret_cast<CUgraphNode>(original)};
  const CUpti_ResourceData resource{.resourceDescriptor = &graph};
  if (const CUpti_CallbackFunc function = subscriber; function && reports_nodes) {
    function(
        nullptr, CUPTI_CB_DOMAIN_RESOURCE,
        original ? CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED : CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
        &resource);
  }
}

void Initialise() {
  static constexpr Tool kTool{OnCall, OnWork, OnNode};
  Driver& driver = TheDriver();
  if (driver.tool) return;
  // The real one waits for all GPU work of the process, and no thread can launch meanwhile.
  ++driver.blocked;
  while (driver.busy_until > Now()) usleep(100);
  driver.tool = &kTool;
  --driver.blocked;
}

template <class Activity>
Activity& Fill(uint8_t* place, const Work& work, int64_t offset) {
  auto& activity = *static_cast<Activity*>(memset(place, 0, kRecordSize));
  activity.kind = work.kind;
  if (work.end <= Now()) activity.start = work.start + offset, activity.end = work.end + offset;
  activity.contextId = 1;
  activity.streamId = work.stream;
  activity.correlationId = work.correlation;
  activity.graphId = work.graph;
  activity.graphNodeId = uint64_t{work.graph} << 32 | work.node;
  return activity;
}

void Deliver(const Buffer& buffer) {
  // A pair of readings with the thread descheduled in between would shift every record.
  int64_t offset = 0;
  for (int64_t before = 0; Now() - before > 20000;) {
    timespec wall{};
    before = Now();
    clock_gettime(CLOCK_REALTIME, &wall);
    offset = (timestamp ? static_cast<int64_t>(timestamp.load()())
                        : wall.tv_sec * 1000000000 + wall.tv_nsec) -
             before;
  }
  uint8_t* place = buffer.memory;
  for (const Work& work : buffer.work) {
    if (work.kind == CUPTI_ACTIVITY_KIND_DRIVER) {
      *reinterpret_cast<CUpti_ActivityAPI*>(place) = {
          .kind = work.kind,
          .cbid = work.call,
          .start = static_cast<uint64_t>(work.start + offset),
          .end = static_cast<uint64_t>(work.end + offset),
          .threadId = work.thread,
          .correlationId = work.correlation};
    } else if (work.function) {
      auto& kernel = Fill<CUpti_ActivityKernel9>(place, work, offset);
      kernel.name = work.function->name;
      kernel.gridX = static_cast<int32_t>(work.grid);
      kernel.blockX = static_cast<int32_t>(work.block);
      kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
      kernel.registersPerThread = 64;
    } else if (work.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      auto& copy = Fill<CUpti_ActivityMemcpy5>(place, work, offset);
      copy.bytes = work.bytes;
      copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
      copy.srcKind =
          work.pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
      copy.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    } else {
      Fill<CUpti_ActivityMemset4>(place, work, offset).bytes = work.bytes;
    }
    place += kRecordSize;
  }
  complete.load()(nullptr, 0, buffer.memory, buffer.capacity, place - buffer.memory);
}

}  // namespace

CUptiResult cuptiGetVersion(uint32_t* version) {
  return *version = Setting("STANDIN_CUPTI_VERSION", 130000), CUPTI_SUCCESS;
}
CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  return *text = "CUPTI_ERROR_STANDIN", CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
#define NAME(call)                        \
  {                                       \
    CUPTI_DRIVER_TRACE_CBID_##call, #call \
  }
  static constexpr std::pair<uint32_t, const char*> kNames[] = {
      NAME(cuLaunchKernel),       NAME(cuGraphLaunch),   NAME(cuStreamSynchronize),
      NAME(cuMemcpyHtoDAsync_v2), NAME(cuMemsetD8Async), NAME(cuMemAlloc_v2),
      NAME(cuMemFree_v2),         NAME(cuMemHostAlloc),  NAME(cuStreamBeginCapture_v2),
      NAME(cuStreamEndCapture),   NAME(cuEventQuery),    NAME(cuProfilerStart),
      NAME(cuProfilerStop),       NAME(cuMemUnmap),      NAME(cuStreamDestroy_v2),
      NAME(cuCtxDestroy_v2),      NAME(cuEventRecord),   NAME(cuStreamWaitEvent),
      NAME(cuMemCreate),          NAME(cuMemMap)};
  for (const auto& [known, text] : kNames) {
    if (known == id && domain == CUPTI_CB_DOMAIN_DRIVER_API) return *name = text, CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc function, void*) {
  if (Setting("STANDIN_CUPTI_FAILS", 0) && !CameAsImage()) return CUPTI_ERROR_NOT_SUPPORTED;
  static long refusals = Setting("STANDIN_REFUSED_SUBSCRIPTIONS", 0);
  if (subscriber || refusals-- > 0) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  Initialise();
  subscriber = function;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&subscriber);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  *type = system_thread_ids ? CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
                            : CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  system_thread_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  subscriber = nullptr;
  reports_nodes = false;
  for (auto& on : callbacks) on = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (const long delay = Setting("STANDIN_ENABLE_US", 0)) usleep(delay);
  (domain == CUPTI_CB_DOMAIN_RESOURCE ? reports_nodes : callbacks[id]) = on;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = reinterpret_cast<uint64_t>(node);
  return CUPTI_SUCCESS;
}

// A stream of the stand-in driver begins with its id.
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t* id) {
  if (reinterpret_cast<uintptr_t>(stream) <= 2) return CUPTI_ERROR_INVALID_STREAM;
  *id = *reinterpret_cast<const uint32_t*>(stream);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  Fatal(kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "whole-graph tracing was enabled late");
  Fatal(Setting("STANDIN_FREE_MIB", 40000) < 14, "started without enough GPU memory");
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL && kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL])
    return CUPTI_ERROR_NOT_COMPATIBLE;
  Initialise();
  has_traced = true;
  return kinds[kind] = true, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return kinds[kind] = false, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
  return timestamp = function, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
  return *count = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete) {
  request = on_request;
  complete = on_complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + kRecordSize : buffer;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityFlushAll(uint32_t forced) {
  std::vector<Buffer> ready;
  {
    const std::lock_guard lock(mutex);
    const auto ended = [now = Now()](const Work& work) { return work.end <= now; };
    for (Buffer& buffer : std::exchange(buffers, {})) {
      if (forced || std::ranges::all_of(buffer.work, ended)) {
        ready.push_back(std::move(buffer));
      } else {
        buffers.push_back(std::move(buffer));
      }
    }
  }
  std::ranges::for_each(ready, Deliver);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  Driver& driver = TheDriver();
  const uint64_t calls = driver.calls;
  Fatal(driver.threads_inside, "finalized while a thread was inside the driver");
  Fatal(driver.busy_until > Now(), "finalized with work in flight");
  Fatal(untraced_graph, "finalized after a graph was launched with tracing off");
  Fatal(traced_graph && Setting("STANDIN_CUPTI_VERSION", 130000) < 23,
        "an old CUPTI was finalized after a graph");
  Fatal(CountersAreOpen(), "finalized with the counters open");
  // The real one takes its time, and uses the allocator and the loader.
  usleep(Setting("STANDIN_FINALIZE_US", 2000));
  void* volatile block = malloc(100000);
  free(block);
  dlclose(dlopen("libcuda.so.1", RTLD_NOLOAD | RTLD_LAZY));
  Fatal(driver.calls != calls, "a thread entered the driver during the finalize");
  driver.tool = nullptr;
  cuptiUnsubscribe(nullptr);
  for (auto& on : kinds) on = false;
  timestamp = nullptr;
  correlation = 0;
  traced_graph = has_traced = false;
  return CUPTI_SUCCESS;
}

// A driver whose GPU is a clock: work takes its time on a stream, and computes nothing.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "standin.h"

using namespace standin;

struct CUgraph_st {
  std::vector<Work> nodes;
  uint32_t id;
  bool spoiled = false;

  // The real driver gives nodes new ids when it instantiates their graph.
  uint64_t LaunchedId(size_t node) const { return uint64_t{id} << 32 | node; }
  uint64_t CapturedId(size_t node) const { return ~LaunchedId(node); }
};

// As in the real driver, a context leads to a count of its stream captures.
struct Streams {
  std::mutex mutex;
  std::set<CUstream> all;
  uint32_t captures = 0;
};

// A destroyed context or stream is kept, so that any later use of it aborts.
struct CUctx_st {
  std::atomic<bool> destroyed{false};
  Streams* streams = new Streams;
  uint32_t id = 1;
  pthread_t event_thread{};
};

struct CUstream_st {
  uint32_t id;
  CUcontext context;
  std::atomic<bool> destroyed{false};
  std::atomic<int64_t> busy_until{0};
  std::atomic<CUgraph> capture{nullptr};
  std::atomic<bool> waits{false};  // its kernel runs until it is released
  Work waiting;                    // that kernel, of which the tool hears at its end
  std::deque<int64_t> queue;       // when each launch ends
};

struct CUevent_st {
  CUcontext context;
  std::vector<std::pair<CUstream, int64_t>> ends;
};

namespace {

Driver driver;
CUctx_st& primary = *new CUctx_st;
thread_local CUcontext current = &primary;
thread_local std::vector<CUcontext> pushed;
CUstream_st& legacy_stream = *new CUstream_st{7, &primary};
constexpr size_t kAllocationBytes = 4 << 20;
std::mutex mutex;
auto& contexts = *new std::set<CUcontext>{&primary};
auto& allocations = *new std::map<CUdeviceptr, CUcontext>;

template <class Visit>
void ForEachStream(CUcontext context, Visit visit) {
  if (context == &primary) visit(&legacy_stream);
  const std::lock_guard lock(context->streams->mutex);
  for (CUstream stream : context->streams->all) visit(stream);
}

void ReleaseWaitingKernels() {
  const std::lock_guard lock(mutex);
  int64_t latest = 0;
  for (CUcontext context : contexts) {
    ForEachStream(context, [&](CUstream stream) {
      if (stream->waits.exchange(false)) {
        stream->busy_until = stream->waiting.end = Now() + 1000;
        if (const Tool* tool = driver.tool) tool->work(stream->waiting);
      }
      latest = std::max(latest, stream->busy_until.load());
    });
  }
  driver.busy_until = latest;
}

// Any question about a whole context ruins the captures in it.
bool SpoilCaptures(CUcontext context) {
  bool any = false;
  ForEachStream(context, [&](CUstream stream) {
    if (CUgraph graph = stream->capture) any = graph->spoiled = true;
  });
  return any;
}

// The real driver spins too. This one sleeps where it can, since tests share few cores.
void Await(CUstream stream, int64_t end) {
  for (int64_t left; (left = std::min(end, stream->busy_until.load()) - Now()) > 0;) {
    if (left > 200000) usleep(std::min<int64_t>(left / 1000 - 100, stream->waits ? 200 : 100000));
  }
}

// A launch waits while the stream's queue is full.
void AwaitRoom(CUstream stream, int64_t end) {
  static const auto kDepth = static_cast<size_t>(Setting("STANDIN_QUEUE_DEPTH", 0));
  if (!kDepth) return;
  stream->queue.push_back(end);
  for (; stream->queue.size() > kDepth; stream->queue.pop_front())
    Await(stream, stream->queue.front());
}
std::atomic<uint32_t> ids{10};
std::atomic<bool> initialised{false}, has_context{false};
std::atomic<void*> pinned_memory{nullptr};

class Call {
 public:
  Call(CUpti_CallbackId id, const void* parameters, const char* symbol = nullptr)
      : id_(id), data_{CUPTI_API_ENTER, nullptr, parameters, &result_, symbol, current} {
    ++driver.threads_inside;
    ++driver.calls;
    while (driver.blocked) usleep(100);
    if ((tool_ = driver.tool)) data_.correlationId = tool_->call(id_, &data_);
  }
  ~Call() {
    data_.callbackSite = CUPTI_API_EXIT;
    if (tool_) tool_->call(id_, &data_);
    --driver.threads_inside;
  }

  CUresult Queue(CUstream stream, Work work) {
    if (CUgraph graph = stream->capture) {
      if (tool_) tool_->node(graph->CapturedId(graph->nodes.size()), 0);
      graph->nodes.push_back(work);
      return CUDA_SUCCESS;
    }
    const int64_t length = work.function ? work.function->length : 1000 + work.bytes / 20;

    work.start = std::max(Now(), stream->busy_until.load());
    work.end = work.start + std::max<int64_t>(length, 0);
    stream->busy_until = length == kUntilReleased ? work.start + 3'000'000'000 : work.end;
    driver.busy_until = std::max(driver.busy_until.load(), stream->busy_until.load());
    work.stream = stream->id;
    work.correlation = data_.correlationId;
    if (length == kUntilReleased) {
      stream->waiting = work;
      stream->waits = true;
    } else if (tool_) {
      tool_->work(work);
    }
    if (length == kReleases) ReleaseWaitingKernels();
    AwaitRoom(stream, work.end);
    return CUDA_SUCCESS;
  }

  CUresult Fail(CUresult error) { return result_ = error; }

 private:
  CUresult result_ = CUDA_SUCCESS;
  CUpti_CallbackId id_;
  CUpti_CallbackData data_;
  const Tool* tool_;
};

#define CALL(name, ...)                        \
  const name##_params parameters{__VA_ARGS__}; \
  Call call(CUPTI_DRIVER_TRACE_CBID_##name, &parameters)

CUstream Real(CUstream stream) {
  if (reinterpret_cast<uintptr_t>(stream) <= 2) return &legacy_stream;
  Fatal(stream->destroyed || stream->context->destroyed, "a destroyed stream was used");
  return stream;
}

void* HandleEvents(void* pointer) {
  const auto context = static_cast<CUcontext>(pointer);
  while (!context->destroyed) {
    if (poll(nullptr, 0, context == &primary ? 100 : 1) != 0 && errno != EINTR) abort();
  }
  return nullptr;
}

void StartEventThread(CUcontext context) {
  pthread_create(&context->event_thread, nullptr, HandleEvents, context);
  pthread_setname_np(context->event_thread, "cuda-EvtHandlr");
}

}  // namespace

Driver* standin_driver() { return &driver; }

CUresult cuInit(unsigned) {
  if (const char* path = getenv("CUDA_INJECTION64_PATH")) {
    if (void* library = dlopen(path, RTLD_NOW))
      reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }
  initialised = true;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  if (!has_context.exchange(true)) StartEventThread(&primary);
  *context = &primary;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) {
  return initialised ? (*count = 1, CUDA_SUCCESS) : CUDA_ERROR_NOT_INITIALIZED;
}
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return strncpy(name, "Stand-in GPU", size), CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice) {
  return memset(uuid, 1, sizeof *uuid), CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice) {
  return strncpy(id, "0000:FE:00.0", size), CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return *bytes = Setting("STANDIN_TOTAL_MIB", 80 << 10) << 20, CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned*, int* active) {
  return *active = has_context, CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) { return *device = 0, CUDA_SUCCESS; }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  return *value = which == CU_FUNC_ATTRIBUTE_NUM_REGS ? 64 : 0, CUDA_SUCCESS;
}
CUresult cuKernelGetAttribute(int*, CUfunction_attribute, CUkernel, CUdevice) {
  return CUDA_ERROR_INVALID_HANDLE;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) {
  Fatal(context->destroyed, "a destroyed context was used");
  pushed.push_back(std::exchange(current, context));
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  current = pushed.back();
  pushed.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  Fatal(context->destroyed, "a destroyed context was used");
  *id = context->id;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st{current};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  Fatal(event->context->destroyed, "an event of a destroyed context was used");
  delete event;
  return CUDA_SUCCESS;
}

#ifndef STANDIN_OLD_DRIVER
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  if (SpoilCaptures(context)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  ForEachStream(context,
                [&](CUstream stream) { event->ends.emplace_back(stream, stream->busy_until); });
  return CUDA_SUCCESS;
}
#endif

CUresult cuCtxSynchronize() {
  if (SpoilCaptures(current)) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  CUevent_st all;
  ForEachStream(current,
                [&](CUstream stream) { all.ends.emplace_back(stream, stream->busy_until); });
  for (const auto& [stream, end] : all.ends) Await(stream, end);
  return CUDA_SUCCESS;
}

// Host memory counts as registered where STANDIN_REGISTERED says that all of it is.
CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  if (which == CU_POINTER_ATTRIBUTE_MEMORY_TYPE && Setting("STANDIN_REGISTERED", 0)) {
    *static_cast<unsigned*>(value) = CU_MEMORYTYPE_HOST;
    return CUDA_SUCCESS;
  }
  const std::lock_guard lock(mutex);
  const auto after = allocations.upper_bound(address);
  if (which != CU_POINTER_ATTRIBUTE_CONTEXT || after == allocations.begin() ||
      address - std::prev(after)->first >= kAllocationBytes)
    return CUDA_ERROR_INVALID_VALUE;
  *static_cast<CUcontext*>(value) = std::prev(after)->second;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = 9;
      break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *value = 132;
      break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      *value = 2048;
      break;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      *value = 32;
      break;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      *value = 65536;
      break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      *value = 233472;
      break;
    default:
      *value = 0;
  }
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = Setting("STANDIN_FREE_MIB", 40000) << 20;
  return cuDeviceTotalMem(total, 0);
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned, CUdevice) {
  *context = current = new CUctx_st{.id = ++ids};
  StartEventThread(current);
  const std::lock_guard lock(mutex);
  contexts.insert(current);
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  CALL(cuCtxDestroy_v2, context);
  current = &primary;
  context->destroyed = true;
  pthread_join(context->event_thread, nullptr);
  const std::lock_guard lock(mutex);
  contexts.erase(context);
  std::erase_if(allocations, [&](const auto& allocation) {
    return allocation.second == context &&
           munmap(reinterpret_cast<void*>(allocation.first), kAllocationBytes) == 0;
  });
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  *stream = new CUstream_st{++ids, current};
  const std::lock_guard lock(current->streams->mutex);
  current->streams->all.insert(*stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  CALL(cuStreamDestroy_v2, stream);
  stream->destroyed = true;
  const std::lock_guard lock(stream->context->streams->mutex);
  if (stream->busy_until <= Now()) stream->context->streams->all.erase(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = Real(stream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  if (CUgraph graph = Real(stream)->capture)
    return graph->spoiled = true, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return Real(stream)->busy_until > Now() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  CALL(cuStreamSynchronize, stream);
  Await(Real(stream), INT64_MAX);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void**,
                        void**) {
  const auto* function = reinterpret_cast<const Function*>(f);
  const cuLaunchKernel_params parameters{f, gx, gy, gz, bx, by, bz, shared, stream};
  return Call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &parameters, function->name)
      .Queue(Real(stream), {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, function, gx, bx});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  CALL(cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
  return call.Queue(Real(stream), {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                   .bytes = bytes,
                                   .pinned = from && from == pinned_memory});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  CALL(cuMemsetD8Async, to, value, bytes, stream);
  return call.Queue(Real(stream), {.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes});
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  CALL(cuMemAlloc_v2, address, bytes);
  if (bytes >> 20 > static_cast<size_t>(Setting("STANDIN_TOTAL_MIB", 80 << 10)))
    return call.Fail(CUDA_ERROR_OUT_OF_MEMORY);
  *address = reinterpret_cast<CUdeviceptr>(
      mmap(nullptr, kAllocationBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const std::lock_guard lock(mutex);
  allocations[*address] = current;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  CALL(cuMemFree_v2, address);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  CALL(cuMemCreate, handle, bytes, properties, flags);
  *handle = 1;
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  CALL(cuMemMap, address, bytes, offset, handle, flags);
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  CALL(cuMemUnmap, address, bytes);
  return call.Queue(&legacy_stream, {.kind = CUPTI_ACTIVITY_KIND_INVALID});
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  CALL(cuMemHostAlloc, address, bytes, flags);
  return pinned_memory = *address = &driver, CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  CALL(cuStreamBeginCapture_v2, stream, mode);
  stream->capture = new CUgraph_st{.id = ++ids};
  const std::lock_guard lock(stream->context->streams->mutex);
  if (!Setting("STANDIN_HIDES_CAPTURES", 0)) ++stream->context->streams->captures;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CALL(cuStreamEndCapture, stream, graph);
  *graph = stream->capture.exchange(nullptr);
  if (const Tool* tool = driver.tool) {
    for (size_t node = 0; node < (*graph)->nodes.size(); ++node)
      tool->node((*graph)->LaunchedId(node), (*graph)->CapturedId(node));
  }
  const std::lock_guard lock(stream->context->streams->mutex);
  if (!Setting("STANDIN_HIDES_CAPTURES", 0)) --stream->context->streams->captures;
  return (*graph)->spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  CALL(cuGraphLaunch, handle, stream);
  const auto graph = reinterpret_cast<CUgraph>(handle);
  uint32_t node = 0;
  for (Work work : graph->nodes) {
    work.graph = graph->id;
    work.node = node++;
    call.Queue(Real(stream), work);
  }
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  CALL(cuEventRecord, event, stream);
  event->ends = {{stream, stream->busy_until}};
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  CALL(cuStreamWaitEvent, stream, event, flags);
  for (const auto& [other, end] : event->ends)
    stream->busy_until = std::max(stream->busy_until.load(), end);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  CALL(cuEventQuery, event);
  if (!event) return CUDA_SUCCESS;
  Fatal(event->context->destroyed, "an event of a destroyed context was used");
  const auto is_pending = [](const auto& end) {
    return std::min(end.second, end.first->busy_until.load()) > Now();
  };
  return std::ranges::any_of(event->ends, is_pending) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

extern "C" CUresult cuProfilerStart() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, nullptr), CUDA_SUCCESS;
}
extern "C" CUresult cuProfilerStop() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, nullptr), CUDA_SUCCESS;
}

// A driver whose GPU is a clock: work takes its time on a stream, and computes nothing.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <vector>

#include "standin.h"

using namespace standin;

struct CUgraph_st {
  std::vector<Work> nodes;
  uint32_t id;
  bool spoiled = false;
};

// A destroyed context or stream is kept, so that any later use of it aborts.
struct CUctx_st {
  std::atomic<bool> destroyed{false};
};

struct CUstream_st {
  uint32_t id;
  CUcontext context;
  std::atomic<bool> destroyed{false};
  std::atomic<int64_t> busy_until{0};
  std::atomic<CUgraph> capture{nullptr};
};

namespace {

Driver driver;
CUctx_st primary;
thread_local CUcontext current = &primary;
CUstream_st legacy_stream{7, &primary};
std::atomic<uint32_t> ids{10};
std::atomic<bool> initialised{false}, has_context{false};
std::atomic<void*> pinned_memory{nullptr};

class Call {
 public:
  Call(CUpti_CallbackId id, const void* parameters, const char* symbol = nullptr)
      : id_(id), data_{CUPTI_API_ENTER, nullptr, parameters, &result_, symbol, current} {
    ++driver.threads_inside;
    ++driver.calls;
    if ((tool_ = driver.tool)) data_.correlationId = tool_->call(id_, &data_);
  }
  ~Call() {
    data_.callbackSite = CUPTI_API_EXIT;
    if (tool_) tool_->call(id_, &data_);
    --driver.threads_inside;
  }

  CUresult Queue(CUstream stream, Work work) {
    if (CUgraph graph = stream->capture) return graph->nodes.push_back(work), CUDA_SUCCESS;
    work.start = std::max(Now(), stream->busy_until.load());
    stream->busy_until = work.end =
        work.start + (work.function ? work.function->length : 1000 + work.bytes / 20);
    driver.busy_until = std::max(driver.busy_until.load(), work.end);
    work.stream = stream->id;
    work.correlation = data_.correlationId;
    if (tool_) tool_->work(work);
    return CUDA_SUCCESS;
  }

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

void* HandleEvents(void*) {
  pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
  while (poll(nullptr, 0, 100) == 0 || errno == EINTR) continue;
  abort();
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
  pthread_t thread;
  if (!has_context.exchange(true)) pthread_create(&thread, nullptr, HandleEvents, nullptr);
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
  return Fatal(context->destroyed, "a destroyed context was used"), CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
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
  return *context = current = new CUctx_st, CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  CALL(cuCtxDestroy_v2, context);
  current = &primary;
  return context->destroyed = true, CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return *stream = new CUstream_st{++ids, current}, CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  CALL(cuStreamDestroy_v2, stream);
  return stream->destroyed = true, CUDA_SUCCESS;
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
  for (int64_t left; (left = Real(stream)->busy_until - Now()) > 0;) {
    if (left > 200000) usleep(std::min<int64_t>(left / 1000 - 100, 100000));
  }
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
  return *address = uint64_t{++ids} << 30, CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  CALL(cuMemFree_v2, address);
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
  return stream->capture = new CUgraph_st{.id = ++ids}, CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CALL(cuStreamEndCapture, stream, graph);
  *graph = stream->capture.exchange(nullptr);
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

CUresult cuEventQuery(CUevent event) {
  CALL(cuEventQuery, event);
  return CUDA_SUCCESS;
}

extern "C" CUresult cuProfilerStart() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, nullptr), CUDA_SUCCESS;
}
extern "C" CUresult cuProfilerStop() {
  return Call(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, nullptr), CUDA_SUCCESS;
}

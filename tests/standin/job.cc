// The part of a test job that calls CUDA and NVTX. Each thread has a stream. Any error aborts.
#include <nvtx3/nvToolsExt.h>

#include <map>
#include <string>
#include <utility>

#include "standin.h"

namespace {

void Check(CUresult result) {
  if (result != CUDA_SUCCESS) abort();
}

thread_local CUstream stream = nullptr;

CUstream Stream() {
  if (!stream) Check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

}  // namespace

void job_init() {
  CUcontext context = nullptr;
  Check(cuInit(0));
  Check(cuDevicePrimaryCtxRetain(&context, 0));
}

void job_launch(const char* name, int64_t length, unsigned grid) {
  thread_local auto& functions = *new std::map<std::pair<std::string, int64_t>, standin::Function>;
  auto& [key, function] = *functions.try_emplace({name, length}).first;
  if (!function.name) function = {key.first.c_str(), length};
  Check(cuLaunchKernel(reinterpret_cast<CUfunction>(&function), grid, 1, 1, 256, 1, 1, 0, Stream(),
                       nullptr, nullptr));
}

void job_sync() { Check(cuStreamSynchronize(Stream())); }

void job_destroy_stream() { Check(cuStreamDestroy(std::exchange(stream, nullptr))); }

// The stream that `work` uses goes with the context.
void job_in_new_context(void (*work)()) {
  CUcontext context = nullptr;
  Check(cuCtxCreate_v2(&context, 0, 0));
  CUstream outer = std::exchange(stream, nullptr);
  CUdeviceptr memory = 0;
  if (!standin::Setting("STANDIN_BARE_CONTEXTS", 0)) Check(cuMemAlloc(&memory, 1));
  work();
  stream = outer;
  Check(cuCtxDestroy(context));
}

void job_copy(size_t bytes, bool pinned) {
  static void* pinned_memory = nullptr;
  if (pinned && !pinned_memory) Check(cuMemHostAlloc(&pinned_memory, bytes, 0));
  Check(cuMemcpyHtoDAsync(1, pinned ? pinned_memory : &bytes, bytes, Stream()));
}

void job_capture_begin() { Check(cuStreamBeginCapture(Stream(), CU_STREAM_CAPTURE_MODE_GLOBAL)); }

void* job_capture_end() {
  CUgraph graph = nullptr;
  Check(cuStreamEndCapture(Stream(), &graph));
  return graph;
}

void job_replay(void* graph) { Check(cuGraphLaunch(static_cast<CUgraphExec>(graph), Stream())); }

extern "C" {

// Makes later calls of this thread use its stream with that number.
void job_use_stream(int number) {
  thread_local std::map<int, CUstream> streams;
  thread_local int in_use = 0;
  streams[std::exchange(in_use, number)] = stream;
  stream = streams[number];
}

void job_record_event(CUevent* event) {
  if (!*event) Check(cuEventCreate(event, 0));
  Check(cuEventRecord(*event, Stream()));
}
void job_wait_for_event(CUevent event) { Check(cuStreamWaitEvent(Stream(), event, 0)); }

void job_memset(size_t bytes) { Check(cuMemsetD8Async(1, 0, bytes, Stream())); }
void job_push(const char* name) { nvtxRangePushA(name); }
void job_pop() { nvtxRangePop(); }
void job_mark(const wchar_t* name) { nvtxMarkW(name); }
uint64_t job_range_start(const char* name) { return nvtxRangeStartA(name); }
void job_range_end(uint64_t id) { nvtxRangeEnd(id); }

// The handles are made anew each time.
void job_launch_in_domain(const char* domain_name, const char* text) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA(domain_name);
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION,
                                   .size = sizeof attributes,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
  attributes.message.registered = nvtxDomainRegisterStringA(domain, text);
  nvtxDomainRangePushEx(domain, &attributes);
  job_launch("in_domain", 1000, 1);
  nvtxDomainRangePop(domain);
}
}

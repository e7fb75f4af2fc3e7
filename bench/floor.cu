// The least that a tracer can cost: CUPTI's records of the GPU's work, counted and thrown away. The
// job calls these functions itself, while its GPU is idle.
#include <cupti.h>

#include <atomic>
#include <cstdlib>
#include <initializer_list>

namespace {

constexpr size_t kBufferSize = 4 << 20;
std::atomic<int> kernels;

void Lend(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(malloc(*size = kBufferSize));
  *most_records = 0;
}

void Count(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid) {
  for (CUpti_Activity* record = nullptr; !cuptiActivityGetNextRecord(buffer, valid, &record);)
    ++kernels;
  free(buffer);
}

}  // namespace

extern "C" void floor_start() {
  cuptiActivityRegisterCallbacks(Lend, Count);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
}

// What any tracer pays, on top, to learn of each launch on the launching thread.
extern "C" int floor_hook_launches() {
  CUpti_SubscriberHandle subscriber = nullptr;
  cuptiSubscribe(
      &subscriber, [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}, nullptr);
  for (const auto id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch}) {
    if (cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id)) return false;
  }
  return true;
}

extern "C" int floor_stop() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  cuptiFinalize();
  return kernels.exchange(0);
}

#include "agent/known_calls.h"

namespace gputap::agent {
namespace {

// The first prefix that fits decides. Ids differ between CUPTI versions only in how many there are.
constexpr std::pair<std::string_view, Role> kRoles[] = {
    {"cuLaunchKernelEx", Role::kLaunchEx},
    {"cuLaunchKernel", Role::kLaunch},
    {"cuLaunchCooperativeKernelMulti", Role::kPlain},
    {"cuLaunchCooperativeKernel", Role::kCooperativeLaunch},
    {"cuGraphLaunch", Role::kGraphLaunch},
    {"cuMemAlloc_v2", Role::kAllocate},
    {"cuMemAllocManaged", Role::kAllocate},
    {"cuMemAllocAsync", Role::kAllocate},
    {"cuMemAllocFromPoolAsync", Role::kAllocate},
    {"cuMemCreate", Role::kCreateUnmapped},
    {"cuMemMapArray", Role::kPlain},
    {"cuMemMap", Role::kMap},
    {"cuMemUnmap", Role::kUnmap},
    {"cuMemSetAccess", Role::kPlain},
    {"cuMemAllocPitch_v2", Role::kAllocatePitched},
    {"cuMemAllocHost_v2", Role::kAllocatePinned},
    {"cuMemHostAlloc", Role::kAllocatePinned},
    {"cuMemFreeHost", Role::kFreePinned},
    {"cuMemFree_v2", Role::kFree},
    {"cuMemFreeAsync", Role::kFree},
    {"cuMemRelease", Role::kPlain},
    {"cuStreamBeginCapture", Role::kBeginCapture},
    {"cuStreamEndCapture", Role::kEndCapture},
    {"cuStreamDestroy", Role::kDestroyStream},
    {"cuCtxDestroy", Role::kDestroyContext},
    {"cuCtxDetach", Role::kDestroyContext},
    {"cuGreenCtxDestroy", Role::kDestroyContext},
    {"cuDevicePrimaryCtxRelease", Role::kDestroyContext},
    {"cuDevicePrimaryCtxReset", Role::kDestroyContext},
    {"cuMemcpy", Role::kPlain},
    {"cuMemset", Role::kPlain},
    {"cuMemHostRegister", Role::kPlain},
    {"cuMemHostUnregister", Role::kPlain},
    {"cuCtxSynchronize", Role::kPlain},
    {"cuStreamSynchronize", Role::kPlain},
    {"cuEventSynchronize", Role::kPlain},
    {"cuModuleLoad", Role::kPlain},
    {"cuLibraryLoad", Role::kPlain},
    {"cuLinkAdd", Role::kPlain},
    {"cuLinkComplete", Role::kPlain},
    {"cuProfilerSt", Role::kPlain},
};

constexpr std::pair<std::string_view, WaitRole> kWaitRoles[] = {
    {"cuEventRecord", WaitRole::kRecordsEvent},
    {"cuStreamWaitEvent", WaitRole::kStreamWaitsForEvent},
    {"cuEventSynchronize", WaitRole::kThreadWaitsForEvent},
    {"cuStreamSynchronize", WaitRole::kThreadWaitsForStream}};

// Calls with no role that a replay must not meet either. They change the memory or the code that it
// saves and runs, or queue work that it would wait for.
constexpr std::string_view kAlsoGated[] = {"cuMemPoolTrimTo",         "cuMemPoolDestroy",
                                           "cuMemPrefetch",           "cuMemDiscard",
                                           "cuMemBatchDecompress",    "cuIpcOpenMemHandle",
                                           "cuIpcCloseMemHandle",     "cuArrayDestroy",
                                           "cuMipmappedArrayDestroy", "cuModuleUnload",
                                           "cuLibraryUnload",         "cuGraphUpload",
                                           "cuGraphExecDestroy",      "cuStreamWriteValue",
                                           "cuStreamWaitValue",       "cuStreamBatchMemOp",
                                           "cuStreamAddCallback",     "cuLaunchHostFunc",
                                           "cuWaitExternalSemaphores"};

}  // namespace

Known known_calls[2 * kIdsPerDomain];

void LearnNames(const nvidia::Cupti& cupti) {
  for (uint32_t id = 0; id < 2 * kIdsPerDomain; ++id) {
    const auto domain =
        id < kIdsPerDomain ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
    const char* name = nullptr;
    if (!known_calls[id].name.empty() ||
        cupti.cuptiGetCallbackName(domain, id % kIdsPerDomain, &name) != CUPTI_SUCCESS || !name)
      continue;
    Known& known = known_calls[id];
    known.name = strdup(name);
    known.key = HashBytes(known.name);
    known.per_thread_stream = known.name.ends_with("_ptsz");
    known.returns_status = !known.name.starts_with("cudaGetError") &&
                           !known.name.starts_with("cudaCreateChannelDesc") &&
                           !known.name.starts_with("_");
    const auto* role =
        std::ranges::find_if(kRoles, [&](auto& r) { return known.name.starts_with(r.first); });
    if (role != std::end(kRoles)) known.role = role->second;
    for (const auto& [prefix, wait] : kWaitRoles) {
      if (known.name.starts_with(prefix)) known.wait = wait;
    }
    known.gated = known.role != Role::kOther
                      ? known.name.find("Synchronize") == std::string_view::npos
                      : std::ranges::any_of(kAlsoGated, [&](std::string_view prefix) {
                          return known.name.starts_with(prefix);
                        });
  }
}

InspectedCall ForInspector(const Known& known, const CUpti_CallbackData& call) {
  using enum InspectedCall::Sort;
  InspectedCall seen{kUsesMemory, call.context};
  if (!known.gated) {
    seen.sort = kHarmless;
  } else if (known.role == Role::kDestroyContext) {
    seen.sort = kEndsContext;
  } else if (known.role == Role::kGraphLaunch) {
    seen = {kGraph, call.context, ParametersOf<GraphLaunchParameters>(call).stream};
  } else if (known.role == Role::kLaunchEx) {
    const auto& [c, function] = ParametersOf<LaunchExParameters>(call);
    if (!c) return seen;
    seen = {kKernel,
            call.context,
            c->hStream,
            function,
            call.symbolName,
            {c->gridDimX, c->gridDimY, c->gridDimZ},
            {c->blockDimX, c->blockDimY, c->blockDimZ},
            c->sharedMemBytes};
  } else if (known.role == Role::kLaunch || known.role == Role::kCooperativeLaunch) {
    const auto& [function, grid, block, shared_bytes, stream] =
        ParametersOf<LaunchParameters>(call);
    seen = {kKernel,
            call.context,
            stream,
            function,
            call.symbolName,
            {grid[0], grid[1], grid[2]},
            {block[0], block[1], block[2]},
            shared_bytes};
  }
  if (!seen.stream && known.per_thread_stream) seen.stream = CU_STREAM_PER_THREAD;
  return seen;
}

}  // namespace gputap::agent

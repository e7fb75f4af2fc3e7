// What libtorch_cuda.so does for a collective.
#include "torch_collectives.h"

#include "standin.h"

extern "C" {
void* torch_begin(int scope, const char* name, int64_t sequence, uint64_t forward_thread);
void torch_end(void* function);

void torch_all_reduce(const char* group, int group_size, int64_t floats) {
  const torch::ParamCommsDebugInfo described({group, group}, 0, "allreduce", floats, floats,
                                             c10::ScalarType::kFloat, {}, {}, 0, 1, group_size);
  void* function = torch_begin(0, "record_param_comms", -1, 0);
  job_launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 100000, 1);
  torch_end(function);
}
}

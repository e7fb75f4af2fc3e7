// A C++ job with a static CUDA runtime and no CUPTI loaded: 500 launches a step.
#include "job_loop.h"

__global__ void Bump(unsigned* count) { ++*count; }

int main() {
  Counter counter;
  return Obey([&] { return counter.Run(500, [&] { Bump<<<1, 1>>>(counter.count); }); });
}

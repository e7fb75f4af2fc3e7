// old_job CUBIN: bench/loop.cu's job, linked against glibc 2.28. CUBIN holds that file's kernel.
#include "job_loop.h"

int main(int, char** words) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t bump = nullptr;
  unsigned* count = nullptr;
  unsigned launched = 0;
  Check(cudaLibraryLoadFromFile(&library, words[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  Check(cudaLibraryGetKernel(&bump, library, "_Z4BumpPj"));
  Check(cudaMalloc(&count, sizeof *count));
  Check(cudaMemset(count, 0, sizeof *count));
  void* arguments[] = {static_cast<void*>(&count)};
  return Obey([&] {
    Tally tally;
    for (unsigned seen = 0; !CommandWaits(); ++tally.steps) {
      for (int i = 0; i < 500; ++i, ++launched) Check(cudaLaunchKernel(bump, 1, 1, arguments));
      Check(cudaMemcpy(&seen, count, sizeof seen, cudaMemcpyDeviceToHost));
      tally.wrong += seen != launched;
    }
    return tally;
  });
}

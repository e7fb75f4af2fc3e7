// old_job CUBIN: bench/loop.cu's job, linked against glibc 2.28. CUBIN holds that file's kernel.
#include "job_loop.h"

int main(int, char** words) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t bump = nullptr;
  Check(cudaLibraryLoadFromFile(&library, words[1], nullptr, nullptr, 0, nullptr, nullptr, 0));
  Check(cudaLibraryGetKernel(&bump, library, "_Z4BumpPj"));
  Counter counter;
  void* arguments[] = {static_cast<void*>(&counter.count)};
  return Obey(
      [&] { return counter.Run(500, [&] { Check(cudaLaunchKernel(bump, 1, 1, arguments)); }); });
}

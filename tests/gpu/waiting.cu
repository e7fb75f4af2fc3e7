// waiting MODE: jobs that CUPTI's start would freeze or break. Every kernel ends by itself.
//   paired    a kernel in one context waits for one that is launched 2 ms later in another, as
//             when one process drives two GPUs through NCCL
//   bare      the same, in contexts that own no memory, so that nothing leads to them
//   resident  a kernel stays, beside ordinary steps
//   graphs    each step captures a graph, and replays it
//   loop      a graph that was built at the start runs a kernel of 200 µs 20 times, in a WHILE node
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <string>

#include "job_loop.h"

constexpr unsigned long long kSecond = 1000000000;

// flags: the step that has arrived, then "timed out".
__global__ void Await(volatile unsigned* flags, unsigned step, unsigned long long patience) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  while (flags[0] < step) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (now - start < patience) continue;
    flags[1] = 1;
    return;
  }
}

__global__ void Arrive(volatile unsigned* flags, unsigned step) { flags[0] = step; }
__global__ void Bump(unsigned* count) { ++*count; }

// The jobs are not linked with the driver.
template <class... Arguments>
void CallDriver(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)) Check(cudaErrorUnknown);
}

CUcontext NewContext(bool with_memory) {
  CUcontext context;
  void* memory = nullptr;
  CallDriver("cuInit", 0u);
  CallDriver("cuCtxCreate_v2", &context, 0u, CUdevice{0});
  if (with_memory) Check(cudaMalloc(&memory, 4096));
  return context;
}

volatile unsigned* NewFlags() {
  unsigned* flags = nullptr;
  Check(cudaHostAlloc(&flags, 4096, cudaHostAllocPortable | cudaHostAllocMapped));
  flags[0] = flags[1] = 0;
  return flags;
}

cudaStream_t NewStream() {
  cudaStream_t stream;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

int Paired(bool with_memory) {
  CUcontext first = NewContext(with_memory), second = NewContext(with_memory);
  volatile unsigned* flags = NewFlags();
  unsigned number = 0;
  const auto step = [&] {
    CallDriver("cuCtxSetCurrent", first);
    Await<<<1, 1>>>(flags, ++number, 3 * kSecond);
    usleep(2000);
    CallDriver("cuCtxSetCurrent", second);
    Arrive<<<1, 1>>>(flags, number);
    Check(cudaDeviceSynchronize());
    CallDriver("cuCtxSetCurrent", first);
    Check(cudaDeviceSynchronize());
    return !flags[1];
  };
  step();
  return Obey([&] { return TakeSteps(step); });
}

int Resident() {
  cudaStream_t resident = NewStream(), work = NewStream();
  volatile unsigned* flags = NewFlags();
  const Counter counter;
  unsigned number = 0;
  Bump<<<1, 1, 0, work>>>(counter.count);  // loading it later would wait for the other
  return Obey([&] {
    Await<<<1, 1, 0, resident>>>(flags, ++number, 240 * kSecond);
    const Tally tally = TakeSteps([&] {
      Bump<<<1, 1, 0, work>>>(counter.count);
      Check(cudaStreamSynchronize(work));
      return !flags[1];
    });
    flags[0] = number;
    Check(cudaDeviceSynchronize());
    return tally;
  });
}

int Graphs() {
  constexpr unsigned kNodes = 200;
  cudaStream_t stream = NewStream();
  const Counter counter;
  unsigned expected = 0;
  const auto step = [&] {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    unsigned seen = 0;
    Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (unsigned i = 0; i < kNodes; ++i) Bump<<<1, 1, 0, stream>>>(counter.count);
    usleep(2000);
    Check(cudaStreamEndCapture(stream, &graph));
    Check(cudaGraphInstantiate(&executable, graph));
    Check(cudaGraphLaunch(executable, stream));
    Check(cudaStreamSynchronize(stream));
    Check(cudaMemcpy(&seen, counter.count, sizeof seen, cudaMemcpyDeviceToHost));
    Check(cudaGraphExecDestroy(executable));
    Check(cudaGraphDestroy(graph));
    return seen == (expected += kNodes);
  };
  step();
  return Obey([&] { return TakeSteps(step); });
}

__global__ void Turn(cudaGraphConditionalHandle again, unsigned* count) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < 200000);
  cudaGraphSetConditional(again, ++*count % 20);
}

int Loop() {
  cudaStream_t stream = NewStream();
  const Counter counter, turns;
  cudaGraph_t graph;
  cudaGraphConditionalHandle again;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  Check(cudaGraphCreate(&graph, 0));
  Check(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.handle = again;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  Check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  const auto capture = [&](cudaGraph_t into, const cudaGraphNode_t* after, auto launch) {
    Check(cudaStreamBeginCaptureToGraph(stream, into, after, nullptr, after ? 1 : 0,
                                        cudaStreamCaptureModeGlobal));
    launch();
    Check(cudaStreamEndCapture(stream, &into));
  };
  capture(loop.conditional.phGraph_out[0], nullptr,
          [&] { Turn<<<1, 1, 0, stream>>>(again, turns.count); });
  capture(graph, &node, [&] { Bump<<<1, 1, 0, stream>>>(counter.count); });
  Check(cudaGraphInstantiate(&executable, graph));
  unsigned expected = 0;
  const auto step = [&] {
    unsigned seen = 0;
    Check(cudaGraphLaunch(executable, stream));
    Check(cudaMemcpyAsync(&seen, turns.count, sizeof seen, cudaMemcpyDeviceToHost, stream));
    Check(cudaStreamSynchronize(stream));
    return seen == (expected += 20);
  };
  step();
  return Obey([&] { return TakeSteps(step); });
}

int main(int, char** words) {
  const std::string mode = words[1];
  if (mode == "resident") return Resident();
  if (mode == "loop") return Loop();
  if (mode == "graphs") return Graphs();
  return Paired(mode == "paired");
}

// What frames and ranges say about torch.compile, Triton and XLA.
#pragma once

#include <cstdint>
#include <string_view>

namespace gputap {

enum class CompilerFrame : uint8_t {
  kOther,
  kCompiles,  // or tunes, which runs kernels only to time them
  kEntry,     // the function below it was given to torch.compile
  kRunsGraph  // what is below it was compiled
};
CompilerFrame CompilerFrameOf(std::string_view file, std::string_view function);

// Dynamo makes such a function of the code that follows a graph break.
bool ResumesAfterGraphBreak(std::string_view function);
// In a trace of PyTorch's.
bool IsCompilingRange(std::string_view name);

// One that Inductor wrote.
bool IsGeneratedFile(std::string_view file);
bool IsTritonFile(std::string_view file);

// "jit(f)/mlp/tanh" of XLA's range "Thunk:#name=jit(f)/mlp/tanh,hlo_op=tanh.1#", or without a name
// its HLO operation. Empty for any other range.
std::string_view XlaOperationOf(std::string_view range);

}  // namespace gputap

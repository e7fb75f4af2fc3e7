// Reads a Python file for the Triton kernels that it defines. It may be any text at all. Inductor
// writes comments above each of its kernels:
//
//   # Topologically Sorted Source Nodes: [linear, gelu], Original ATen: [aten.view, aten.gelu]
//   #   %addmm : Tensor "bf16[32768, 4096][4096, 1]cuda:0" = PlaceHolder[target=addmm]
//   ...
//   @triton.jit
//   def triton_poi_fused_gelu_view_1(in_ptr0, out_ptr0, xnumel, XBLOCK : tl.constexpr):
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gputap {

struct TritonKernel {
  uint32_t line = 0;
  std::string operators;  // "aten.view, aten.gelu"; empty for one that was written by hand
  std::string shapes;     // of its distinct inputs: "32768x4096 bf16"
};

// Only so many of each are kept, and a name or list that is longer than this is left out.
constexpr size_t kMostTritonNames = 10'000;
constexpr size_t kLongestTritonText = 1000;

struct TritonSource {
  std::map<std::string, TritonKernel> kernels;
  std::map<std::string, std::string> imports;  // for "from a.b import c", "a.b" by "c"
};
TritonSource ReadTritonSource(std::string_view text);

// Where a module may be that `importer` names, the likeliest first.
std::vector<std::string> PossibleFilesOfModule(std::string_view module, std::string_view importer);

}  // namespace gputap

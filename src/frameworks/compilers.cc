#include "frameworks/compilers.h"

#include "base/text.h"
#include "frameworks/words.h"

namespace gputap {
namespace {

bool Compiles(std::string_view file, std::string_view name) {
  // The end of a file's path, and the start of a function's own name.
  static constexpr std::pair<std::string_view, std::string_view> kCompilers[] = {
      {"torch/_dynamo/convert_frame.py", "_compile"},
      {"torch/_inductor/compile_fx.py", "compile_fx"},
      {"torch/_inductor/runtime/triton_heuristics.py", "autotune_to_one_config"},
      {"torch/_inductor/runtime/triton_heuristics.py", "coordinate_descent_tuning"},
      {"torch/_inductor/runtime/triton_heuristics.py", "precompile"},
      {"triton/compiler/compiler.py", "compile"},
      {"triton/runtime/autotuner.py", "_bench"},
      {"jax/_src/compiler.py", ""},
      {"jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module"},
      {"jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr"},
      {"cupy/cuda/compiler.py", ""}};
  for (const auto& [path, start] : kCompilers) {
    if (file.ends_with(path) && name.starts_with(start)) return true;
  }
  return false;
}

}  // namespace

CompilerFrame CompilerFrameOf(std::string_view file, std::string_view function) {
  using enum CompilerFrame;
  const std::string_view name = function.substr(function.rfind('.') + 1);
  if (Compiles(file, name)) return kCompiles;
  if (file.ends_with("torch/_dynamo/eval_frame.py") && name == "compile_wrapper") return kEntry;
  const bool runs_graph = ContainsAnyOf(file, "torch/_inductor/ torch/_functorch/_aot_autograd/") ||
                          file.starts_with("<eval_with_key") || IsGeneratedFile(file);
  return runs_graph ? kRunsGraph : kOther;
}

bool ResumesAfterGraphBreak(std::string_view function) {
  return Contains(function, "torch_dynamo_resume_in_");
}

bool IsCompilingRange(std::string_view name) {
  // Other ranges that Dynamo times run at every call.
  return name.ends_with(" (dynamo_timed)") &&
         StartsWithAnyOf(name,
                         "_compile entire_frame_compile entire_backward_compile compile_fx "
                         "CachingAutotuner.benchmark_all_configs");
}

// Inductor names each file after a hash of 51 characters, wherever its cache is.
bool IsGeneratedFile(std::string_view file) {
  constexpr size_t kHashedName = 1 + 51 + 3;
  const std::string_view name = BaseName(file);
  const bool hashed = name.size() == kHashedName && name.starts_with('c') && !Contains(name, "_");
  return hashed || ContainsAnyOf(file, "/torchinductor_ /inductor_cache/ /torch_compile_cache/");
}

bool IsTritonFile(std::string_view file) { return file.ends_with("triton/runtime/jit.py"); }

std::string_view XlaOperationOf(std::string_view range) {
  constexpr std::string_view kNamed = "Thunk:#name=", kOperation = "hlo_op=";
  const size_t at = range.find(kOperation);
  if (!range.starts_with("Thunk:#") || at == range.npos) return {};
  if (range.starts_with(kNamed) && at > kNamed.size() + 1)
    return range.substr(kNamed.size(), at - kNamed.size() - 1);
  const std::string_view rest = range.substr(at + kOperation.size());
  return rest.substr(0, rest.find_first_of(",#"));
}

}  // namespace gputap

#include "frameworks/engine_frames.h"

#include "base/text.h"
#include "frameworks/module_names.h"

namespace gputap {

EngineFrame EngineFrameOf(std::string_view file, std::string_view function) {
  using enum EngineFrame;
  const std::string_view name = function.substr(function.rfind('.') + 1);
  if (file.ends_with("transformers/generation/utils.py")) {
    if (name == "generate") return kBeginsRequest;
    if (name == "_sample" || name == "_beam_search") return kLoop;
    if (name == "_prefill") return kPrefills;
  }
  if (Contains(file, "transformers/generation/continuous_batching/")) {
    if (name == "_generation_loop_body" || name == "_inner_generation_loop") return kBatchingLoop;
    if (name == "prepare_next_batch") return kPrepares;
    if (name == "prepare_batch_tensors") return kUploadsBatch;
    if (name == "compute_batch") return kRunsModel;
  }
  if (file.ends_with("transformers/generation/logits_process.py") ||
      file.ends_with("transformers/generation/stopping_criteria.py"))
    return kChoosesToken;
  if (name == "prepare_inputs_for_generation") return kPrepares;
  const bool is_model =
      name == "forward" || name == "compile_wrapper" || !ModuleOfFrame(function).empty();
  return is_model ? kRunsModel : kOther;
}

bool IsEmbeddingFile(std::string_view file) { return file.ends_with("torch/nn/modules/sparse.py"); }

}  // namespace gputap

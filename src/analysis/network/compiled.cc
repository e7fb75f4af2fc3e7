#include "analysis/network/compiled.h"

namespace gputap {
namespace {

using Candidates = std::vector<const CompiledKernel*>;

// Inductor uses a name in many files. The one that launched it is in the call's own stack.
const CompiledKernel* Choose(const Capture& capture, const Candidates& candidates, StackId stack) {
  for (const Frame& frame : capture.FramesOf(stack)) {
    for (const CompiledKernel* candidate : candidates) {
      if (candidate->launcher != kNone && capture.frames[candidate->launcher].file == frame.file)
        return candidate;
    }
  }
  const auto is_like_first = [&](const CompiledKernel* other) {
    return other->file == candidates[0]->file;
  };
  return std::ranges::all_of(candidates, is_like_first) ? candidates[0] : nullptr;
}

}  // namespace

void CountCompiledKernels(const Model& model, const Scope& scope, std::vector<CompiledRow>& rows) {
  const Capture& capture = model.capture;
  if (capture.compiled_kernels.empty()) return;
  IdsMap<Candidates> by_name;
  for (const CompiledKernel& known : capture.compiled_kernels)
    by_name[Ids{known.process, known.name}].push_back(&known);
  const auto key_of = [](const CompiledRow& row) { return Ids{row.name, row.site, row.file}; };
  IdsMap<size_t> indices;
  for (size_t i = 0; i < rows.size(); ++i) indices[key_of(rows[i])] = i;

  IdsMap<const CompiledKernel*> chosen;
  for (const Kernel& kernel : capture.kernels) {
    const Ids name{capture.ProcessOfStream(kernel.stream), capture.configs[kernel.config].name};
    const auto candidates = by_name.find(name);
    if (candidates == by_name.end() || !scope.Holds(kernel)) continue;
    const Origin& origin = model.OriginOf(kernel);
    const StackId stack =
        kernel.graph || kernel.call == kNone ? origin.stack : capture.calls[kernel.call].stack;
    const auto [choice, is_new] = chosen.try_emplace(Ids{name[0], name[1], stack});
    if (is_new) choice->second = Choose(capture, candidates->second, stack);
    const CompiledKernel* known = choice->second;
    if (!known) continue;
    const CompiledRow row{model.Name(known->name),      model.places().OnlyLines(origin.site),
                          model.Name(known->operators), model.Name(known->shapes),
                          model.Name(known->file),      known->line};
    const auto [index, added] = indices.try_emplace(key_of(row), rows.size());
    if (added) rows.push_back(row);
    ++rows[index->second].count;
    rows[index->second].gpu_time += std::max<Nanos>(0, kernel.end - kernel.start);
  }
  std::ranges::stable_sort(rows, std::greater(), &CompiledRow::gpu_time);
}

}  // namespace gputap

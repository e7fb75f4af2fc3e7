#include "model/collectives.h"

namespace gputap {

std::vector<CollectiveKernel> FindCollectives(const Model& model) {
  const Capture& capture = model.capture;
  std::vector<CollectiveKernel> found;
  std::unordered_map<uint32_t, std::string_view> kinds;  // by launch configuration
  IdsMap<size_t> first_of_range;
  for (uint32_t i = 0; i < capture.kernels.size(); ++i) {
    const Kernel& kernel = capture.kernels[i];
    if (!model.IsCommunication(kernel.config)) continue;
    CollectiveKernel& run = found.emplace_back(CollectiveCall{}, i);
    if (const auto around = model.origins().collectives.find(kernel.call);
        around != model.origins().collectives.end()) {
      const Range& range = capture.ranges[around->second];
      std::optional<uint64_t> sequence;
      if (range.kind == RangeKind::kAnnotation && range.sequence) sequence = range.sequence - 1;
      run = {ReadCollective(capture.strings[range.name], capture.strings[range.details], sequence),
             i};
      const auto [first, added] = first_of_range.try_emplace(
          Ids{around->second, capture.streams[kernel.stream].device}, found.size() - 1);
      // Nothing tells how the kernels of one call share its bytes.
      if (!added) {
        for (CollectiveKernel* part : {&run, &found[first->second]}) {
          part->sort.bytes.reset();
          part->sequence.reset();
        }
      }
    }
    if (!run.sort.kind.empty()) continue;
    const auto [kind, added] = kinds.try_emplace(kernel.config);
    if (added)
      kind->second = CollectiveOfKernel(capture.strings[capture.configs[kernel.config].name]);
    run.sort.kind = kind->second;
  }
  return found;
}

}  // namespace gputap

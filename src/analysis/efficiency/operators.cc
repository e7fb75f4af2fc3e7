#include "analysis/efficiency/operators.h"

namespace gputap {
namespace {

class OperatorCounter {
 public:
  OperatorCounter(const Model& model, const Scope& scope)
      : model_(model), capture_(model.capture), scope_(scope), uses_(capture_.devices.size()) {}

  std::vector<std::vector<OperatorUse>> Run() {
    if (std::ranges::none_of(model_.origins().all, &Origin::operation)) return std::move(uses_);
    is_counted_.resize(capture_.calls.size());
    for (const Kernel& kernel : capture_.kernels) {
      OperatorUse* use = model_.IsCommunication(kernel.config) ? nullptr : Add(kernel);
      if (use && !use->on_tensor_cores && model_.places().operation(use->operation).cost)
        use->on_tensor_cores = UsesTensorCores(capture_.configs[kernel.config].name);
    }
    // The bus limits the others, and not the GPU's memory.
    for (const Copy& copy : capture_.copies) {
      if (copy.kind == CopyKind::kDeviceToDevice || copy.kind == CopyKind::kMemset) Add(copy);
    }
    for (std::vector<OperatorUse>& uses : uses_)
      std::erase_if(uses, [](const OperatorUse& use) { return !use.count; });
    return std::move(uses_);
  }

 private:
  bool UsesTensorCores(StringId kernel) {
    const auto [known, added] = tensor_kernels_.try_emplace(Ids{kernel});
    if (added) known->second = MatrixWorkOf(capture_.strings[kernel]) == MatrixWork::kTensorCores;
    return known->second;
  }

  template <class Work>
  OperatorUse* Add(const Work& work) {
    const Origin& origin = model_.OriginOf(work);
    if (!origin.operation || !scope_.Holds(work)) return nullptr;
    const uint32_t device = capture_.streams[work.stream].device;
    const bool at_start_up =
        work.start < model_.process(capture_.devices[device].process).start_up_end;
    std::vector<OperatorUse>& uses = uses_[device];
    const auto [row, added] = rows_.try_emplace(
        KeyOfUse(model_.places(), origin.operation, origin.site, at_start_up, device), uses.size());
    if (added) uses.push_back({origin.operation, origin.site, at_start_up});
    OperatorUse& use = uses[row->second];
    use.total += std::max<Nanos>(0, work.end - work.start);
    if (const NodeOrigin* node = model_.NodeOf(work)) {
      use.count += node->begins_operation;
    } else {
      if (model_.origins().begins_operation[work.call] && !is_counted_[work.call]) ++use.count;
      is_counted_[work.call] = true;
    }
    return &use;
  }

  const Model& model_;
  const Capture& capture_;
  const Scope& scope_;
  std::vector<std::vector<OperatorUse>> uses_;
  IdsMap<uint32_t> rows_;
  IdsMap<bool> tensor_kernels_;
  std::vector<bool> is_counted_;  // by call
};

}  // namespace

std::vector<std::vector<OperatorUse>> CountOperators(const Model& model, const Scope& scope) {
  return OperatorCounter(model, scope).Run();
}

}  // namespace gputap

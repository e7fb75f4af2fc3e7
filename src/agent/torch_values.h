// Reads the arguments of a PyTorch operator where they lie, with no header of PyTorch's. It mirrors
// c10::IValue, c10::TensorImpl and c10::detail::ListImpl of PyTorch 2.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gputap::agent {

struct TorchValue {
  uint64_t payload;
  uint32_t tag;
};

// From the inputs of "record_param_comms". Nothing for a send or a receive, which each rank counts
// by itself.
std::optional<int64_t> SequenceOfCollective(std::span<const TorchValue> inputs);

// Arguments are gone by the time that an operator launches, and most operators never launch. So
// they are first copied into plain numbers, which is quick, and put into words only when needed.
class TorchValueReader {
 public:
  // Nothing when the library's layout fails the checks. `library` is a handle of libtorch_cpu.so.
  static std::optional<TorchValueReader> For(void* library);

  void Copy(std::span<const TorchValue> values, std::vector<int64_t>& numbers) const;
  // The JSON of frameworks/operator_arguments.h.
  static std::string Describe(std::span<const int64_t> numbers);

 private:
  struct Tensor {
    std::span<const int64_t> sizes, strides;
    int64_t elements;
    int type;
  };
  using ListTest = bool (*)(const TorchValue*);

  std::optional<Tensor> TensorOf(const TorchValue& value) const;
  void CopyTensors(std::span<const TorchValue> list, std::vector<int64_t>& numbers) const;
  void CopyValue(const TorchValue& value, std::vector<int64_t>& numbers) const;

  const int64_t* undefined_tensor_ = nullptr;
  ptrdiff_t sizes_word_ = 0;  // an index into a TensorImpl
  ListTest is_int_list_ = nullptr, is_bool_list_ = nullptr, is_tensor_list_ = nullptr,
           is_optional_tensor_list_ = nullptr;
};

}  // namespace gputap::agent

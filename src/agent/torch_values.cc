#include "agent/torch_values.h"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "frameworks/operator_arguments.h"

namespace gputap::agent {
namespace {

// The later tags have moved between releases. Of those up to kLastTagOfBool, only a bool holds 0
// or 1: the others hold pointers, or integers that are too large for kInt.
enum Tag : uint32_t { kTensorTag = 1, kDoubleTag = 3, kIntTag = 5, kLastTagOfBool = 11 };

// Words of a TensorImpl, counted from its sizes. With more than kInlineDimensions, the first word
// points to the sizes, which the strides follow.
constexpr int kInlineDimensions = 5;
constexpr int kDimensionsWord = -1, kOffsetWord = 10, kElementsWord = 11, kTypeWord = 12;

// In the copy, each argument is its form and a count, and then that many numbers or tensors. A
// tensor is its type, its dimensions, its sizes and its strides.
enum Form : int64_t { kUnknown, kFloat, kInt, kBool, kInts, kBools, kTensor, kTensors };

// The reference counts before the vector take two words in early releases, of which the second is
// 1, and later one word.
std::span<const TorchValue> ElementsOf(const TorchValue& list) {
  const auto* words = reinterpret_cast<const uint64_t*>(list.payload);
  const auto* ends = reinterpret_cast<const TorchValue* const*>(words + (words[2] == 1 ? 3 : 2));
  return {ends[0], ends[1]};
}

void CopyIntegers(Form form, std::span<const TorchValue> list, std::vector<int64_t>& numbers) {
  if (list.size() > kMostDimensions) list = {};
  numbers.insert(numbers.end(), {form, std::ssize(list)});
  for (const TorchValue& value : list) {
    const bool is_bool = form == kBool || form == kBools;
    numbers.push_back(static_cast<int64_t>(is_bool ? value.payload & 1 : value.payload));
  }
}

struct Words {
  std::string sizes = "[]", strides = "[]", type, value;
};

std::span<const int64_t> Take(std::span<const int64_t>& numbers, int64_t count) {
  const std::span<const int64_t> taken = numbers.first(count);
  numbers = numbers.subspan(count);
  return taken;
}

Words DescribeTensors(bool is_list, int64_t count, std::span<const int64_t>& numbers) {
  std::vector<std::string> sizes, strides;
  std::string type;
  for (int64_t i = 0; i < count; ++i) {
    const std::span<const int64_t> head = Take(numbers, 2);
    type = ElementTypeOf(static_cast<int>(head[0])).in_traces;
    sizes.push_back(fmt::format("[{}]", fmt::join(Take(numbers, head[1]), ",")));
    strides.push_back(fmt::format("[{}]", fmt::join(Take(numbers, head[1]), ",")));
  }
  if (!is_list) return {sizes[0], strides[0], type};
  return {fmt::format("[{}]", fmt::join(sizes, ",")), fmt::format("[{}]", fmt::join(strides, ",")),
          type + "[]"};
}

Words DescribeArgument(std::span<const int64_t>& numbers) {
  const std::span<const int64_t> head = Take(numbers, 2);
  const int64_t form = head[0];
  if (form == kUnknown) return {};
  if (form == kTensor || form == kTensors)
    return DescribeTensors(form == kTensors, head[1], numbers);
  std::vector<std::string> values;
  for (const int64_t value : Take(numbers, head[1])) {
    const bool is_bool = form == kBool || form == kBools;
    values.push_back(!is_bool ? fmt::to_string(value) : value ? "True" : "False");
  }
  const std::string joined = fmt::to_string(fmt::join(values, ", "));
  if (form == kInts || form == kBools) return {.type = "ScalarList", .value = "[" + joined + "]"};
  return {.type = "Scalar", .value = joined};
}

}  // namespace

// The last nine inputs begin with two tuples: the number and whether it is a send's, then the
// group's names. After its counts of references, a short tuple has its length and its elements.
std::optional<int64_t> SequenceOfCollective(std::span<const TorchValue> inputs) {
  constexpr size_t kInputsFromSequence = 9;
  if (inputs.size() < kInputsFromSequence) return std::nullopt;
  inputs = inputs.last(kInputsFromSequence);
  if (inputs[0].tag == kIntTag) return inputs[0].payload;
  if (inputs[0].tag != inputs[1].tag || inputs[0].tag <= kIntTag || !inputs[0].payload)
    return std::nullopt;
  const auto* words = reinterpret_cast<const uint64_t*>(inputs[0].payload);
  const auto* elements = reinterpret_cast<const TorchValue*>(words + 3);
  if (words[2] != 2 || elements[0].tag != kIntTag || elements[1].payload & 1) return std::nullopt;
  return elements[0].payload;
}

// PyTorch's one undefined tensor shows where the sizes lie, and has known values around them.
std::optional<TorchValueReader> TorchValueReader::For(void* library) {
  struct Integers {
    const int64_t* data;
    size_t size;
  };
  const auto find = [&]<class Type>(const char* name, Type*& symbol) {
    return symbol = reinterpret_cast<Type*>(dlsym(library, name));
  };
  TorchValueReader reader;
  Integers (*sizes_of)(const void*) = nullptr;
  Integers (*strides_of)(const void*) = nullptr;
  if (!find("_ZN3c1019UndefinedTensorImpl10_singletonE", reader.undefined_tensor_) ||
      !find("_ZNK3c1010TensorImpl12sizes_customEv", sizes_of) ||
      !find("_ZNK3c1010TensorImpl14strides_customEv", strides_of) ||
      !find("_ZNK3c106IValue9isIntListEv", reader.is_int_list_) ||
      !find("_ZNK3c106IValue10isBoolListEv", reader.is_bool_list_) ||
      !find("_ZNK3c106IValue12isTensorListEv", reader.is_tensor_list_) ||
      !find("_ZNK3c106IValue20isOptionalTensorListEv", reader.is_optional_tensor_list_) ||
      !reader.undefined_tensor_[0])
    return std::nullopt;
  constexpr ptrdiff_t kLastPlausibleWord = 16;
  constexpr uint16_t kFewestTypes = 18;  // "undefined" comes after them all
  const int64_t* sizes = sizes_of(reader.undefined_tensor_).data;
  reader.sizes_word_ = sizes - reader.undefined_tensor_;
  const bool fits = reader.sizes_word_ > 0 && reader.sizes_word_ <= kLastPlausibleWord &&
                    strides_of(reader.undefined_tensor_).data == sizes + kInlineDimensions &&
                    sizes[kDimensionsWord] == 1 && sizes[kOffsetWord] == 0 &&
                    sizes[kElementsWord] == 0 &&
                    static_cast<uint16_t>(sizes[kTypeWord]) >= kFewestTypes;
  return fits ? std::optional(reader) : std::nullopt;
}

// Nothing for one whose sizes are elsewhere, such as a nested tensor.
std::optional<TorchValueReader::Tensor> TorchValueReader::TensorOf(const TorchValue& value) const {
  const auto* words = reinterpret_cast<const int64_t*>(value.payload);
  if (value.tag != kTensorTag || !words || words == undefined_tensor_) return std::nullopt;
  words += sizes_word_;
  const auto dimensions = static_cast<size_t>(words[kDimensionsWord]);
  if (dimensions > kMostDimensions) return std::nullopt;
  const bool is_inline = dimensions <= kInlineDimensions;
  const int64_t* sizes = is_inline ? words : reinterpret_cast<const int64_t*>(words[0]);
  const Tensor tensor{{sizes, dimensions},
                      {sizes + (is_inline ? kInlineDimensions : dimensions), dimensions},
                      words[kElementsWord],
                      static_cast<uint16_t>(words[kTypeWord])};
  uint64_t product = 1;
  for (const int64_t size : tensor.sizes) product *= size;
  return product == static_cast<uint64_t>(tensor.elements) ? std::optional(tensor) : std::nullopt;
}

// A long list, such as an optimizer's, becomes one flat tensor with as many elements.
void TorchValueReader::CopyTensors(std::span<const TorchValue> list,
                                   std::vector<int64_t>& numbers) const {
  const size_t count_at = numbers.size();
  numbers.push_back(0);
  int64_t elements = 0, type = -1;
  for (const TorchValue& value : list) {
    const std::optional<Tensor> tensor = TensorOf(value);
    if (!tensor) continue;
    elements += tensor->elements;
    type = tensor->type;
    if (list.size() > kMostListedTensors) continue;
    ++numbers[count_at];
    numbers.insert(numbers.end(), {type, std::ssize(tensor->sizes)});
    numbers.insert(numbers.end(), tensor->sizes.begin(), tensor->sizes.end());
    numbers.insert(numbers.end(), tensor->strides.begin(), tensor->strides.end());
  }
  if (list.size() <= kMostListedTensors) return;
  numbers[count_at] = 1;
  numbers.insert(numbers.end(), {type, 1, elements, 1});
}

// A float's value is left out: no cost depends on one, and a learning rate is new at every step.
void TorchValueReader::CopyValue(const TorchValue& value, std::vector<int64_t>& numbers) const {
  const bool may_be_list = value.tag > kLastTagOfBool;
  if (TensorOf(value)) {
    numbers.push_back(kTensor);
    CopyTensors({&value, 1}, numbers);
  } else if (value.tag == kIntTag) {
    CopyIntegers(kInt, {&value, 1}, numbers);
  } else if (value.tag > kIntTag && !may_be_list && value.payload <= 1) {
    CopyIntegers(kBool, {&value, 1}, numbers);
  } else if (may_be_list && is_int_list_(&value)) {
    CopyIntegers(kInts, ElementsOf(value), numbers);
  } else if (may_be_list && (is_tensor_list_(&value) || is_optional_tensor_list_(&value))) {
    numbers.push_back(kTensors);
    CopyTensors(ElementsOf(value), numbers);
  } else if (may_be_list && is_bool_list_(&value)) {
    CopyIntegers(kBools, ElementsOf(value), numbers);
  } else {
    numbers.insert(numbers.end(), {value.tag == kDoubleTag ? kFloat : kUnknown, 0});
  }
}

void TorchValueReader::Copy(std::span<const TorchValue> values,
                            std::vector<int64_t>& numbers) const {
  if (values.size() > kMostArguments) return;
  for (const TorchValue& value : values) CopyValue(value, numbers);
}

std::string TorchValueReader::Describe(std::span<const int64_t> numbers) {
  std::vector<std::string> sizes, strides, types, values;
  while (!numbers.empty()) {
    const Words words = DescribeArgument(numbers);
    sizes.push_back(words.sizes);
    strides.push_back(words.strides);
    types.push_back('"' + words.type + '"');
    values.push_back('"' + words.value + '"');
  }
  return fmt::format(
      R"({{"Input Dims":[{}],"Input Strides":[{}],"Input type":[{}],"Concrete Inputs":[{}]}})",
      fmt::join(sizes, ","), fmt::join(strides, ","), fmt::join(types, ","),
      fmt::join(values, ","));
}

}  // namespace gputap::agent

#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

namespace c10 {
enum class ScalarType : int8_t { kFloat = 6 };
}

namespace torch {
struct ParamCommsDebugInfo {
  ParamCommsDebugInfo(std::tuple<std::string, std::string> group, int rank, std::string&& name,
                      int64_t input, int64_t output, c10::ScalarType type,
                      std::vector<int64_t> input_sizes, std::vector<int64_t> output_sizes,
                      int first_rank, int rank_stride, int group_size);
};
}  // namespace torch

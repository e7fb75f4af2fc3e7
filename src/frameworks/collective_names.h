// What PyTorch's ranges and NCCL's kernels say about a collective.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputap {

// What collectives that are alike have in common. Empty and 0 are unknown.
struct CollectiveSort {
  std::string_view kind;          // "all_reduce"; the text is static
  std::optional<uint64_t> bytes;  // the larger of one rank's input and output
  std::string_view type;          // "bf16"; the text is static
  std::string group;              // its description, or else its name
  uint32_t group_size = 0;
  uint64_t group_id = 0;  // equal on the ranks of one group, and on no others

  auto operator<=>(const CollectiveSort&) const = default;

  // What each link has to carry, as the NCCL tests count it.
  std::optional<double> BusBytes() const;
};

struct CollectiveCall {
  CollectiveSort sort;
  std::optional<uint64_t> sequence;  // equal on all ranks of the group
};

constexpr std::string_view kCollectiveOperator = "record_param_comms";

// Whether a range has a collective's size and group, as newer traces do.
bool DescribesCollective(std::string_view range, std::string_view details);
// "nccl:all_reduce", which may have the shapes of the inputs.
bool NamesCollective(std::string_view range);

// From a range of either sort. A recording keeps the sequence number apart from the details.
CollectiveCall ReadCollective(std::string_view range, std::string_view details,
                              std::optional<uint64_t> sequence = std::nullopt);
// Empty where the name does not tell.
std::string_view CollectiveOfKernel(std::string_view kernel);

}  // namespace gputap

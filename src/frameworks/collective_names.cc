#include "frameworks/collective_names.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "frameworks/kernel_names.h"

namespace gputap {
namespace {

constexpr std::string_view kRangePrefix = "nccl:";
constexpr double kMostBytes = 1e15;

// In lower case, without underscores.
std::string Plain(std::string_view name) {
  std::string plain = Lower(name);
  std::erase(plain, '_');
  return plain;
}

std::string_view KindIn(std::string_view name) {
  // The first that fits decides.
  static constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
      {"barrier", "barrier"},
      {"allreduce", "all_reduce"},
      {"allgather", "all_gather"},
      {"reducescatter", "reduce_scatter"},
      {"alltoall", "all_to_all"},
      {"crossdevicereduce", "all_reduce"},
      {"broadcast", "broadcast"},
      {"sendrecv", "send_recv"},
      {"send", "send"},
      {"recv", "recv"},
      {"reduce", "reduce"},
      {"gather", "gather"},
      {"scatter", "scatter"}};
  const std::string plain = Plain(name);
  for (const auto& [part, kind] : kKinds) {
    if (Contains(plain, part)) return kind;
  }
  return {};
}

struct ElementType {
  std::string_view name;
  int bytes = 0;
};

// PyTorch writes the name of its ScalarType for a collective, and that of C++ for an input.
ElementType TypeCalled(std::string_view name) {
  static constexpr std::pair<std::string_view, ElementType> kTypes[] = {
      {"double", {"fp64", 8}},      {"float", {"fp32", 4}},     {"half", {"fp16", 2}},
      {"bfloat16", {"bf16", 2}},    {"long", {"int64", 8}},     {"long int", {"int64", 8}},
      {"int", {"int32", 4}},        {"short", {"int16", 2}},    {"char", {"int8", 1}},
      {"signed char", {"int8", 1}}, {"byte", {"uint8", 1}},     {"unsigned char", {"uint8", 1}},
      {"bool", {"bool", 1}},        {"short int", {"int16", 2}}};
  const std::string plain = Lower(name.starts_with("c10::") ? name.substr(5) : name);
  if (plain.starts_with("float8")) return {"fp8", 1};
  for (const auto& [known, type] : kTypes) {
    if (plain == known) return type;
  }
  return {};
}

void SetSize(CollectiveSort& sort, ElementType type, double elements) {
  sort.type = type.name;
  if (type.bytes && elements >= 0 && elements * type.bytes < kMostBytes)
    sort.bytes = static_cast<uint64_t>(elements * type.bytes);
}

CollectiveCall ReadParameters(std::string_view details, std::optional<uint64_t> sequence) {
  const auto text = [&](std::string_view key) { return JsonText(JsonMember(details, key)); };
  const auto number = [&](std::string_view key) {
    return JsonInteger(JsonMember(details, key)).value_or(-1);
  };
  CollectiveCall call;
  CollectiveSort& sort = call.sort;
  sort.kind = KindIn(text("Collective name"));
  SetSize(sort, TypeCalled(text("dtype")),
          std::max(number("In msg nelems"), number("Out msg nelems")));
  sort.group_size = std::clamp<int64_t>(number("Group size"), 0, INT32_MAX);

  std::string name = text("Process Group Name");
  if (name.empty()) name = text("Process Group ID");
  if (name.empty()) return call;
  const std::string description = text("Process Group Description");
  sort.group = description.empty() || description == "undefined" ? name : description;
  // Groups that were split from one may share a name.
  sort.group_id = std::hash<std::string>{}(
      fmt::format("{}\n{}\n{} {}", name, text("Process Group Ranks"), number("Global rank start"),
                  number("Global rank stride")));
  // Each rank counts its own sends and receives, which a coalesced call of no kind may hold too.
  const bool all_take_part =
      !sort.kind.empty() && !sort.kind.starts_with("send") && sort.kind != "recv";
  if (number("Seq") >= 0) sequence = number("Seq");
  if (all_take_part) call.sequence = sequence;
  return call;
}

// One tensor's, where the input is as large as the output.
void ReadInput(CollectiveSort& sort, std::string_view details) {
  std::vector<std::string_view> shapes, types;
  JsonCursor(JsonMember(details, "Input Dims")).ForEachElement([&](std::string_view shape) {
    shapes.push_back(shape);
  });
  JsonCursor(JsonMember(details, "Input type")).ForEachElement([&](std::string_view type) {
    types.push_back(type);
  });
  if (shapes.size() != 1 || types.size() != 1) return;
  const ElementType type = TypeCalled(JsonText(types[0]));
  sort.type = type.name;
  if (sort.kind.empty() || sort.kind.ends_with("gather") || sort.kind == "scatter") return;
  double elements = 1;
  bool known = shapes[0].starts_with('[');
  JsonCursor(shapes[0]).ForEachElement([&](std::string_view text) {
    const int64_t length = JsonInteger(text).value_or(-1);
    known &= length >= 0;
    elements *= length;
  });
  if (known) SetSize(sort, type, elements);
}

}  // namespace

std::optional<double> CollectiveSort::BusBytes() const {
  if (!bytes || kind.empty() || kind == "barrier") return std::nullopt;
  if (kind == "send" || kind == "recv") return *bytes;
  if (group_size < 2) return std::nullopt;
  if (kind == "broadcast" || kind == "reduce" || kind == "send_recv") return *bytes;
  return (kind == "all_reduce" ? 2.0 : 1.0) * *bytes * (group_size - 1) / group_size;
}

bool DescribesCollective(std::string_view range, std::string_view details) {
  return range == kCollectiveOperator && !JsonMember(details, "Collective name").empty();
}

bool NamesCollective(std::string_view range) { return range.starts_with(kRangePrefix); }

CollectiveCall ReadCollective(std::string_view range, std::string_view details,
                              std::optional<uint64_t> sequence) {
  if (!NamesCollective(range)) return ReadParameters(details, sequence);
  CollectiveCall call;
  call.sort.kind = KindIn(range);
  ReadInput(call.sort, details);
  return call;
}

std::string_view CollectiveOfKernel(std::string_view kernel) {
  // Older versions of NCCL may run every collective in a kernel of this name.
  if (Contains(kernel, "ncclKernel_SendRecv")) return {};
  return KindIn(ShortKernelName(kernel));
}

}  // namespace gputap

#include "report/collectives.h"

#include <algorithm>
#include <span>

#include "analysis/wording.h"
#include "base/json_writer.h"
#include "base/text.h"

namespace gputap {
namespace {

template <class T>
std::optional<T> IfKnown(bool known, T value) {
  return known ? std::optional(value) : std::nullopt;
}

std::string Bandwidth(std::optional<double> bytes_per_second) {
  return bytes_per_second ? FormatBandwidth(*bytes_per_second, kSecond) : "";
}

// "default_pg (8 ranks)"
std::string DescribeGroup(const CollectiveSort& sort) {
  if (!sort.group_size) return sort.group;
  const std::string ranks = Counted(sort.group_size, "rank");
  return sort.group.empty() ? ranks : fmt::format("{} ({})", sort.group, ranks);
}

std::vector<std::string> CellsOf(const CollectiveRow& row) {
  const CollectiveSort& sort = row.sort;
  return {std::string(sort.kind.empty() ? "unknown" : sort.kind),
          sort.bytes ? FormatBytes(*sort.bytes) : "",
          std::string(sort.type),
          DescribeGroup(sort),
          FormatCount(row.count),
          FormatDuration(row.total),
          FormatDuration(row.exposed),
          row.matched ? FormatDuration(row.waited) : "",
          row.matched ? FormatDuration(row.MeanSkew()) : "",
          Bandwidth(row.AlgorithmBandwidth()),
          Bandwidth(row.BusBandwidth())};
}

}  // namespace

void WriteCollectives(Page& page, const Report& report, size_t top) {
  const std::vector<CollectiveRow>& all = report.collectives;
  if (all.empty()) return;
  page.Heading(all.size() > top
                   ? fmt::format("Collectives (top {} of {})", top, FormatCount(all.size()))
                   : "Collectives");
  std::vector<std::vector<std::string>> lines{{"kind", ">size", "type", "group", ">count", ">total",
                                               ">exposed", ">waiting", ">skew", ">algorithm",
                                               ">bus"}};
  for (const CollectiveRow& row : std::span(all).first(std::min(top, all.size())))
    lines.push_back(CellsOf(row));
  // A column of which nothing is known is left out.
  for (size_t column = lines[0].size(); column--;) {
    const auto is_empty = [&](const auto& cells) { return cells[column].empty(); };
    if (!std::all_of(lines.begin() + 1, lines.end(), is_empty)) continue;
    for (std::vector<std::string>& cells : lines) cells.erase(cells.begin() + column);
  }
  TextTable table(lines[0]);
  for (std::vector<std::string>& cells : std::span(lines).subspan(1)) table.Add(std::move(cells));
  page.Table(table);
  if (std::ranges::none_of(all,
                           [](const CollectiveRow& row) { return row.sort.bytes.has_value(); }))
    page.Paragraph("  ",
                   "Sizes and bandwidths are unknown. They come from PyTorch, in its traces or in "
                   "a new recording.");
}

void WriteCollective(JsonWriter& json, const CollectiveRow& row) {
  const CollectiveSort& sort = row.sort;
  const auto text = [](std::string_view value) { return IfKnown(!value.empty(), value); };
  json.Field("kind", text(sort.kind)).Field("bytes", sort.bytes).Field("type", text(sort.type));
  json.Field("group", text(sort.group));
  json.Field("group_size", IfKnown(sort.group_size, sort.group_size));
  json.Field("count", row.count).Field("total_ns", row.total).Field("exposed_ns", row.exposed);
  json.Field("matched", row.matched).Field("wait_ns", IfKnown(row.matched, row.waited));
  json.Field("transfer_ns", IfKnown(row.matched, row.transfer));
  json.Field("skew_ns", IfKnown(row.matched, row.MeanSkew()));
  json.Field("algorithm_bytes_per_second", row.AlgorithmBandwidth());
  json.Field("bus_bytes_per_second", row.BusBandwidth());
}

}  // namespace gputap

#include "report/graphs.h"

#include "analysis/wording.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "frameworks/kernel_names.h"
#include "report/brief.h"
#include "report/kind_times.h"
#include "report/render.h"

namespace gputap {
namespace {

Nanos TimeOfLayer(const GraphRow& row) {
  Nanos time = 0;
  for (const GraphNode& node : row.layer) time += node.mean();
  return time;
}

size_t NumberOf(const Report& report, const GraphRow& row) {
  return &row - report.graphs.rows.data() + 1;
}

void WriteLayer(Page& page, const Report& report, const GraphRow& row, size_t most) {
  const Nanos total = TimeOfLayer(row);
  page.Heading(fmt::format("Graph {} repeats a layer {} times: {} in {}{}", NumberOf(report, row),
                           FormatCount(row.layers), Counted(row.layer.size(), "kernel"),
                           FormatDuration(total),
                           row.layer.size() > most ? fmt::format(" (the first {})", most) : ""));
  const bool sampled = report.sampling.interval;
  TextTable table({"kernel", "kind", ">mean", ">share", sampled ? ">tensor" : "",
                   sampled ? ">DRAM" : "",
                   row.captured_time            ? "line"
                   : row.inferred_lines.empty() ? ""
                                                : "line, inferred"});
  for (const GraphNode& node : FirstRows(row.layer, most)) {
    const ActivityReading counters = report.sampling.OfKernel(node.activity);
    const auto share = [&](ActivityIndex i) {
      return counters.shares[i] ? FormatShare(*counters.shares[i]) : "";
    };
    table.Add(
        {ShortKernelName(report.Name(node.name)), std::string(NameOf(node.kind)),
         FormatDuration(node.mean()), FormatShare(Share(node.mean(), total)), share(kTensorActive),
         share(kDramActive),
         report.places->DescribeSite(row.captured_time ? node.captured_site : node.inferred_site)});
  }
  page.Table(table);
}

void WriteInferredLines(Page& page, const Report& report, const GraphRow& row, size_t top) {
  page.Heading(fmt::format("Lines of graph {}, inferred from the same kernels outside a graph",
                           NumberOf(report, row)));
  TextTable table({"line", ">GPU time", ">share"});
  for (const auto& [site, time] : FirstRows(row.inferred_lines, top)) {
    table.Add({report.places->DescribeSite(site), FormatDuration(time),
               FormatShare(Share(time, row.gpu_time))});
  }
  page.Table(table);
}

void WriteNode(JsonWriter& json, const Report& report, const GraphNode& node) {
  const std::string& name = report.Name(node.name);
  json.BeginObject().Field("name", name).Field("short_name", ShortKernelName(name));
  json.Field("kind", NameOf(node.kind)).Field("mean_ns", node.mean());
  WriteActivity(json, report, report.sampling.OfKernel(node.activity));
  if (node.captured_site) {
    WriteSite(json.Key("captured").BeginObject(), report, node.captured_site);
    json.End();
  }
  if (node.inferred_site) {
    WriteSite(json.Key("inferred").BeginObject(), report, node.inferred_site);
    json.End();
  }
  json.End();
}

}  // namespace

void WriteGraphs(Page& page, const Report& report, size_t top) {
  const std::vector<GraphRow>& all = report.graphs.rows;
  if (all.empty()) return;
  page.Heading(all.size() > top
                   ? fmt::format("CUDA graphs (top {} of {})", top, FormatCount(all.size()))
                   : "CUDA graphs");
  TextTable table(
      {"", ">nodes", ">replays", ">median", ">gaps", ">GPU time", ">share", "kinds of work"});
  const std::span<const GraphRow> rows = FirstRows(all, top);
  for (const GraphRow& row : rows) {
    table.Add({fmt::format("graph {}", NumberOf(report, row)),
               FormatCount(row.kernels + row.copies), FormatCount(row.replay.count),
               FormatDuration(row.replay.median), FormatShare(Share(row.gaps, row.replay.total)),
               FormatDuration(row.gpu_time), FormatShare(Share(row.gpu_time, report.gpu_time)),
               DescribeKinds(row.kinds)});
  }
  page.Table(table);
  constexpr size_t kKernelsForEachOfTop = 6;
  const auto layered = std::ranges::find_if(rows, &GraphRow::layers);
  if (layered != rows.end()) WriteLayer(page, report, *layered, kKernelsForEachOfTop * top);
  const auto inferred =
      std::ranges::find_if(rows, [](const GraphRow& row) { return !row.inferred_lines.empty(); });
  if (inferred != rows.end()) WriteInferredLines(page, report, *inferred, top);
}

void WriteGraph(JsonWriter& json, const Report& report, const GraphRow& row) {
  json.Field("replays", row.replay.count).Field("kernels", row.kernels).Field("copies", row.copies);
  json.Field("gpu_ns", row.gpu_time).Field("gaps_ns", row.gaps);
  json.Field("captured_ns", row.captured_time);
  WriteSpread(json, row.replay);
  WriteSite(json, report, row.site);
  WriteKinds(json, row.kinds);
  json.Key("layer");
  if (row.layers) {
    json.BeginObject().Field("count", row.layers).Field("gpu_ns", TimeOfLayer(row));
    json.Key("kernels").BeginArray();
    for (const GraphNode& node : row.layer) WriteNode(json, report, node);
    json.End().End();
  } else {
    json.Null();
  }
  json.Key("inferred_lines").BeginArray();
  for (const auto& [site, time] : row.inferred_lines) {
    WriteSite(json.BeginObject(), report, site);
    json.Field("gpu_ns", time).End();
  }
  json.End();
}

}  // namespace gputap

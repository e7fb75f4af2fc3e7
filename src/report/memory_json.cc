#include "base/json_writer.h"
#include "report/brief.h"
#include "report/memory.h"
#include "report/render.h"

namespace gputap {
namespace {

void WriteHolder(JsonWriter& json, const Report& report, const MemoryHolder& holder) {
  const Site& site = report.places->site(holder.site);
  WriteLine(json.BeginObject(), report, site.line);
  if (site.library_line) {
    WriteLine(json.Key("library_line").BeginObject(), report, site.library_line);
    json.End();
  }
  json.Key("range");
  holder.operation ? json.Value(report.Name(holder.operation)) : json.Null();
  json.Key("module");
  holder.module ? json.Value(report.places->DescribeModule(holder.module)) : json.Null();
  json.Field("role", NameOf(holder.role)).Field("bytes", holder.bytes);
  json.Field("blocks", holder.blocks ? std::optional(holder.blocks) : std::nullopt).End();
}

// The rows that are left out become one, so that the list still adds up.
void WriteHolders(JsonWriter& json, const Report& report, const MemoryPeak& peak,
                  size_t most_rows) {
  json.BeginArray();
  MemoryHolder rest{.role = MemoryRole::kOther};
  for (size_t i = 0; const MemoryHolder& holder : peak.holders) {
    if (i++ < most_rows || holder.role == MemoryRole::kUnknown) {
      WriteHolder(json, report, holder);
    } else {
      rest.bytes += holder.bytes;
      rest.blocks += holder.blocks;
    }
  }
  if (rest.blocks) WriteHolder(json, report, rest);
  json.End();
}

void WriteLevels(JsonWriter& json, const MemoryPeak& peak) {
  json.Field("allocated_bytes", peak.bytes).Field("reserved_bytes", peak.reserved_then);
  json.Field("gpu_used_bytes", peak.gpu_used).Field("gpu_total_bytes", peak.gpu_size);
}

}  // namespace

void WriteAtPeak(JsonWriter& json, const Report& report, size_t most_rows) {
  const MemoryPeak* peak = MainPeak(report.memory_peaks);
  json.Key("peak");
  if (!peak) {
    json.Null().Key("at_peak").BeginArray().End().Key("modules").BeginArray().End();
    return;
  }
  WriteLevels(json.BeginObject().Field("pool", peak - report.memory_peaks.data()), *peak);
  WriteHolders(json.End().Key("at_peak"), report, *peak, most_rows);
  json.Key("modules").BeginArray();
  for (const MemoryHolder& row : FirstRows(peak->modules, most_rows)) {
    json.BeginObject().Field("path", report.places->DescribeModule(row.module));
    json.Field("bytes", row.bytes).Field("blocks", row.blocks).End();
  }
  json.End();
}

void WriteOutOfMemory(JsonWriter& json, const Report& report, const OutOfMemory& failure,
                      size_t most_rows) {
  json.Field("device", failure.held.device).Field("time_ns", failure.held.time);
  json.Field("count", failure.count).Field("requested_bytes", failure.request.bytes);
  WriteSite(json, report, failure.request.site);
  WriteLevels(json, failure.held);
  json.Key("stack").BeginArray();
  for (const LineId line : failure.stack) {
    WriteLine(json.BeginObject(), report, line);
    json.End();
  }
  WriteHolders(json.End().Key("holders"), report, failure.held, most_rows);
}

}  // namespace gputap

#include "report/compiled.h"

#include "analysis/wording.h"
#include "base/text.h"
#include "report/brief.h"
#include "report/render.h"

namespace gputap {

void WriteCompiledKernels(Page& page, const Report& report, size_t top) {
  const std::vector<CompiledRow>& all = report.compiled;
  if (all.empty()) return;
  page.Heading(all.size() > top
                   ? fmt::format("Compiled kernels (top {} of {})", top, FormatCount(all.size()))
                   : "Compiled kernels");
  for (const CompiledRow& row : FirstRows(all, top)) {
    page.Paragraph("  ", fmt::format("{}: {} in {} ({})", report.Name(row.name),
                                     FormatDuration(row.gpu_time), Counted(row.count, "run"),
                                     FormatShare(Share(row.gpu_time, report.gpu_time))));
    if (row.site) page.Paragraph("    From:   ", report.places->DescribeSite(row.site));
    if (row.operators) page.Paragraph("    Fuses:  ", report.Name(row.operators));
    if (row.shapes) page.Paragraph("    Inputs: ", report.Name(row.shapes));
    page.Paragraph("    Source: ", fmt::format("{}:{}", report.Name(row.file), row.line));
  }
}

void WriteCompiledKernel(JsonWriter& json, const Report& report, const CompiledRow& row) {
  const auto list = [&](std::string_view key, StringId items) {
    json.Key(key).BeginArray();
    for (const std::string_view item : Split(report.Name(items), ',')) {
      if (!Trim(item).empty()) json.Value(Trim(item));
    }
    json.End();
  };
  json.Field("name", report.Name(row.name)).Field("count", row.count).Field("gpu_ns", row.gpu_time);
  WriteSite(json, report, row.site);
  list("operators", row.operators);
  list("inputs", row.shapes);
  json.Field("source_file", report.Name(row.file)).Field("source_line", row.line);
}

}  // namespace gputap

#include <algorithm>

#include "analysis/wording.h"
#include "base/json_writer.h"
#include "base/text_table.h"
#include "frameworks/kernel_names.h"
#include "report/brief.h"
#include "report/render.h"

namespace gputap {
namespace {

constexpr size_t kLongestName = 100, kLongestNotice = 300;

void WriteSteps(JsonWriter& json, const Report& report) {
  if (!report.step_count) {
    json.Null();
    return;
  }
  json.BeginObject().Field("count", report.step_count);
  json.Field("median_ns", report.step_time.median);
  json.Field("gpu_median_ns", report.step_on_gpu.median)
      .Field("gpu_max_ns", report.step_on_gpu.max);
  json.Field("untraced_ns", report.untraced_step).Field("certain", report.steps_are_certain);
  json.Key("kinds").BeginArray();
  for (const PhaseRow& row : report.phases) {
    json.BeginObject().Field("name", NameOf(row.phase)).Field("count", row.count);
    json.Field("median_ns", row.time.median).End();
  }
  json.End().End();
}

void WriteRows(JsonWriter& json, const Report& report, size_t top) {
  json.Key("kinds").BeginArray();
  for (const KindRow& row : FirstRows(report.kinds, top)) {
    json.BeginObject().Field("kind", NameOf(row.kind)).Field("count", row.count);
    json.Field("gpu_ns", row.gpu_time).End();
  }
  json.End().Key("kernels").BeginArray();
  for (const KernelRow& row : FirstRows(report.kernels, top)) {
    json.BeginObject().Field("short_name", Elide(row.short_name, kLongestName));
    json.Field("count", row.time.count).Field("total_ns", row.time.total).End();
  }
  json.End().Key("lines").BeginArray();
  for (const LineRow& row : FirstRows(report.lines, top)) {
    WriteLine(json.BeginObject(), report, row.line);
    json.Field("count", row.count).Field("gpu_ns", row.gpu_time).End();
  }
  json.End().Key("profiles").BeginArray();
  for (const ProfileReport& row : FirstRows(report.profiles, top)) {
    json.BeginObject().Field("short_name", Elide(ShortKernelName(row.name), kLongestName));
    json.Field("verdict", row.verdicts[0].text).Field("advice", row.verdicts[0].advice).End();
  }
  json.End();
}

}  // namespace

TimeSplit TotalSplit(const Report& report) {
  TimeSplit total;
  for (const GpuReport& gpu : report.gpus) {
    for (size_t i = 0; i < kPartCount; ++i) total.parts[i] += gpu.split.parts[i];
  }
  return total;
}

uint64_t TotalDropped(const Report& report) {
  uint64_t dropped = 0;
  for (const ProcessReport& process : report.processes) dropped += process.dropped;
  return dropped;
}

std::vector<std::string> AllNotices(const Report& report) {
  std::vector<std::string> notices = report.notices;
  for (const ProcessReport& process : report.processes) {
    for (const std::string& notice : process.notices) {
      if (!std::ranges::count(notices, notice)) notices.push_back(notice);
    }
  }
  return notices;
}

std::string SummaryJson(const Report& report, size_t top) {
  JsonWriter json(false);
  json.BeginObject().Field("schema", 1).Field("duration_ns", report.end - report.start);
  json.Field("gpu_count", report.gpus.size()).Field("kernel_count", report.kernel_count);
  json.Field("finding_count", report.findings.size()).Key("findings").BeginArray();
  for (Finding finding : FirstRows(report.findings, top)) {
    if (finding.gpus.size() > top) finding.gpus.resize(top);
    WriteFinding(json, report, finding);
  }
  WriteSplit(json.End().Key("split"), TotalSplit(report));
  WriteSteps(json.Key("steps"), report);
  const Efficiency& efficiency = report.efficiency;
  json.Key("efficiency").BeginObject().Field("flops_per_second", efficiency.flops_per_second);
  json.Field("mfu", efficiency.mfu);
  json.Field("matrix_covered", efficiency.all.covered > 0 ? efficiency.matrix_covered : 0);
  json.Field("of_roof", efficiency.all.OfRoof()).End();
  WriteRows(json, report, top);
  json.Key("quality").BeginObject().Field("complete", report.complete);
  json.Field("dropped", TotalDropped(report));
  json.Field("estimated", std::ranges::any_of(report.gpus, &GpuReport::from_outside));
  json.Key("notices").BeginArray();
  const std::vector<std::string> notices = AllNotices(report);
  for (const std::string& notice : FirstRows(notices, top))
    json.Value(Elide(notice, kLongestNotice));
  return json.End().End().End().Take() + '\n';
}

}  // namespace gputap

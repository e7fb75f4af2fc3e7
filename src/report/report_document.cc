#include <algorithm>
#include <cmath>

#include "analysis/wording.h"
#include "base/text.h"
#include "frameworks/kernel_names.h"
#include "report/brief.h"
#include "report/efficiency.h"
#include "report/replay.h"

namespace gputap {
namespace {

constexpr double kWorthARow = 0.005;

std::string Percent(Nanos part, Nanos whole) { return FormatShare(Share(part, whole)); }

std::string Titled(std::string_view title, size_t top, size_t rows) {
  return rows > top ? fmt::format("{} (top {} of {})", title, top, FormatCount(rows))
                    : std::string(title);
}

std::string Opening(const Report& report) {
  if (report.standstill && !report.findings.empty()) return report.findings[0].title;
  if (report.kernel_count) return Headline(report);
  if (const TimeSplit split = TotalSplit(report); split.total())
    return "GPU busy " + Percent(split.busy(), split.total());
  return report.profiles.empty() ? "No GPU work was recorded"
                                 : Counted(report.profiles.size(), "kernel") + " in depth";
}

std::vector<std::string> Paragraphs(const Report& report, size_t top) {
  std::vector<std::string> texts;
  if (!report.gpus.empty()) {
    texts.push_back(fmt::format(
        "{} in {} on {}, with {}{}.", Counted(report.findings.size(), "finding"),
        FormatDuration(report.end - report.start), Counted(report.gpus.size(), "GPU"),
        Counted(report.step_count, "step"), report.steps_are_certain ? "" : " (a guess)"));
  }
  for (const std::string& text : {DescribeTogether(report), DescribeUntraced(report)}) {
    if (!text.empty()) texts.push_back(text);
  }
  if (!report.complete) texts.emplace_back("The capture is incomplete.");
  if (const uint64_t dropped = TotalDropped(report))
    texts.push_back(fmt::format("It lacks {}.", Counted(dropped, "dropped record")));
  if (std::ranges::any_of(report.gpus, &GpuReport::from_outside))
    texts.emplace_back("The times are estimates, from samples that were taken outside the job.");
  const std::vector<std::string> notices = AllNotices(report);
  for (const std::string& notice : FirstRows(notices, top))
    texts.push_back(fmt::format("Note: {}.", notice));
  if (notices.size() > top)
    texts.push_back(fmt::format("Left out: {}.", Counted(notices.size() - top, "more note")));
  return texts;
}

Section FindingSection(const Report& report, const Finding& finding) {
  const bool is_standstill = report.standstill && &finding == report.findings.data();
  const std::string gain = finding.bytes  ? FormatBytes(finding.bytes) + " of memory"
                           : finding.gain ? DescribeGain(finding)
                                          : "unknown";
  return {.title = fmt::format("{}. {} ({})", &finding - report.findings.data() + 1, finding.title,
                               finding.id),
          .facts = {{"Gain", is_standstill ? "" : gain},
                    {"Where", report.places->DescribeSite(finding.site)},
                    {"Why", finding.evidence},
                    {"Try", finding.advice}}};
}

Section SplitSection(const Report& report) {
  Section section{
      report.gpus.size() > 1 ? "Where the time went, over all GPUs" : "Where the time went",
      {"part", ">time", ">share"}};
  const TimeSplit split = TotalSplit(report);
  for (size_t i = 0; i < kPartCount; ++i) {
    const auto part = static_cast<Part>(i);
    if (Share(split[part], split.total()) < kWorthARow) continue;
    section.rows.push_back({fmt::format("{}{}", IsIdle(part) ? "idle, " : "", Describe(part)),
                            FormatDuration(split[part]), Percent(split[part], split.total())});
  }
  return section;
}

Section PhaseSection(const Report& report) {
  Section section{"Kinds of step", {"kind", ">steps", ">median", ">a token"}};
  for (const PhaseRow& row : report.phases) {
    section.rows.push_back(
        {std::string(NameOf(row.phase)), FormatCount(row.count), FormatDuration(row.time.median),
         row.time_per_token ? FormatDuration(std::llround(*row.time_per_token)) : ""});
  }
  return section;
}

Section MemorySection(const Report& report, size_t top) {
  Section section{"Memory at the peak", {"allocated at", ">held", ">share"}};
  const MemoryPeak* peak = MainPeak(report.memory_peaks);
  if (!peak || peak->is_growth) return section;
  for (const MemoryHolder& holder : FirstRows(peak->holders, top)) {
    section.rows.push_back({DescribePlace(*report.places, holder), FormatBytes(holder.bytes),
                            Percent(holder.bytes, peak->bytes)});
  }
  return section;
}

std::vector<Section> GpuTimeSections(const Report& report, size_t top) {
  const auto table = [&](std::string_view title, const char* heading, size_t rows) {
    return Section{Titled(title, top, rows), {heading, ">count", ">GPU time", ">share"}};
  };
  const auto add = [&](Section& section, std::string name, uint64_t count, Nanos time) {
    section.rows.push_back({std::move(name), FormatCount(count), FormatDuration(time),
                            Percent(time, report.gpu_time)});
  };
  Section kinds = table("Kinds of work", "kind", report.kinds.size());
  for (const KindRow& row : FirstRows(report.kinds, top))
    add(kinds, std::string(NameOf(row.kind)), row.count, row.gpu_time);

  Section kernels = table("Kernels", "name", report.kernels.size());
  std::vector<std::string_view> names;
  for (const KernelRow& row : FirstRows(report.kernels, top))
    names.push_back(report.Name(row.name));
  for (size_t i = 0; const std::string& label : DistinctKernelNames(names)) {
    const Spread& time = report.kernels[i++].time;
    add(kernels, label, time.count, time.total);
  }

  Section lines = table("Lines", "line", report.lines.size());
  for (const LineRow& row : FirstRows(report.lines, top))
    add(lines, report.places->DescribeLine(row.line), row.count, row.gpu_time);

  std::vector<ModuleRow> by_own_time = report.modules;
  std::erase_if(by_own_time, [](const ModuleRow& row) { return !row.self_gpu_time; });
  std::ranges::stable_sort(by_own_time, std::greater(), &ModuleRow::self_gpu_time);
  Section modules = table("Modules, by their own GPU time", "module", by_own_time.size());
  for (const ModuleRow& row : FirstRows(by_own_time, top))
    add(modules, report.places->DescribeModule(row.module), row.calls, row.self_gpu_time);
  return {kinds, kernels, lines, modules};
}

}  // namespace

Document ReportDocument(const Report& report, size_t top) {
  Document document{Opening(report), Paragraphs(report, top)};
  std::vector<Section>& sections = document.sections;
  for (const Finding& finding : FirstRows(report.findings, top))
    sections.push_back(FindingSection(report, finding));
  for (const ProfileReport& profile : FirstRows(report.profiles, top)) {
    sections.push_back({.title = "Kernel " + ShortKernelName(profile.name),
                        .facts = {{"Where", report.places->DescribeSite(profile.site)},
                                  {"Verdict", profile.verdicts[0].text},
                                  {"Try", profile.verdicts[0].advice}}});
  }
  sections.push_back(SplitSection(report));
  sections.push_back(PhaseSection(report));
  for (Section& section : GpuTimeSections(report, top)) sections.push_back(std::move(section));
  sections.push_back(MemorySection(report, top));
  for (Section& section : sections)
    std::erase_if(section.facts, [](const auto& fact) { return fact.second.empty(); });
  std::erase_if(sections, [](const Section& s) { return !s.headings.empty() && s.rows.empty(); });
  return document;
}

}  // namespace gputap

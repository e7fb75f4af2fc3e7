#include <map>

#include "analysis/wording.h"
#include "base/text.h"
#include "report/brief.h"
#include "report/memory.h"

namespace gputap {
namespace {

std::string Describe(MemoryRole role) {
  std::string name(NameOf(role));
  std::ranges::replace(name, '_', ' ');
  return name;
}

std::string SignedBytes(int64_t bytes) {
  return (bytes < 0 ? "-" : "") + FormatBytes(std::abs(bytes));
}

// " on GPU 1 of rank 3"; empty when the report has no other.
std::string DescribeOwner(const Report& report, const MemoryPeak& peak) {
  if (std::ranges::count_if(report.memory_peaks, &MemoryPeak::stands_for_gpu) <= 1) return "";
  const Process& process = report.processes[peak.process].process;
  return fmt::format(" on {} of {}", peak.device ? fmt::format("GPU {}", *peak.device) : "a GPU",
                     RankOrPid(process));
}

std::string DescribeLevels(const Report& report, const MemoryPeak& peak) {
  std::string text =
      fmt::format("At the peak{}: {} {}", DescribeOwner(report, peak), FormatBytes(peak.bytes),
                  peak.is_growth ? "more allocated than when the capture began" : "allocated");
  if (peak.reserved_then)
    text += fmt::format(", {} reserved by PyTorch", FormatBytes(*peak.reserved_then));
  if (peak.gpu_used) text += fmt::format(", {} used on the whole GPU", FormatBytes(*peak.gpu_used));
  if (peak.gpu_size) text += fmt::format("; the GPU has {}", FormatBytes(*peak.gpu_size));
  return text + ".";
}

// Empty when no role could be told.
std::string DescribeRoles(const MemoryPeak& peak) {
  std::map<MemoryRole, int64_t> sums;
  for (const MemoryHolder& holder : peak.holders) sums[holder.role] += holder.bytes;
  if (sums.begin()->first >= MemoryRole::kOther) return "";
  std::string text;
  for (const auto& [role, bytes] : sums) {
    text += fmt::format("{} {} {}", text.empty() ? "By role:" : ",", Describe(role),
                        SignedBytes(bytes));
  }
  return text + ".";
}

void WriteHolders(Page& page, const Report& report, const MemoryPeak& peak, size_t top) {
  if (std::ranges::none_of(peak.holders, [](auto& one) { return one.site || one.operation; }))
    return page.Paragraph("  ", "The file does not tell which lines hold it.");
  const auto share = [&](int64_t bytes) { return FormatShare(Share(bytes, peak.bytes)); };
  TextTable table({"allocated at", "operator", "role", ">blocks", ">held", ">share"});
  int64_t rest = peak.bytes;
  for (const MemoryHolder& holder : FirstRows(peak.holders, top)) {
    table.Add({DescribePlace(*report.places, holder), report.Name(holder.operation),
               Describe(holder.role), holder.blocks ? FormatCount(holder.blocks) : "",
               SignedBytes(holder.bytes), share(holder.bytes)});
    rest -= holder.bytes;
  }
  if (peak.holders.size() > top) {
    table.Add({fmt::format("({})", Counted(peak.holders.size() - top, "more row")), "", "", "",
               SignedBytes(rest), share(rest)});
  }
  page.Table(table);
}

void WriteModules(Page& page, const Report& report, const MemoryPeak& peak, size_t top) {
  if (peak.modules.empty()) return;
  TextTable table({"allocated in", ">blocks", ">held", ">share"});
  for (const MemoryHolder& row : FirstRows(peak.modules, top)) {
    const Module& module = report.places->module(row.module);
    const std::string parent =
        module.parent ? report.Name(report.places->module(module.parent).name) + " > " : "";
    table.Add({parent + report.Name(module.name), FormatCount(row.blocks), FormatBytes(row.bytes),
               FormatShare(Share(row.bytes, peak.bytes))});
  }
  page.Table(table);
}

void WriteFailure(Page& page, const Report& report, const OutOfMemory& failure, size_t top) {
  constexpr size_t kMostFrames = 12;
  page.Heading(fmt::format(
      "Out of memory{}: {} asked for, with {} {}", DescribeOwner(report, failure.held),
      FormatBytes(failure.request.bytes), SignedBytes(failure.held.bytes),
      failure.held.is_growth ? "more allocated than when the capture began" : "allocated"));
  for (const LineId line : FirstRows(failure.stack, kMostFrames))
    page.Paragraph("    ", report.places->DescribeLine(line));
  WriteHolders(page, report, failure.held, top);
}

}  // namespace

void WriteMemory(Page& page, const Report& report, size_t top) {
  for (const OutOfMemory& failure : FirstRows(report.out_of_memory, 2))
    WriteFailure(page, report, failure, top);
  if (report.memory_peaks.empty()) return;
  std::string text;
  for (const MemoryPeak& peak : FirstRows(report.memory_peaks, top)) {
    text += fmt::format("{} {}{} ({})", text.empty() ? "Peak memory:" : ",",
                        peak.is_growth ? "+" : "", FormatBytes(peak.bytes), NameOf(peak.allocator));
  }
  page.Heading(text);
  const MemoryPeak* peak = MainPeak(report.memory_peaks);
  if (!peak) return;
  page.Paragraph("  ", DescribeLevels(report, *peak));
  if (const std::string roles = DescribeRoles(*peak); !roles.empty()) page.Paragraph("  ", roles);
  WriteHolders(page, report, *peak, top);
  WriteModules(page, report, *peak, top);
}

}  // namespace gputap

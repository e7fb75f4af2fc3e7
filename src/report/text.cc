#include "base/text.h"

#include <algorithm>
#include <set>

#include "analysis/wording.h"
#include "frameworks/kernel_names.h"
#include "report/collectives.h"
#include "report/compiled.h"
#include "report/counters_text.h"
#include "report/efficiency.h"
#include "report/graphs.h"
#include "report/kernel.h"
#include "report/memory.h"
#include "report/modules.h"
#include "report/page.h"
#include "report/phases.h"
#include "report/render.h"
#include "report/replay.h"

namespace gputap {
namespace {

// Smaller parts are left to --json, unless --top asks for more than the usual.
constexpr double kWorthARow = 0.005;
constexpr size_t kUsualTop = 5;

std::string Percent(double part, double whole) { return FormatShare(Share(part, whole)); }

class TextReport {
 public:
  TextReport(const Report& report, size_t top, size_t width)
      : report_(report), places_(*report.places), top_(top), page_(width) {
    for (const GpuReport& gpu : report.gpus) span_ += gpu.split.total();
  }

  std::string WriteFirstScreen() {
    Title();
    Findings();
    Gpus();
    Steps();
    Kinds();
    Lines();
    Quality();
    return page_.Take();
  }

  std::string Write() {
    Title();
    for (const IncidentReport& incident : Top(report_.incidents, 2)) Incident(incident);
    for (const ProfileReport& profile : report_.profiles)
      WriteProfile(page_, report_, profile, top_);
    Findings();
    Gpus();
    Steps();
    WriteCriticalPath(page_, report_, top_);
    Kinds();
    WriteModules(page_, report_, top_);
    Lines();
    WriteGraphs(page_, report_, top_);
    WriteCompiledKernels(page_, report_, top_);
    WriteOperators(page_, report_, top_);
    Kernels();
    WriteCounters(page_, report_, top_);
    Gaps();
    Ranges("Ranges", report_.ranges, &RangeRow::gpu_time);
    Ranges("Operators, by their own GPU time", report_.operators, &RangeRow::self_gpu_time);
    Libraries();
    Copies();
    WriteCollectives(page_, report_, top_);
    Calls();
    WriteMemory(page_, report_, top_);
    Quality();
    return page_.Take();
  }

 private:
  const std::string& Name(StringId id) const { return report_.Name(id); }

  template <class Row>
  std::span<const Row> Top(const std::vector<Row>& rows, size_t times = 1) const {
    return std::span(rows).first(std::min(top_ * times, rows.size()));
  }

  bool TooSmall(Nanos part, Nanos whole) const {
    return top_ <= kUsualTop && Share(part, whole) < kWorthARow;
  }

  bool KnowsRates() const {
    return report_.efficiency.all.covered > 0 || report_.sampling.interval;
  }

  void Heading(std::string_view text, size_t rows) {
    page_.Heading(rows > top_ ? fmt::format("{} (top {} of {})", text, top_, FormatCount(rows))
                              : std::string(text));
  }

  std::string At(SiteId site) const {
    const std::string place = places_.DescribeSite(site);
    return place.empty() ? "" : " at " + place;
  }

  void Title() {
    std::string title = fmt::format("{} processes", report_.processes.size());
    if (report_.processes.size() == 1) {
      const Process& process = report_.processes[0].process;
      title = fmt::format("pid {}", process.pid);
      if (process.rank >= 0) title += fmt::format(", rank {}", process.rank);
      if (process.command) title = fmt::format("{} ({})", Name(process.command), title);
    }
    if (!report_.gpus.empty() && report_.gpus[0].device.name) {
      // Processes may share one.
      std::set<StringId> named;
      size_t count = 0;
      for (const GpuReport& gpu : report_.gpus)
        count += !gpu.device.uuid || named.insert(gpu.device.uuid).second;
      title += fmt::format(" on {}{}", count > 1 ? fmt::format("{} GPUs, first ", count) : "",
                           Name(report_.gpus[0].device.name));
    }
    title += ": " + FormatDuration(report_.end - report_.start);
    constexpr Nanos kYear2001 = 1'000'000'000 * kSecond;  // earlier times have no anchor
    if (report_.start > kYear2001) title += " from " + FormatWallTime(report_.start);
    if (const std::string headline = Headline(report_); headline.empty()) {
      page_.Heading(title);
    } else {
      page_.Heading(headline);
      page_.Paragraph("", title);
    }
    if (!report_.complete) page_.Paragraph("", "The capture is incomplete.");
    if (report_.gpus.empty() && report_.profiles.empty() && !report_.standstill)
      page_.Paragraph("", "No GPU work was recorded.");
  }

  void Incident(const IncidentReport& row) {
    const gputap::Incident& incident = row.incident;
    std::string title = fmt::format("Incident: {}", Name(incident.kind));
    if (incident.end > incident.start) {
      title += " of " + FormatDuration(incident.end - incident.start);
    }
    if (incident.process != kNone && report_.processes.size() > 1) {
      title += fmt::format(" in pid {}", report_.processes[incident.process].process.pid);
    }
    title += fmt::format(", {} into the capture",
                         FormatDuration(std::max<Nanos>(0, incident.start - report_.start)));
    page_.Heading(title);
    if (incident.detail) page_.Paragraph("  ", Name(incident.detail));
    if (row.host_time) {
      const std::string state = DescribeState(row.host.state, Name(row.host.system_call));
      page_.Paragraph("  Host: ", fmt::format("{}{} for {}", state.empty() ? "seen" : state,
                                              At(row.host.site), FormatDuration(row.host_time)));
    }
    if (const auto& work = row.longest_work) {
      page_.Paragraph("  Longest GPU work: ",
                      fmt::format("{} for {}{}", ShortKernelName(work->name),
                                  FormatDuration(work->duration), At(work->site)));
    }
    for (const IncidentReport::Work& work : row.unfinished) {
      page_.Paragraph(
          "  Never finished: ",
          fmt::format("{} on stream {}{}", ShortKernelName(work.name), work.stream, At(work.site)));
    }
    for (const IncidentReport::ThreadStack& stack : row.threads) {
      page_.Paragraph("  ",
                      fmt::format("Thread {} {} {}", stack.thread.tid, Name(stack.thread.name),
                                  DescribeState(stack.state, Name(stack.system_call))));
      for (const LineId line : Top(stack.frames, 4)) {
        page_.Paragraph("    ", places_.DescribeLine(line));
      }
    }
  }

  void Findings() {
    if (!span_ && report_.findings.empty()) return;
    if (std::ranges::all_of(report_.findings, &Finding::IsMinor) && !report_.standstill) {
      page_.Heading(report_.findings.empty() ? "Findings: none. No rule found time to save."
                                             : "Nothing large was found to fix.");
      if (const std::string headroom = DescribeHeadroom(report_); !headroom.empty())
        page_.Paragraph("  ", headroom);
      if (report_.findings.empty()) return;
    }
    Heading(report_.standstill && report_.findings.size() == 1
                ? "Findings"
                : "Findings, with an upper bound on what each could save",
            report_.findings.size());
    for (const Finding& finding : Top(report_.findings)) {
      const bool is_standstill = report_.standstill && &finding == report_.findings.data();
      const std::string gain = is_standstill   ? ""
                               : finding.bytes ? ": " + FormatBytes(finding.bytes) + " of memory"
                               : finding.gain  ? ": " + DescribeGain(finding)
                                               : ": gain unknown";
      page_.Paragraph(fmt::format("  {}. ", &finding - report_.findings.data() + 1),
                      fmt::format("{} [{}]{}", finding.title, finding.id, gain));
      const std::string place = places_.DescribeSite(finding.site);
      if (!place.empty()) page_.Paragraph("     Where: ", place);
      if (!finding.evidence.empty()) page_.Paragraph("     Why:   ", finding.evidence);
      if (!finding.advice.empty()) page_.Paragraph("     Try:   ", finding.advice);
    }
    if (const std::string together = DescribeTogether(report_); !together.empty())
      page_.Paragraph("  ", together);
  }

  void Gpus() {
    if (!report_.kernel_count && (!span_ || report_.standstill)) return;
    if (report_.gpus.size() == 1) OneGpu(report_.gpus[0]);
    if (report_.gpus.size() > 1) ManyGpus();
    if (std::ranges::any_of(report_.gpus, &GpuReport::from_outside))
      page_.Paragraph("  ", "These are estimates, from samples that were taken outside the job.");
  }

  void Kinds() {
    std::string text;
    for (const KindRow& row : report_.kinds) {
      if (TooSmall(row.gpu_time, report_.gpu_time)) break;
      text += fmt::format("{} {} {}", text.empty() ? "Kinds of work, by GPU time:" : ",",
                          NameOf(row.kind), Percent(row.gpu_time, report_.gpu_time));
    }
    if (!text.empty()) page_.Heading(text);
  }

  void OneGpu(const GpuReport& gpu) {
    const Nanos total = gpu.split.total(), step = gpu.median_step.total();
    page_.Heading(fmt::format(
        "{}: busy {}, idle {} of {}{}", Describe(report_, gpu), Percent(gpu.split.busy(), total),
        Percent(gpu.split.idle(), total), FormatDuration(total),
        gpu.from_outside == total ? "" : "; " + Counted(gpu.kernel_count, "kernel")));
    TextTable table({"where the time went", ">time", ">share", step ? ">median step" : "", ""});
    for (size_t i = 0; i < kPartCount; ++i) {
      const auto part = static_cast<Part>(i);
      if (!gpu.split[part] || TooSmall(gpu.split[part], total)) continue;
      std::string bar;
      for (int n = Share(gpu.split[part], total) * 20 + 0.5; n > 0; --n) bar += "█";
      table.Add({fmt::format("{}{}", IsIdle(part) ? "idle, " : "", Describe(part)),
                 FormatDuration(gpu.split[part]), Percent(gpu.split[part], total),
                 step ? FormatDuration(gpu.median_step[part]) : "", bar});
    }
    page_.Table(table);
    const auto overlap = [&](std::string_view what, Nanos hidden, Nanos all) {
      if (!all || TooSmall(all, total)) return;
      page_.Paragraph("  ", fmt::format("Compute hides {} of the {} of {}.", Percent(hidden, all),
                                        FormatDuration(all), what));
    };
    overlap("communication", gpu.overlap(), gpu.communication);
    overlap("copies", gpu.copy_overlap, gpu.copying);
  }

  void ManyGpus() {
    std::vector<const GpuReport*> gpus;
    Nanos clock_error = -1, clock_offset = 0;
    for (const GpuReport& gpu : report_.gpus) {
      gpus.push_back(&gpu);
      if (!gpu.alignment) continue;
      clock_error = std::max(clock_error, gpu.alignment->clock_error);
      clock_offset = std::max(clock_offset, std::abs(gpu.alignment->clock_offset));
    }
    const size_t most = std::max<size_t>(8, top_);
    const bool cut = gpus.size() > most, aligned = clock_error >= 0;
    if (cut) {
      std::ranges::stable_sort(gpus, {}, [](const GpuReport* gpu) {
        return std::pair(gpu->alignment ? -gpu->alignment->kept_waiting : 0, -gpu->split.idle());
      });
      gpus.resize(most);
    }
    page_.Heading(
        cut ? fmt::format("GPUs (the {} latest or idlest of {})", most, report_.gpus.size())
            : "GPUs");
    TextTable table({"", ">kernels", ">span", ">compute", ">exposed comm", ">copies", ">idle",
                     ">median step", aligned ? ">came last" : "", "idle mostly"});
    for (const GpuReport* gpu : gpus) {
      const TimeSplit& split = gpu->split;
      const Nanos total = split.total(), step = report_.processes[gpu->process].median_on_gpu;
      const auto idle = std::max_element(split.parts.begin() + static_cast<size_t>(Part::kInput),
                                         split.parts.end());
      const auto& alignment = gpu->alignment;
      table.Add(
          {Describe(report_, *gpu),
           gpu->from_outside == total ? "" : FormatCount(gpu->kernel_count), FormatDuration(total),
           Percent(split[Part::kCompute], total), Percent(split[Part::kCommunication], total),
           Percent(split[Part::kCopy], total), Percent(split.idle(), total),
           step ? FormatDuration(step) : "",
           alignment ? Percent(alignment->arrived_last, alignment->matched) : "",
           std::string(*idle ? Describe(static_cast<Part>(idle - split.parts.begin())) : "")});
    }
    page_.Table(table);
    if (!aligned) return;
    page_.Paragraph("  ", fmt::format("By their collectives, the clocks differ by up to {} (± {}).",
                                      FormatDuration(clock_offset), FormatDuration(clock_error)));
  }

  void Steps() {
    if (!report_.step_count) return;
    const Spread &on_host = report_.step_time, &on_gpu = report_.step_on_gpu;
    const bool runs_ahead = std::abs(on_gpu.median - on_host.median) * 10 > on_host.median ||
                            std::abs(on_gpu.mean() - on_host.mean()) * 10 > on_host.mean();
    const auto describe = [&](const Spread& time) {
      if (time.count == 1) return FormatDuration(time.median);
      return fmt::format("median {}, from {} to {}", FormatDuration(time.median),
                         FormatDuration(time.min), FormatDuration(time.max));
    };
    page_.Heading(fmt::format("Steps: {}, {}{}; found from {}", FormatCount(report_.step_count),
                              describe(runs_ahead ? on_gpu : on_host),
                              runs_ahead ? " on the GPU" : "", report_.step_source));
    if (runs_ahead)
      page_.Paragraph("  ",
                      fmt::format("The host runs ahead. Its own steps: {}.", describe(on_host)));
    if (const std::string untraced = DescribeUntraced(report_); !untraced.empty())
      page_.Paragraph("  ", untraced);
    if (!report_.steps_are_certain)
      page_.Paragraph(
          "  ",
          "This is a guess, since another unit repeats too. --step-marker names the right one.");
    WritePhases(page_, report_);
    const GpuReport* worst = nullptr;
    for (const GpuReport& gpu : report_.gpus) {
      if (gpu.slow_steps.total() > (worst ? worst->slow_steps.total() : 0)) worst = &gpu;
    }
    if (!worst) return;
    const ProcessReport& process = report_.processes[worst->process];
    const auto apart = WhatSetsSlowStepsApart(*worst, process);
    if (!apart) return;
    page_.Paragraph("  ", fmt::format("What sets {} apart: {}, {} more than in a normal step.",
                                      Counted(process.slow_steps, "slow step"),
                                      Describe(apart->first), FormatDuration(apart->second)));
  }

  void Kernels() {
    if (report_.kernels.empty()) return;
    Heading("Kernels", report_.kernels.size());
    TextTable table({"name", ">count", ">total", ">share", ">mean", ">median", ">p99",
                     KnowsRates() ? ">of roof" : "", KnowsRates() ? "roof" : ""});
    std::vector<std::string_view> names;
    for (const KernelRow& row : Top(report_.kernels)) names.push_back(Name(row.name));
    const std::vector<std::string> labels = DistinctKernelNames(names);
    for (size_t i = 0; const KernelRow& row : Top(report_.kernels)) {
      const auto roof = RoofCells(report_, row.roofline, row.activity, row.time.total);
      table.Add({labels[i++], FormatCount(row.time.count), FormatDuration(row.time.total),
                 Percent(row.time.total, report_.gpu_time), FormatDuration(row.time.mean()),
                 FormatDuration(row.time.median), FormatDuration(row.time.p99), roof[1], roof[2]});
    }
    page_.Table(table);
  }

  void Lines() {
    if (report_.lines.empty()) return;
    Heading("Lines, by GPU time", report_.lines.size());
    std::vector<std::string> headings{"line", ">count", ">GPU time", ">share"};
    if (KnowsRates()) headings.insert(headings.end(), kRoofHeadings.begin(), kRoofHeadings.end());
    TextTable table(headings);
    const auto add = [&](std::string_view lead, const LineRow& row) {
      std::vector<std::string> cells{fmt::format("{}{}", lead, places_.DescribeLine(row.line)),
                                     FormatCount(row.count), FormatDuration(row.gpu_time),
                                     Percent(row.gpu_time, report_.gpu_time)};
      std::ranges::move(RoofCells(report_, row.roofline, row.activity, row.gpu_time),
                        back_inserter(cells));
      table.Add(std::move(cells));
    };
    for (const LineRow& row : Top(report_.lines)) {
      add("", row);
      for (const LineRow& inner : Top(row.library_lines)) {
        if (!TooSmall(inner.gpu_time / 10, report_.gpu_time)) add("  > ", inner);
      }
    }
    page_.Table(table);
  }

  void Gaps() {
    if (report_.gaps.empty() || (report_.standstill && !report_.kernel_count) ||
        TooSmall(report_.gaps[0].total, span_))
      return;
    page_.Heading("Idle time, by cause and place");
    TextTable table({"cause", "place", ">gaps", ">total", ">longest"});
    for (const Blame& row : Top(report_.gaps)) {
      if (TooSmall(row.total, span_)) break;
      table.Add({Describe(report_, row.cause), places_.DescribeSite(row.cause.site),
                 row.longest ? FormatCount(row.count) : "", FormatDuration(row.total),
                 row.longest ? FormatDuration(row.longest) : ""});
    }
    page_.Table(table);
  }

  void Ranges(std::string_view title, const std::vector<RangeRow>& rows, Nanos RangeRow::* time) {
    if (rows.empty()) return;
    Heading(title, rows.size());
    TextTable table({"name", ">count", ">host time", ">GPU time"});
    for (const RangeRow& row : Top(rows)) {
      table.Add(
          {row.domain ? fmt::format("{}: {}", Name(row.domain), Name(row.name)) : Name(row.name),
           FormatCount(row.count), FormatDuration(row.host_time), FormatDuration(row.*time)});
    }
    page_.Table(table);
  }

  void Libraries() {
    std::string text;
    for (const RangeRow& row : Top(report_.libraries)) {
      text += fmt::format("{} {} {}", text.empty() ? "Libraries, by GPU time:" : ",",
                          Name(row.name), Percent(row.gpu_time, report_.gpu_time));
    }
    if (!text.empty()) page_.Heading(text);
  }

  void Copies() {
    if (report_.copies.empty() || TooSmall(report_.copies[0].total, span_)) return;
    Heading("Copies", report_.copies.size());
    TextTable table({"kind", ">count", ">bytes", ">total", ">bandwidth"});
    for (const CopyUse& row : Top(report_.copies)) {
      if (TooSmall(row.total, span_)) break;
      // The time of a small copy is its latency.
      constexpr double kLargeCopy = 64'000;
      const bool is_large = Share(row.bytes, row.count) >= kLargeCopy;
      table.Add({Describe(row), FormatCount(row.count), FormatBytes(row.bytes),
                 FormatDuration(row.total), is_large ? FormatBandwidth(row.bytes, row.total) : ""});
    }
    page_.Table(table);
  }

  void Calls() {
    if (report_.calls.empty()) return;
    Heading("CUDA calls", report_.calls.size());
    TextTable table({"name", ">count", ">total", ">mean", ">longest"});
    for (const CallRow& row : Top(report_.calls)) {
      table.Add({Name(row.name), FormatCount(row.count), FormatDuration(row.total),
                 FormatDuration(Share(row.total, row.count)), FormatDuration(row.longest)});
    }
    page_.Table(table);
    const Spread& latency = report_.launch_latency;
    if (!latency.count) return;
    page_.Paragraph("  ", fmt::format("Launch latency, queueing included: median {}, p99 {}.",
                                      FormatDuration(latency.median), FormatDuration(latency.p99)));
  }

  void Quality() {
    uint64_t dropped = 0;
    Nanos traced = 0, cost = 0, pause = 0;
    bool exited = false;
    std::map<std::string, std::vector<uint32_t>> notices;
    for (const ProcessReport& process : report_.processes) {
      dropped += process.dropped;
      traced += process.traced;
      cost += process.cost;
      pause = std::max(pause, process.longest_pause);
      exited |= process.release == Release::kJobExited;
      for (const std::string& notice : process.notices)
        notices[notice].push_back(process.process.pid);
    }
    std::string text = fmt::format("Quality: {}", report_.complete ? "complete" : "incomplete");
    if (traced || dropped) text += fmt::format(", {} dropped", Counted(dropped, "record"));
    if (report_.unfinished) text += fmt::format(", {} unfinished", FormatCount(report_.unfinished));
    const Graphs& graphs = report_.graphs;
    if (report_.gpu_time) {
      text += fmt::format(
          ", {} of GPU time tied to a line",
          Percent(report_.gpu_time_with_line - graphs.time_with_line, report_.gpu_time));
    }
    if (const Nanos time = graphs.time_with_inferred_line)
      text += fmt::format(", {} to an inferred one", Percent(time, report_.gpu_time));
    if (const Nanos time = graphs.TimeOnReplayCall())
      text += fmt::format(", {} only to a graph's replay", Percent(time, report_.gpu_time));
    if (cost) text += fmt::format(", tracing cost an estimated {}", Percent(cost, traced));
    if (pause) text += fmt::format(", longest pause {}", FormatDuration(pause));
    if (exited) {
      text += ", the job exited";
    } else if (const auto release = ReleaseOf(report_)) {
      text += fmt::format(", {} release", *release);
    } else if (std::ranges::count(report_.processes, Release::kNotEntered,
                                  &ProcessReport::release)) {
      text += ", recorded from outside";
    }
    page_.Heading(text);
    for (const std::string& notice : report_.notices) page_.Paragraph("  Note: ", notice);
    for (const auto& [notice, pids] : notices) {
      std::string whose;
      if (pids.size() < report_.processes.size()) {
        whose = pids.size() == 1 ? fmt::format(" (pid {})", pids[0])
                                 : fmt::format(" ({} processes)", pids.size());
      }
      page_.Paragraph("  Note: ", notice + whose);
    }
  }

  const Report& report_;
  const Places& places_;
  size_t top_;
  Page page_;
  Nanos span_ = 0;  // of all GPUs
};

}  // namespace

std::string ReportText(const Report& report, size_t top, size_t width) {
  return TextReport(report, top, width).Write();
}

std::string FirstScreenText(const Report& report, size_t width) {
  constexpr size_t kRows = 3;
  return TextReport(report, kRows, width).WriteFirstScreen();
}

}  // namespace gputap

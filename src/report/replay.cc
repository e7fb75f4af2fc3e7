#include "report/replay.h"

#include <fmt/ranges.h>

#include "analysis/replay/whatif.h"
#include "analysis/wording.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "report/brief.h"
#include "report/render.h"

namespace gputap {
namespace {

constexpr double kWorthARow = 0.005;
constexpr size_t kMostPlaces = 100;

std::vector<std::string> NotesOf(const Replay& replay) {
  std::vector<std::string> notes = replay.doubts();
  if (replay.lacks_stream_waits()) {
    notes.emplace_back("waits between streams are missing from the capture");
    if (const size_t guessed = replay.guessed_waits())
      notes.back() += fmt::format("; {} guessed from the times",
                                  FormatCount(guessed) + (guessed == 1 ? " was" : " were"));
  }
  return notes;
}

void WritePath(Page& page, const Report& report, std::string_view title, const CriticalPath& path,
               size_t top) {
  const auto share = [&](Nanos time) { return FormatShare(Share(time, path.total)); };
  std::string pieces;
  for (const CriticalPath::Piece& piece : path.pieces) {
    if (Share(piece.time, path.total) < kWorthARow) break;
    pieces += fmt::format("{} {} {}", pieces.empty() ? "" : ",", DescribePathPart(piece.name),
                          share(piece.time));
  }
  page.Heading(fmt::format("{}:{}", title, pieces.empty() ? " nothing is left" : pieces));
  if (!top) return;
  if (report.processes.size() > 1 && !path.processes.empty()) {
    std::string text;
    for (const auto& [process, time] : FirstRows(path.processes, top)) {
      text += fmt::format("{} {} on {}", text.empty() ? "It runs" : ",", share(time),
                          RankOrPid(report.processes[process].process));
    }
    page.Paragraph("  ", text + ".");
  }
  if (path.places.empty() || Share(path.places[0].piece.time, path.total) < kWorthARow) return;
  TextTable table({"place", "what", report.replay->has_steps() ? ">a step" : ">time", ">share"});
  for (const auto& [site, piece] : FirstRows(path.places, top)) {
    if (Share(piece.time, path.total) < kWorthARow) break;
    table.Add({report.places->DescribeSite(site), std::string(DescribePathPart(piece.name)),
               FormatDuration(path.PerStep(piece.time)), share(piece.time)});
  }
  page.Table(table);
}

// Writes members of an open object.
void WritePath(JsonWriter& json, const Report& report, const CriticalPath& path) {
  const auto time = [&](Nanos sum) {
    json.Field("step_ns", path.PerStep(sum)).Field("share", Share(sum, path.total)).End();
  };
  json.Key("parts").BeginArray();
  for (const CriticalPath::Piece& piece : path.pieces) {
    json.BeginObject().Field("part", piece.name).Field("on_host", piece.on_host);
    time(piece.time);
  }
  json.End().Key("lines").BeginArray();
  for (const auto& [site, piece] : FirstRows(path.places, kMostPlaces)) {
    WriteSite(json.BeginObject(), report, site);
    json.Field("part", piece.name).Field("on_host", piece.on_host);
    time(piece.time);
  }
  json.End().Key("processes").BeginArray();
  for (const auto& [index, sum] : path.processes) {
    const Process& process = report.processes[index].process;
    json.BeginObject().Field("pid", process.pid);
    json.Field("rank", process.rank >= 0 ? std::optional(process.rank) : std::nullopt);
    time(sum);
  }
  json.End();
}

void WriteReplay(JsonWriter& json, const Replay& replay) {
  const auto known = [&](Nanos time) {
    return replay.step_count() ? std::optional(time) : std::nullopt;
  };
  json.Key("replay").BeginObject().Field("steps", replay.has_steps() ? replay.step_count() : 0);
  json.Field("measured_ns", known(replay.measured().median));
  json.Field("replayed_ns", known(replay.unchanged().median));
  json.Field("measured_mean_ns", known(replay.measured().mean));
  json.Field("replayed_mean_ns", known(replay.unchanged().mean));
  json.Field("withheld",
             replay.withheld().empty() ? std::nullopt : std::optional(replay.withheld()));
  json.Key("notes").BeginArray();
  if (replay.withheld().empty()) {
    for (const std::string& note : NotesOf(replay)) json.Value(note);
  }
  json.End().End();
}

// "12.0 ms -> 9.00 ms, 25.0% less"
std::string DescribeChange(Nanos before, Nanos after) {
  const double gain = Share(before - after, before);
  return fmt::format("{} -> {}, {}", FormatDuration(before), FormatDuration(after),
                     std::abs(gain) < 0.0005
                         ? "no change"
                         : FormatShare(std::abs(gain)) + (gain > 0 ? " less" : " more"));
}

bool Differ(Nanos a, Nanos b, Nanos of) { return Share(std::abs(a - b), of) >= 0.01; }

}  // namespace

std::string_view DescribePathPart(std::string_view part) {
  static constexpr std::pair<std::string_view, std::string_view> kWords[] = {
      {"copy", "copies"},
      {"delay", "delays before kernels"},
      {"launch", "launching"},
      {"graph-launch", "launching graphs"},
      {"host", "host code"},
      {"input", "loading input"},
      {"stall", "host stalls"},
      {"sync", "waking from waits"},
      {"allocation", "allocating or freeing"},
      {"requests", "waiting for requests"},
      {"module-load", "loading code"},
      {"other", "other kernels"}};
  for (const auto& [name, words] : kWords) {
    if (name == part) return words;
  }
  return part;
}

std::string DescribeTogether(const Report& report) {
  if (!report.expected_together) return "";
  constexpr double kNoticeable = 0.03;
  double apart = 0;
  for (const std::string& id : report.cured_together)
    apart += std::ranges::find(report.findings, id, &Finding::id)->expected_share.value_or(0);
  return fmt::format("Together, the fixes for {} are expected to save {}.{}",
                     fmt::join(report.cured_together, " and "),
                     FormatShare(*report.expected_together),
                     *report.expected_together > apart + kNoticeable
                         ? " Alone they save less, since another cause then becomes the limit."
                         : "");
}

void WriteTogether(JsonWriter& json, const Report& report) {
  json.Key("findings_together");
  if (!report.expected_together) {
    json.Null();
    return;
  }
  json.BeginObject().Field("expected_share", report.expected_together).Key("ids").BeginArray();
  for (const std::string& id : report.cured_together) json.Value(id);
  json.End().End();
}

std::string DescribeUntraced(const Report& report) {
  // Less than this is within the error of the prediction.
  constexpr double kWorthSaying = 0.03;
  if (!report.untraced_step) return "";
  const Nanos traced = report.step_time.median;
  if (Share(traced - *report.untraced_step, traced) < kWorthSaying) return "";
  return fmt::format("Without gputap's own cost, a step takes about {}.",
                     FormatDuration(*report.untraced_step));
}

void WriteCriticalPath(Page& page, const Report& report, size_t top) {
  const Replay& replay = *report.replay;
  if (!report.kernel_count || report.standstill) return;
  if (!replay.withheld().empty())
    return page.Heading(fmt::format("Critical path: unknown; {}.", replay.withheld()));
  WritePath(page, report,
            replay.has_steps() ? "Critical path of " + Counted(replay.critical_path().steps, "step")
                               : "Critical path",
            replay.critical_path(), top);
  for (const std::string& note : NotesOf(replay)) page.Paragraph("  Note: ", note);
}

void WriteCriticalPath(JsonWriter& json, const Report& report) {
  json.Key("critical_path").BeginObject();
  WritePath(json, report, report.replay->critical_path());
  WriteReplay(json, *report.replay);
  json.End();
}

std::string DescribeGain(const Finding& finding) {
  std::string text =
      fmt::format("up to {} ({})", FormatShare(finding.share), FormatDuration(finding.gain));
  if (finding.expected_share) text += ", expected " + FormatShare(*finding.expected_share);
  return text;
}

std::string WhatIfText(const Report& report, const WhatIf& answer, size_t top, size_t width) {
  const Replay& replay = *report.replay;
  const ReplayedTimes before = replay.unchanged(), after = answer.after.times;
  Page page(width);
  page.Heading(fmt::format("{}: {}", replay.has_steps() ? "Median step" : "The GPU's span",
                           answer.changes.empty() ? FormatDuration(before.median)
                                                  : DescribeChange(before.median, after.median)));
  if (Differ(before.mean, before.median, before.mean) ||
      Differ(after.mean, after.median, before.mean))
    page.Paragraph("  ", "Mean step: " + DescribeChange(before.mean, after.mean) + ".");
  if (Differ(answer.after.at_most.median, after.median, before.median)) {
    page.Paragraph(
        "  ",
        fmt::format(
            "It may be as much as {}, if streams wait for each other wherever the times allow.",
            FormatDuration(answer.after.at_most.median)));
  }
  for (const AppliedChange& change : answer.changes) {
    std::string text = change.speedup ? fmt::format("{} at {}x", change.match, *change.speedup)
                                      : "Without " + change.match;
    text += fmt::format(" (as {} {}): ", change.matched_as == "operator" ? "an" : "a",
                        change.matched_as);
    text += change.count ? fmt::format("{} of GPU work", FormatDuration(change.time))
                         : FormatDuration(change.time);
    if (replay.has_steps()) text += " a step";
    page.Paragraph("  ", text + (change.removes_waits ? ", and the waiting." : "."));
  }
  if (!answer.changes.empty())
    WritePath(page, report, "Critical path before", replay.critical_path(), 0);
  WritePath(page, report, answer.changes.empty() ? "Critical path" : "The limit afterwards",
            answer.after.path, top);
  page.Heading(fmt::format(
      "Replayed with no change, {} {}, and {} was measured.",
      replay.has_steps() ? fmt::format("the median of {} is", Counted(replay.step_count(), "step"))
                         : "the span is",
      FormatDuration(before.median), FormatDuration(replay.measured().median)));
  for (const std::string& note : NotesOf(replay)) page.Paragraph("  Note: ", note);
  if (std::max(replay.critical_path().OnHost(), answer.after.path.OnHost()) >= 0.1)
    page.Paragraph("  Note: ",
                   "the host's times include the cost of tracing, which slows each launch");
  return page.Take();
}

std::string WhatIfJson(const Report& report, const WhatIf& answer) {
  const Replay& replay = *report.replay;
  const ReplayedTimes before = replay.unchanged(), after = answer.after.times;
  JsonWriter json;
  json.BeginObject().Field("schema", 1).Field("unit", replay.has_steps() ? "step" : "span");
  json.Field("before_ns", before.median).Field("after_ns", after.median);
  json.Field("after_at_most_ns", answer.after.at_most.median);
  json.Field("before_mean_ns", before.mean).Field("after_mean_ns", after.mean);
  json.Field("gain_share", Share(before.mean - after.mean, before.mean));
  json.Key("changes").BeginArray();
  for (const AppliedChange& change : answer.changes) {
    json.BeginObject().Field("match", change.match).Field("speedup", change.speedup);
    json.Field("matched_as", change.matched_as).Field("count", change.count);
    json.Field("step_ns", change.time).End();
  }
  WritePath(json.End().Key("path_before").BeginObject(), report, replay.critical_path());
  WritePath(json.End().Key("path_after").BeginObject(), report, answer.after.path);
  WriteReplay(json.End(), replay);
  return json.End().Take() + '\n';
}

}  // namespace gputap

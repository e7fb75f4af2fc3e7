#include "cli/recording/record_console.h"

#include <unistd.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/text_table.h"
#include "capture/reader.h"
#include "cli/export_formats.h"
#include "cli/messages.h"
#include "cli/recording/record_signals.h"

namespace gputap {
namespace {

void Say(std::string_view text) { (void)WriteAll(STDERR_FILENO, text); }

const char* NameOf(Release release) {
  return release == Release::kFull         ? "full"
         : release == Release::kSoft       ? "soft"
         : release == Release::kJobExited  ? "exited"
         : release == Release::kNotEntered ? "not entered"
                                           : "unknown";
}

std::string Describe(const ProcessOutcome& outcome, const RecordOptions& options) {
  const std::string done = options.only_probes ? "probed" : "recorded";
  const bool only_counters = !options.outside && !options.EntersJob();
  const Process& row = *outcome.row;
  std::string text = fmt::format("Process {}", row.pid);
  if (row.inner_pid && row.inner_pid != row.pid)
    text += fmt::format(" ({} in its namespace)", row.inner_pid);
  if (row.rank >= 0) text += fmt::format(", rank {}", row.rank);
  const Release release = outcome.last.release;
  text += release == Release::kFull        ? ": " + done + " and fully released"
          : release == Release::kSoft      ? ": " + done + " and stopped softly"
          : release == Release::kJobExited ? ": " + done + " until it ended"
          : only_counters ? ": never entered. For its kernels too, use --trace default,counters"
          : release == Release::kNotEntered ? ": recorded from outside"
                                            : ": " + done;
  return text + (outcome.dropped
                     ? fmt::format("; {} records were dropped.", FormatCount(outcome.dropped))
                     : ".");
}

std::string ToJson(const RecordResult& result, const RecordOptions& options,
                   const ProbeConsole& probes) {
  JsonWriter json;
  json.BeginObject().Field("schema", 1).Key("files").BeginArray();
  for (const WrittenFile& file : result.files) {
    json.BeginObject()
        .Field("path", file.path)
        .Field("bytes", file.bytes)
        .Field("kernel_count", file.kernels)
        .End();
  }
  json.End().Key("processes").BeginArray();
  for (const ProcessOutcome& outcome : result.processes) {
    json.BeginObject().Field("pid", outcome.pid).Field("recorded", outcome.row.has_value());
    if (outcome.failure)
      json.Field("error", outcome.failure->cause).Field("fix", outcome.failure->fix);
    if (outcome.row) {
      json.Field("inner_pid", outcome.row->inner_pid)
          .Field("rank", outcome.row->rank < 0 ? std::nullopt : std::optional(outcome.row->rank))
          .Field("release", NameOf(outcome.last.release))
          .Field("dropped", outcome.dropped)
          .Field("longest_pause_ns", outcome.last.longest_pause)
          .Field("entered", outcome.last.release != Release::kNotEntered);
      if (!outcome.why_outside.empty()) json.Field("why_outside", outcome.why_outside);
    }
    json.End();
  }
  probes.WriteProbes(json.End(), options.probes, result.probe_states);
  return json.End().Take();
}

}  // namespace

RecordConsole::RecordConsole(const RecordArguments& arguments, std::function<void()> under_way)
    : arguments_(arguments), under_way_(std::move(under_way)) {
  const RecordOptions& options = arguments.options;
  state_ = {.pids = options.pids,
            .flight = options.flight.keep > 0,
            .output = options.only_probes ? "the probe " + options.probes[0].name
                                          : AbsolutePath(options.output),
            .progress = "Starting"};
  // A launched job writes to the same terminal.
  interactive_ = isatty(STDERR_FILENO) && options.command.empty() && !under_way_;
  CatchSignals(*this);
}

RecordConsole::~RecordConsole() { ForgetListener(); }

Status RecordConsole::Register() {
  registration_.emplace(TRY(Registration::Create())).Update(state_);
  return {};
}

void RecordConsole::ClearProgress() {
  if (std::exchange(progress_shown_, false)) Say("\r\x1b[K");
}

void RecordConsole::Remember(std::string_view line) {
  constexpr size_t kMostNews = 50;
  if (state_.news.size() == kMostNews) state_.news.erase(state_.news.begin());
  state_.news.push_back(Printable(line));
  if (registration_) registration_->Update(state_);
}

// A log gets a line now and then, and a terminal one that is redrawn.
void RecordConsole::OnProgress(const ProgressLine& line) {
  constexpr Nanos kLogPeriod = 30 * kSecond;
  if (line.text.empty()) return;
  const bool new_phase = std::exchange(phase_, line.phase) != line.phase;
  state_.progress = line.text;
  if (registration_) registration_->Update(state_);
  if (interactive_) {
    Say(fmt::format("\r{}\x1b[K", Elide(Printable(line.text), TerminalWidth() - 1)));
    progress_shown_ = true;
  } else if (new_phase || (logged_at_ && arguments_.options.command.empty() &&
                           MonotonicNow() - logged_at_ > kLogPeriod)) {
    logged_at_ = MonotonicNow();
    Say(Printable(line.text) + "\n");
  }
}

void RecordConsole::OnNews(std::string_view line) {
  ClearProgress();
  Say(Printable(line) + "\n");
  Remember(line);
}

void RecordConsole::OnWarning(std::string_view line) {
  ClearProgress();
  PrintWarning(line);
  Remember(fmt::format("warning: {}", line));
}

void RecordConsole::OnFailure(const Error& error) {
  ClearProgress();
  PrintError(error);
  Remember(error.fix.empty() ? error.cause : fmt::format("{} (fix: {})", error.cause, error.fix));
}

void RecordConsole::OnDump(const DumpOutcome& outcome) {
  state_.last_dump = outcome;
  state_.dumps_answered += outcome.was_asked_for;
  OnNews(outcome.message);
}

void RecordConsole::OnProcess(pid_t pid) {
  constexpr size_t kMostListed = 256;  // the registry's entry is small
  if (state_.pids.size() >= kMostListed || std::ranges::count(state_.pids, pid)) return;
  state_.pids.push_back(pid);
  if (registration_) registration_->Update(state_);
}

void RecordConsole::OnUnderWay() {
  if (ServesPython()) TellPythonOfStart(arguments_.options.pids);
  if (!under_way_) return;
  under_way_();
  unattended_ = true;
}

// Standard output may be the capture, or lead nowhere.
Status RecordConsole::PrintForProbes(std::string_view text) {
  if (text.empty()) return {};
  ClearProgress();
  if (!under_way_ && arguments_.options.output != "-") return PrintResult(text);
  if (!arguments_.probe_results.empty()) return {};
  for (const std::string_view line : Split(text, '\n')) OnNews(line);
  return {};
}

// With a capture, marks, counters and steering show in that.
void RecordConsole::OnProbeMessage(const probe::Message& message) {
  const RecordOptions& options = arguments_.options;
  if (!options.only_probes && message.kind > bpf::Output::Kind::kMap) return;
  const bool only_process = state_.pids == std::vector{static_cast<pid_t>(message.pid)};
  if (!arguments_.probe_results.empty()) probe_results_.Take(message, !only_process);
  if (!printed_.ok()) return;
  printed_ = PrintForProbes(probes_.Take(message, !only_process));
  if (!printed_.ok() && options.only_probes) stops = std::max(stops.load(), 1);
}

Status RecordConsole::Conclude(const RecordResult& result) {
  const RecordOptions& options = arguments_.options;
  for (const ProcessOutcome& outcome : result.processes) {
    if (outcome.row) OnNews(Describe(outcome, options));
  }
  for (const WrittenFile& file : result.files) {
    OnNews(fmt::format("Wrote {} ({} kernels, {}).", file.path, FormatCount(file.kernels),
                       FormatBytes(static_cast<double>(file.bytes))));
  }
  if (!arguments_.probe_results.empty())
    TRY(probe_results_.Write(arguments_.probe_results, options.force, options.probes,
                             result.probe_states));
  if (!arguments_.format.empty()) {
    const std::string& out = arguments_.export_path;
    TRY(ExportCapture(TRY(ReadCapture(result.files[0].path)), arguments_.format, out,
                      arguments_.options.force));
    const std::string how = HowToOpenExport(arguments_.format, out);
    OnNews(fmt::format("Wrote {}{}{}", out, how.empty() ? "." : ". Next: ", how));
  }
  if (!result.files.empty() && result.files.back().path != "-") {
    const std::string& path = result.files.back().path;
    OnNews("Next: gputap report " + ShellQuote(path.starts_with('-') ? "./" + path : path));
  }
  TRY(Status(printed_));
  if (options.only_probes && result.probe_states.empty()) return Fail("the probe did not run");
  if (arguments_.json && !options.only_probes && !under_way_)
    return PrintResult(ToJson(result, options, probes_));
  return PrintForProbes(probes_.Results(options.probes, result.probe_states));
}

void RecordConsole::PassSignalsTo(pid_t job) {
  state_.pids = {job};
  PassSignalsOn(job);
}

int RecordConsole::Run(Launcher* launcher) {
  if (launcher) PassSignalsTo(launcher->pid());
  const Result<RecordResult> result = Record(arguments_.options, *this, launcher);
  const Status status = result.ok() ? Conclude(*result) : result.error();
  state_.failed = !status.ok() || result->named_process_failed ||
                  (arguments_.options.only_probes && HasFault(result->probe_states));
  if (!status.ok()) OnFailure(status.error());
  state_.progress.clear();
  if (registration_) registration_->Update(state_);
  if (registration_ && unattended_ && !stops) registration_->LeaveBehind();
  registration_.reset();
  const int own = !status.ok() ? static_cast<int>(status.error().code) : state_.failed;
  return launcher ? launcher->Wait() : own;
}

}  // namespace gputap

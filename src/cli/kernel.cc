#include "report/kernel.h"

#include <unistd.h>

#include <bit>

#include "analysis/analyze.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "capture/writer.h"
#include "cli/kernel_match.h"
#include "cli/kernel_metrics.h"
#include "cli/recording/record_console.h"
#include "record/inspect/inspection_plan.h"
#include "report/render.h"

namespace gputap {
namespace {

Nanos PauseOf(const Report& report) {
  Nanos pause = 0;
  for (const ProfileReport& profile : report.profiles) pause += profile.pause;
  return pause;
}

class KernelVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"kernel", "Read a kernel's hardware counters, and say what holds it back",
            "gputap kernel -p 4242\n"
            "gputap kernel -p 4242 --match gemm --count 2 --metrics dram__bytes_read.sum\n"
            "gputap kernel --source --match softmax -- ./app\n"
            "gputap kernel --list-metrics tensor"};
  }

  void Declare(Options& declare) override {
    InspectOptions& o = options_;
    RecordOptions& record = arguments_.options;
    declare.Command(record.command);
    declare.Group("What");
    DeclarePids(declare, record.pids, "A running job");
    declare.Text("-m,--match", "REGEX", o.match, "Take kernels whose name has this (the hottest)");
    declare.Custom(
        "-n,--count", "N",
        [&o](const std::string& text) -> Status {
          o.count = ParseNumber<uint32_t>(Trim(text)).value_or(0);
          return o.count ? Status() : Fail("'{}' is not a number of 1 or more", text);
        },
        "How many (3 kernels, or 1 launch with --match)");
    declare.Duration("--delay", record.delay, "Wait this long first");
    declare.Duration("--survey", o.survey,
                     "Trace for this long first, to choose and check (500ms)");
    declare.Duration("-d,--duration", o.duration,
                     "Wait this long for the launches (10s), or sample this long (1s)");
    declare.Flag("--allow-ranks", o.allow_ranks, "Go ahead although other ranks wait for this one");
    declare.Group("Replay");
    declare.Custom(
        "--metrics", "METRICS",
        [&o](const std::string& text) { return AddMetrics(o.metrics, text); },
        "More of NVIDIA's names, formulas such as 'x = a.sum / b.sum', or a file of them",
        Option::Arity::kMany);
    declare.Flag("--only-metrics", o.only_metrics, "Collect nothing else, for fewer passes");
    declare.Duration("--max-pause", o.most_pause,
                     "Begin no more replays once the job has waited this long (30s)");
    declare.Flag("--ignore-host-memory", o.ignore_host_memory,
                 "Replay although the GPU's memory may not fit the host's");
    declare.Flag(
        "--ignore-threads", o.ignore_threads,
        "Let other threads run during a replay, which may undo their writes to pinned memory");
    declare.Flag("--ignore-shared-memory", o.ignore_shared_memory,
                 "Replay although a device or another process may write to the job's memory");
    declare.Flag("--list-metrics", list_,
                 "List the metrics that mention each WORD, and touch no job");
    declare.Texts("WORD", "", words_, "What --list-metrics searches for");
    declare.Text("--chip", "NAME", chip_, "List those of this chip, such as GH100 or H100");
    declare.Group("Per instruction");
    declare.Flag("--source", o.source,
                 "Sample stall reasons by instruction and line, with no replay");
    declare.Custom(
        "--sample-every", "CYCLES",
        [&o](const std::string& text) -> Status {
          const uint32_t cycles = ParseNumber<uint32_t>(Trim(text)).value_or(0);
          o.sampling_period = std::bit_width(cycles) - 1;
          return cycles >= 32 ? Status() : Fail("'{}' is not a number of 32 or more", text);
        },
        "On each SM; rounded down to a power of two (16384)");
    declare.Texts("--cubin", "PATH", o.cubins,
                  "A file or folder with code that the job built as it ran");
    declare.Flag("--allow-graphs", o.allow_graphs,
                 "Sample CUDA graphs, which run 200 times slower meanwhile");
    declare.Group("Output");
    declare.Text("-o,--output", "FILE", record.output, "Where to write (gputap-DATE-TIME.gputap)");
    declare.Flag("-f,--force", record.force, "Overwrite an existing file");
    declare.Flag("--json", json_, "Print JSON");
    declare.Count("--top", top_, "Lines and instructions to show (5)");
    arguments_.DeclareWayIn(declare);
  }

  Result<int> Run() override {
    if (list_) {
      std::string words;
      for (const std::string& word : words_) words += (words.empty() ? "" : " ") + word;
      TRY(ListMetrics(words, chip_, arguments_.options.cupti, json_));
      return 0;
    }
    TRY(Check());
    std::optional<Launcher> launcher;
    if (!options_.record.command.empty()) launcher.emplace(TRY(Launch()));
    RecordConsole console(arguments_, nullptr);
    if (launcher) console.PassSignalsTo(launcher->pid());
    const Status status = Measure(console, launcher ? &*launcher : nullptr);
    if (!status.ok()) console.OnFailure(status.error());
    if (launcher) launcher->StopAccepting();
    const int job = launcher ? launcher->Wait() : 0;
    return job ? job : status.ok() ? 0 : static_cast<int>(status.error().code);
  }

 private:
  Status Check() {
    const auto bad = [](const char* cause, const char* fix) { return Error{cause, fix}.AsUsage(); };
    const RecordOptions& record = arguments_.options;
    const bool has_metrics = !options_.metrics.formulas().empty();
    if (!words_.empty()) {
      return Fail("'{}' belongs to no option", words_[0])
          .WithFix("put -- before a command, and quotes around a formula")
          .AsUsage();
    }
    if (record.pids.size() + !record.command.empty() != 1)
      return bad("exactly one job must be named", "use one -p PID, or -- CMD");
    if (options_.source && has_metrics)
      return bad("--source collects no --metrics", "run gputap kernel once for each");
    if (options_.only_metrics && options_.metrics.Inputs().empty())
      return bad("--only-metrics leaves nothing to collect", "add --metrics");
    if (!options_.survey && options_.match.empty() && !options_.source)
      return bad("without a survey there are no hottest kernels", "add --match");
    if (record.output == "-") return bad("-o - leaves no room for the result", "name a file");
    for (const std::string& path : options_.cubins) {
      if (!Exists(path)) return Fail("--cubin: {} does not exist", path).WithFix("check the path");
    }
    options_.match = MatchExpression(options_.match);
    TRY(MakePlan(options_));
    TRY(arguments_.Complete());
    options_.record = record;
    return CheckMetrics(options_.metrics, record.cupti);
  }

  // JSON has standard output to itself.
  Result<Launcher> Launch() const {
    const Fd output(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
    if (json_) dup2(STDERR_FILENO, STDOUT_FILENO);
    Result<Launcher> launcher = Launcher::Start(options_.record.command);
    dup2(output.get(), STDOUT_FILENO);
    return launcher;
  }

  Status Measure(RecordConsole& console, Launcher* launcher) const {
    const std::string& path = options_.record.output;
    const Capture capture = TRY(Inspect(options_, console, launcher));
    const Report report = TRY(Analyze(capture));
    for (const Notice& notice : capture.notices) console.OnWarning(capture.strings[notice.text]);
    const Status written = WriteCapture(capture, path, options_.record.force);
    const Nanos pause = PauseOf(report);
    console.OnNews(fmt::format("The job was {}{}.{}",
                               pause ? "paused for " + FormatDuration(pause) + " in all, and " : "",
                               ReleaseOf(report) == "full" ? "let go" : "not fully released",
                               written.ok() ? " Wrote " + path + "." : ""));
    TRY(PrintResult(json_ ? Json(capture, report) : Text(report)));
    return written;
  }

  std::string Text(const Report& report) const {
    Page page(TerminalWidth());
    for (const ProfileReport& profile : report.profiles) WriteProfile(page, report, profile, top_);
    return page.Take();
  }

  std::string Json(const Capture& capture, const Report& report) const {
    JsonWriter json;
    json.BeginObject().Field("schema", 1).Key("kernels").BeginArray();
    for (const ProfileReport& profile : report.profiles) WriteProfile(json, report, profile);
    json.End().Field("pause_ns", PauseOf(report)).Field("release", ReleaseOf(report));
    json.Field("file", options_.record.output).Key("notices").BeginArray();
    for (const Notice& notice : capture.notices) json.Value(capture.strings[notice.text]);
    return json.End().End().Take() + '\n';
  }

  RecordArguments arguments_;
  InspectOptions options_;
  std::vector<std::string> words_;
  std::string chip_;
  uint64_t top_ = 5;
  bool list_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeKernelVerb() { return std::make_unique<KernelVerb>(); }

}  // namespace gputap

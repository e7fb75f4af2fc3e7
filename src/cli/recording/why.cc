// `gputap why`: a look from outside, a short capture from inside if that is safe and of use, and
// the first screen of its report.
#include "base/text.h"
#include "base/text_table.h"
#include "cli/analysis_flags.h"
#include "cli/recording/choose_job.h"
#include "cli/recording/record_console.h"
#include "report/render.h"

namespace gputap {
namespace {

// A step of 2 s must not pass for a hang.
constexpr Nanos kLongestLook = 3500 * kMillisecond;
// From the verb's start. Letting go may take one more step, and all is to take under 10 s.
constexpr Nanos kEnterBy = 5500 * kMillisecond;
constexpr Nanos kEndBy = 7500 * kMillisecond;

class WhyVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"why", "Say why a running job is slow, or why it hangs",
            "gputap why\ngputap why -p 4242"};
  }

  void Declare(Options& declare) override {
    RecordOptions& options = arguments_.options;
    DeclarePids(declare, options.pids,
                "A running job, or its launcher (default: your only GPU job)");
    declare.Text("-o,--output", "FILE", options.output,
                 "Where to keep the capture (gputap-DATE-TIME.gputap)");
    declare.Flag("-f,--force", options.force, "Overwrite an existing file");
    declare.Flag("--json", json_, "Print the whole report as JSON");
    arguments_.DeclareWayIn(declare);
  }

  Result<int> Run() override {
    const Nanos start = WallNow();
    RecordOptions& options = arguments_.options;
    if (options.output == "-")
      return Fail("-o - leaves no room for the report").WithFix("name a file").AsUsage();
    if (options.pids.empty()) options.pids = TRY(OnlyGpuJob());
    TRY(arguments_.Complete());
    RecordConsole console(arguments_, nullptr);
    RecordResult result = TRY(Record(FromOutside(), console, nullptr));
    const std::string path = result.files[0].path;
    Report report = TRY(flags_.Analyze({path}));
    if (!console.stops && (result.all_moved || !report.standstill)) {
      result = TRY(Record(FromInside(path, start), console, nullptr));
      report = TRY(flags_.Analyze({path}));
    }
    console.OnNews(
        fmt::format("Wrote {}. For all of its report: gputap report {}", path, ShellQuote(path)));
    TRY(PrintResult(json_ ? ReportJson(report) : FirstScreenText(report, TerminalWidth())));
    return result.named_process_failed;
  }

 private:
  RecordOptions FromOutside() const {
    RecordOptions options = arguments_.options;
    options.outside = true;
    options.counters_if_free = false;  // they take a second to start
    options.until = RecordOptions::Until::kJobMoves;
    options.duration = kLongestLook;
    return options;
  }

  // It replaces the capture from outside.
  RecordOptions FromInside(const std::string& path, Nanos start) const {
    RecordOptions options = arguments_.options;
    options.outside_when_refused = true;
    options.until = RecordOptions::Until::kEnoughSteps;
    options.enter_by = start + kEnterBy;
    options.end_by = start + kEndBy;
    options.output = path;
    options.output_is_generated = false;
    options.force = true;
    return options;
  }

  RecordArguments arguments_;
  AnalysisFlags flags_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeWhyVerb() { return std::make_unique<WhyVerb>(); }

}  // namespace gputap

#include "analysis/diff/diff.h"

#include "base/text.h"
#include "base/text_table.h"
#include "cli/analysis_flags.h"
#include "cli/messages.h"
#include "report/brief.h"
#include "report/render.h"

namespace gputap {
namespace {

class DiffVerb : public Verb {
 public:
  Help Describe() const override {
    return {"diff", "Compare two captures, and tell change from noise",
            "gputap diff before.gputap after.gputap\n"
            "gputap diff main.gputap branch.gputap --fail-above 5% --markdown\n"
            "gputap diff --slow-steps train.gputap"};
  }

  void Declare(Options& options) override {
    options.Text("A", "", before_, "A capture, a trace or a folder of them: before").Required();
    options.Text("B", "", after_, "Likewise: after");
    options.Flag("--slow-steps", slow_steps_, "Compare A's normal steps with its slow ones");
    const auto limit = [this](const std::string& text) -> Status {
      limit_ = TRY(ParseShare(text));
      return {};
    };
    options.Custom("--fail-above", "SHARE", limit, "Exit with 3 when B is slower by more, as 5%");
    const auto memory_limit = [this](const std::string& text) -> Status {
      memory_limit_ = TRY(ParseShare(text));
      return {};
    };
    options.Custom("--fail-above-memory", "SHARE", memory_limit,
                   "Exit with 3 when B's peak of memory is higher by more");
    options.Flag("--json", json_, "Print JSON, with every row");
    options.Flag("--markdown", markdown_, "Print Markdown, for a pull request");
    flags_.top = 10;
    flags_.Declare(options);
  }

  Result<int> Run() override {
    using Steps = ScopeOptions::Steps;
    if (json_ && markdown_) return Fail("--json and --markdown exclude each other").AsUsage();
    if (slow_steps_ != after_.empty()) {
      return Fail("diff takes two captures, or one with --slow-steps")
          .WithFix("gputap diff A B, or gputap diff --slow-steps A")
          .AsUsage();
    }
    const Report before = TRY(Read(before_, slow_steps_ ? Steps::kNormal : Steps::kWhole));
    const Report after =
        TRY(slow_steps_ ? Read(before_, Steps::kSlow) : Read(after_, Steps::kWhole));
    if (slow_steps_ && !after.step_count) {
      Diff none{before, after, "step"};
      none.notes = {fmt::format("none of the {} steps is slow", FormatCount(before.step_count))};
      TRY(PrintResult(json_ ? DiffJson(none)
                            : fmt::format("Nothing to compare: {}.\n", none.notes[0])));
      return 0;
    }
    if (!slow_steps_ && HasGpuWork(before) != HasGpuWork(after)) {
      const Report& idle = HasGpuWork(before) ? after : before;
      return Fail("{} holds {}, but no GPU work to compare", HasGpuWork(before) ? after_ : before_,
                  idle.step_count ? "steps" : "counters")
          .WithFix("record both sides with the same --trace, while the job is working");
    }
    Diff diff = Compare(before, after);
    if (slow_steps_)
      diff.notes.insert(diff.notes.begin(), "A is the normal steps, B the slow ones");
    if (ServesPython()) {
      TellPython("display", {{"text", DiffText(diff, flags_.top, TerminalWidth())},
                             {"html", ToHtml(DiffDocument(diff, flags_.top))}});
    }
    TRY(PrintResult(json_       ? DiffJson(diff)
                    : markdown_ ? ToMarkdown(DiffDocument(diff, flags_.top))
                                : DiffText(diff, flags_.top, TerminalWidth())));
    if (limit_ && diff.times.empty()) {
      return Fail("--fail-above has no steps of like kind and size to compare")
          .WithFix("record both sides under the same load");
    }
    for (const Change* time : {diff.Worst(), diff.Unproven()}) {
      if (!limit_ || !time || time->ratio() <= *limit_) continue;
      return Error{
          fmt::format("the {} is {} slower, which is above the limit of {}", time->name,
                      FormatShare(time->ratio()), FormatShare(*limit_)),
          time->significant() ? "" : "the steps vary too much to prove it; record more of them",
          ExitCode::kGate};
    }
    TRY(CheckMemory(diff));
    return 0;
  }

 private:
  Status CheckMemory(const Diff& diff) const {
    if (!memory_limit_) return {};
    if (diff.memory.empty()) {
      return Fail("--fail-above-memory needs the same allocator's totals on both sides")
          .WithFix("record both with --trace memory, or profile with profile_memory=True");
    }
    const double rise = diff.memory[0].ratio();
    if (rise <= *memory_limit_) return {};
    return Error{fmt::format("the peak of memory is {} higher, which is above the limit of {}",
                             FormatShare(rise), FormatShare(*memory_limit_)),
                 "", ExitCode::kGate};
  }

  Result<Report> Read(const std::string& path, ScopeOptions::Steps steps) {
    flags_.analysis.scope.steps = steps;
    Report report = TRY(flags_.Analyze({path}));
    if (MainPeak(report.memory_peaks) && !limit_) return report;
    // A gate must not pass because a job did nothing.
    if (!HasTimes(report) && steps != ScopeOptions::Steps::kSlow) {
      return Fail("{} holds no GPU work and no steps to compare", path)
          .WithFix("record while the job is working");
    }
    return report;
  }

  std::string before_, after_;
  bool slow_steps_ = false, json_ = false, markdown_ = false;
  std::optional<double> limit_, memory_limit_;
  AnalysisFlags flags_;
};

}  // namespace

std::unique_ptr<Verb> MakeDiffVerb() { return std::make_unique<DiffVerb>(); }

}  // namespace gputap

// The verbs that act on running recorders: status, stop and dump.
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/json_writer.h"
#include "base/remedy.h"
#include "base/text.h"
#include "cli/recording/record_options.h"
#include "record/control/registry.h"

namespace gputap {
namespace {

constexpr Nanos kLongestWait = 60 * kSecond;

class RecordersVerb : public Verb {
 public:
  void Declare(Options& options) override {
    DeclarePids(options, pids_, "Only the recorder of this job, or with this pid");
    options.Flag("--json", json_, "Print JSON");
  }

 protected:
  std::vector<RunningRecorder> Chosen(bool ended_too = false) const {
    std::vector<RunningRecorder> recorders = RunningRecorder::List(ended_too);
    std::erase_if(recorders, [&](const RunningRecorder& recorder) {
      std::vector<pid_t> known = recorder.State().pids;
      known.push_back(recorder.pid());
      return !pids_.empty() && std::ranges::find_first_of(pids_, known) == pids_.end();
    });
    return recorders;
  }

  Status Print(const std::vector<RunningRecorder>& recorders) const {
    JsonWriter json;
    json.BeginObject().Field("schema", 1).Key("recorders").BeginArray();
    std::string text = recorders.empty() ? "Nothing is being recorded.\n" : "";
    for (const RunningRecorder& recorder : recorders) {
      const RecorderState state = recorder.State();
      const bool running = recorder.IsRunning();
      json.BeginObject()
          .Field("recorder", recorder.pid())
          .Field("running", running)
          .Field("flight", state.flight)
          .Field("output", state.output)
          .Field("progress", state.progress)
          .Key("pids")
          .BeginArray();
      for (const pid_t pid : state.pids) json.Value(pid);
      json.End();
      if (state.last_dump) WriteDumpOutcome(json.Key("last_dump"), *state.last_dump);
      json.Key("news").BeginArray();
      text +=
          fmt::format("Recorder {} of {}, into {}\n", recorder.pid(),
                      state.pids.empty() ? "every GPU process"
                                         : fmt::format("process {}", fmt::join(state.pids, ", ")),
                      Printable(state.output));
      for (const std::string& line : state.news) {
        json.Value(line);
        text += fmt::format("  {}\n", line);
      }
      json.End().End();
      text += fmt::format("  {}\n",
                          running ? Printable(state.progress)
                          : state.progress.empty()
                              ? "It has ended."
                              : "It was killed. What it had written opens, marked incomplete.");
      if (!running) recorder.ForgetIfEnded();
    }
    return PrintResult(json_ ? json.End().End().Take() : text);
  }

 private:
  std::vector<pid_t> pids_;
  bool json_ = false;
};

class StatusVerb final : public RecordersVerb {
  Help Describe() const override {
    return {"status", "List your recorders, and once those that ended by themselves",
            "gputap status"};
  }

  Result<int> Run() override {
    TRY(Print(Chosen(true)));
    return 0;
  }
};

class StopVerb final : public RecordersVerb {
  Help Describe() const override {
    return {"stop", "Stop your recorders, and let the jobs go", "gputap stop\ngputap stop -p 4242"};
  }

  Result<int> Run() override {
    const std::vector<RunningRecorder> recorders = Chosen();
    if (recorders.empty())
      return Fail("no such recorder is running").WithFix("{}", TextOf(Remedy::kSeeStatus));
    for (const RunningRecorder& recorder : recorders) SignalRecorder(recorder.pid(), kStopSignal);
    const bool stopped = WaitUntil(kLongestWait, 10 * kMillisecond, [&] {
      return std::ranges::none_of(recorders, &RunningRecorder::IsRunning);
    });
    TRY(Print(recorders));
    if (!stopped)
      return Fail("a recorder has not stopped yet").WithFix("{}", TextOf(Remedy::kSeeStatus));
    return std::ranges::any_of(recorders,
                               [](const RunningRecorder& r) { return r.State().failed; });
  }
};

class DumpVerb final : public RecordersVerb {
  Help Describe() const override {
    return {"dump", "Have your flight recorders write out what they hold", "gputap dump -p 4242"};
  }

  Result<int> Run() override {
    std::vector<RunningRecorder> recorders = Chosen();
    std::erase_if(recorders, [](const RunningRecorder& r) { return !r.State().flight; });
    if (recorders.empty())
      return Fail("no such flight recorder is running")
          .WithFix("{}", TextOf(Remedy::kStartFlightRecorder));
    std::map<pid_t, uint64_t> answered_before;
    for (const RunningRecorder& recorder : recorders) {
      answered_before[recorder.pid()] = recorder.State().dumps_answered;
      SignalRecorder(recorder.pid(), kDumpSignal);
    }
    const auto answer_of = [&](const RunningRecorder& recorder) {
      const RecorderState state = recorder.State();
      return state.dumps_answered > answered_before[recorder.pid()] ? state.last_dump
                                                                    : std::nullopt;
    };
    // One that has written its last file is waited for until it has let go.
    const auto is_done = [&](const RunningRecorder& recorder) {
      const std::optional<DumpOutcome> answer = answer_of(recorder);
      return !recorder.IsRunning() || (answer && !answer->is_last);
    };
    const bool answered = WaitUntil(kLongestWait, 10 * kMillisecond,
                                    [&] { return std::ranges::all_of(recorders, is_done); });
    TRY(Print(recorders));
    if (!answered)
      return Fail("a flight recorder has not answered").WithFix("{}", TextOf(Remedy::kSeeStatus));
    const auto has_saved = [&](const RunningRecorder& recorder) {
      const std::optional<DumpOutcome> answer = answer_of(recorder);
      return answer && answer->kind == DumpOutcome::Kind::kSaved;
    };
    if (std::ranges::all_of(recorders, has_saved)) return 0;
    return Fail("a flight recorder wrote nothing").WithFix("see what it said above");
  }
};

}  // namespace

std::unique_ptr<Verb> MakeStatusVerb() { return std::make_unique<StatusVerb>(); }
std::unique_ptr<Verb> MakeStopVerb() { return std::make_unique<StopVerb>(); }
std::unique_ptr<Verb> MakeDumpVerb() { return std::make_unique<DumpVerb>(); }

}  // namespace gputap

#pragma once

#include "cli/probing/probe_results_file.h"
#include "cli/recording/record_options.h"
#include "record/control/registry.h"
#include "record/session/session.h"

namespace gputap {

// A recording as the user sees it: on standard error, and through `gputap status`. It takes over
// the signals that stop a recording, so there may be only one.
class RecordConsole final : public Listener {
 public:
  // `under_way` is called once, when the job is traced or a wait for its time has begun.
  RecordConsole(const RecordArguments& arguments, std::function<void()> under_way);

  ~RecordConsole() override;

  // Fails where `gputap stop` could not find this recorder.
  Status Register();

  void PassSignalsTo(pid_t job);

  // Records, exports, and says what to type next. Gives the exit status, with failures printed.
  int Run(Launcher* launcher);

  void OnProgress(const ProgressLine& line) override;
  void OnNews(std::string_view line) override;
  void OnWarning(std::string_view line) override;
  void OnFailure(const Error& error) override;
  void OnProcess(pid_t pid) override;
  void OnUnderWay() override;
  void OnProbeMessage(const probe::Message& message) override;
  void OnDump(const DumpOutcome& outcome) override;

 private:
  void Remember(std::string_view line);
  void ClearProgress();
  Status PrintForProbes(std::string_view text);
  Status Conclude(const RecordResult& result);

  const RecordArguments& arguments_;
  std::function<void()> under_way_;
  bool unattended_ = false;
  std::optional<Registration> registration_;
  RecorderState state_;
  ProbeConsole probes_{arguments_.json && !under_way_, arguments_.style};
  ProbeResultsFile probe_results_{arguments_.style};
  Status printed_;
  ProgressLine::Phase phase_ = ProgressLine::Phase::kStarting;
  bool interactive_ = false;
  bool progress_shown_ = false;
  Nanos logged_at_ = 0;
};

}  // namespace gputap

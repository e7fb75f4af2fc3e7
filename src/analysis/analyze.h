// Runs every analysis on one model after another, and joins their results into a report.
#pragma once

#include <functional>

#include "analysis/time/tables.h"

namespace gputap {

// A finding from outside, and the stack of the capture that it blames.
struct UserFinding {
  Finding finding;
  StackId stack = 0;
};
// Gets the model of each capture, cut to the stretch of time that counts.
using UserRules = std::function<Result<std::vector<UserFinding>>(const Model& model)>;

struct AnalysisOptions {
  ModelOptions model;
  ScopeOptions scope;
  UserRules user_rules;
  GivenPeaks peaks;
  bool long_replay = false;  // of many more steps than a report needs
};

// It keeps of each capture only what the report needs.
class Analyzer {
 public:
  explicit Analyzer(AnalysisOptions options = {});

  // Both fail only when a user's rule does. A model that was built elsewhere must be the only one.
  Status Add(const Capture& capture) { return Add(Model(capture, options_.model, places_)); }
  Status Add(const Model& model);
  // Fails when the options chose something that no capture has.
  Result<Report> Finish();

 private:
  void AddGpus(const Model& model, const Scope& scope, std::vector<GpuKernels> kernels,
               std::vector<GpuTime> times);
  void AddStandstills(const Model& model, const Scope& scope);
  Status RunUserRules(const Model& model, const Scope& scope, Nanos gpu_time);
  Status CheckChoices() const;

  const AnalysisOptions options_;
  std::shared_ptr<Places> places_ = std::make_shared<Places>();
  Report report_;
  Tables tables_;
  std::vector<ModuleRow> modules_;
  WorkByPhase phases_;
  GraphCounter graphs_;
  HangEvidence hang_evidence_;
  std::shared_ptr<Replay> replay_;
  uint32_t first_process_ = 0;   // of the capture in hand
  std::optional<Nanos> origin_;  // of relative times
  size_t last_step_number_ = 0;
  bool marker_found_ = false;
};

Result<Report> Analyze(const Capture& capture, const AnalysisOptions& options = {});
// The model has had the options that concern it already.
Result<Report> Analyze(const Model& model, const AnalysisOptions& options);

}  // namespace gputap

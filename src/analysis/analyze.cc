#include "analysis/analyze.h"

#include "analysis/findings/findings.h"
#include "analysis/flaws.h"
#include "analysis/replay/untraced.h"
#include "base/parallel.h"
#include "model/part.h"

namespace gputap {

Analyzer::Analyzer(AnalysisOptions options)
    : options_(std::move(options)), replay_(std::make_shared<Replay>(options_.long_replay)) {}

void Analyzer::AddGpus(const Model& model, const Scope& scope, std::vector<GpuKernels> kernels,
                       std::vector<GpuTime> times) {
  std::vector<CounterSummaries> counters = SummarizeCounters(model, scope);
  std::vector<std::vector<OperatorUse>> operators = CountOperators(model, scope);
  std::vector<GpuCollectives> collectives = ListCollectives(model, scope, times);
  for (uint32_t i = 0; i < times.size(); ++i) {
    GpuReport gpu{std::move(kernels[i]), std::move(times[i]), 0, model.DeviceOf(i),
                  std::move(counters[i])};
    gpu.process = gpu.device.process += first_process_;
    gpu.operators = std::move(operators[i]);
    gpu.collectives = std::move(collectives[i]);
    if (!gpu.kernels.empty() || !gpu.copies.empty() || gpu.split.total() ||
        gpu.counters.contains("sm_active"))
      report_.gpus.push_back(std::move(gpu));
  }
}

// A standstill lasts to the end of the capture.
void Analyzer::AddStandstills(const Model& model, const Scope& scope) {
  if (!scope.is_everything()) return;
  HangEvidence evidence = FindStandstills(model);
  for (Standstill& still : evidence.processes) {
    still.process += first_process_;
    hang_evidence_.processes.push_back(std::move(still));
  }
  // Each host's answer is about the whole job.
  if (!evidence.ranks.empty()) hang_evidence_.ranks = std::move(evidence.ranks);
}

Status Analyzer::RunUserRules(const Model& model, const Scope& scope, Nanos gpu_time) {
  std::optional<Capture> part;
  std::optional<Model> model_of_part;
  if (!scope.is_everything()) {
    if (scope.extent().start >= scope.extent().end) return {};
    part = CutScope(model, scope, options_.model.step_marker);
    model_of_part.emplace(*part, ModelOptions{.communication = options_.model.communication},
                          places_);
  }
  const Model& chosen = model_of_part ? *model_of_part : model;
  for (auto& [finding, stack] : TRY(options_.user_rules(chosen))) {
    finding.share = std::min(1.0, Share(finding.gain, gpu_time));
    finding.site = chosen.Read(stack).site;
    report_.findings.push_back(std::move(finding));
  }
  return {};
}

Status Analyzer::Add(const Model& model) {
  const Capture& capture = model.capture;
  if (places_ != model.shared_places()) places_ = std::make_shared<Places>(model.places());
  first_process_ = report_.processes.size();
  if (!origin_ && model.extent().end) origin_ = model.extent().start;
  const Scope scope(model, options_.scope, origin_.value_or(0));
  report_.start = std::min(report_.start, scope.extent().start);
  report_.end = std::max(report_.end, scope.extent().end);
  report_.complete &= capture.complete;
  report_.unfinished += capture.unfinished.size();

  JoinedCounters counters = JoinCounters(model, scope);
  auto counted = StartInParallel(capture.kernels.size(), [&, scope] {
    replay_->Add(model, scope, first_process_);
    graphs_.Add(model, scope, counters);
    AddStandstills(model, scope);
    return std::tuple(CountKernels(model, scope, counters), CountCalls(model, scope),
                      FindFlaws(model));
  });
  std::vector<GpuTime> times = SplitTime(model, scope);
  tables_.Add(CountRanges(model, scope, counters));
  CountModules(model, scope, modules_);
  CountCompiledKernels(model, scope, report_.compiled);
  CountPhases(model, scope, phases_);
  auto [kernels, calls, flaws] = counted.get();
  tables_.AddDurations(kernels);
  tables_.Add(calls);
  for (std::string& flaw : flaws) {
    if (!std::ranges::count(report_.notices, flaw)) report_.notices.push_back(std::move(flaw));
  }
  report_.sampling.Add(counters.sampling);

  for (uint32_t i = 0; ProcessReport& process : DescribeProcesses(model, scope)) {
    const ProcessSteps& all = model.process(i).steps;
    marker_found_ |= !all.found_from.empty();
    if (!all.list.empty())
      last_step_number_ = std::max<size_t>(last_step_number_, all.list.back().number);
    process.start_up_end = model.process(i).start_up_end;
    if (!counters.by_step.empty()) process.step_activity = std::move(counters.by_step[i]);
    report_.processes.push_back(std::move(process));
    ++i;
  }
  MemoryUse memory = CountMemory(model, scope);
  tables_.Add(memory.allocations);
  for (MemoryPeak& peak : memory.peaks)
    report_.memory_peaks.emplace_back(peak).process += first_process_;
  for (OutOfMemory& failure : memory.failures)
    report_.out_of_memory.emplace_back(std::move(failure)).held.process += first_process_;
  for (const CacheFlushes& row : memory.flushes)
    report_.cache_flushes.emplace_back(row).process += first_process_;
  for (IncidentReport& row : ExplainIncidents(model)) {
    if (row.incident.process != kNone) row.incident.process += first_process_;
    for (IncidentReport::ThreadStack& stack : row.threads) stack.thread.process += first_process_;
    report_.incidents.push_back(std::move(row));
  }
  for (ProfileReport& profile : DescribeProfiles(model, kernels.gpus)) {
    profile.process = profile.device.process += first_process_;
    report_.profiles.push_back(std::move(profile));
  }
  if (scope.is_steps() && options_.scope.steps == ScopeOptions::Steps::kWhole &&
      !options_.scope.step_numbers)
    report_.outside_steps.Add(MeasureOutsideSteps(model, scope));
  Nanos gpu_time = 0;
  for (const GpuTime& time : times) gpu_time += time.split.total();
  AddGpus(model, scope, std::move(kernels.gpus), std::move(times));
  return options_.user_rules ? RunUserRules(model, scope, gpu_time) : Status();
}

Status Analyzer::CheckChoices() const {
  using Steps = ScopeOptions::Steps;
  const ScopeOptions& scope = options_.scope;
  if (!options_.model.step_marker.empty() && !marker_found_) {
    return Fail("no range or kernel is called '{}'", options_.model.step_marker)
        .WithFix("leave out --step-marker, and take a name from the report's ranges or kernels");
  }
  if (!last_step_number_ &&
      (scope.step_numbers || scope.steps == Steps::kSlow || scope.steps == Steps::kNormal)) {
    return Fail("no steps were found")
        .WithFix("name a range or kernel that comes once a step, with --step-marker");
  }
  if (scope.step_numbers && scope.step_numbers->first > last_step_number_) {
    return Fail("there is no step {}", scope.step_numbers->first)
        .WithFix("choose from steps 1 to {}", last_step_number_);
  }
  const auto has_steps = [](const ProcessReport& process) { return !process.steps.list.empty(); };
  if (scope.phase && std::ranges::none_of(report_.processes, has_steps)) {
    return Fail("no step is of the kind '{}'", NameOf(*scope.phase))
        .WithFix(
            "leave out --step-kind to see the kinds, which only a serving engine's steps have");
  }
  if ((scope.from || scope.to) && report_.start >= report_.end) {
    return Fail("the window holds no part of the capture")
        .WithFix("leave out --from and --to to see when it starts and how long it lasts");
  }
  return {};
}

Result<Report> Analyzer::Finish() {
  TRY(CheckChoices());
  report_.places = places_;
  if (report_.start > report_.end) report_.start = report_.end = 0;
  std::ranges::stable_sort(report_.gpus, {}, [&](const GpuReport& gpu) {
    return std::tuple(report_.processes[gpu.process].process.rank, gpu.device.ordinal, gpu.process);
  });
  RateEfficiency(report_, options_.peaks);
  tables_.WriteInto(report_);
  report_.modules = ArrangeModules(*places_, modules_);
  report_.phases = DescribePhases(report_, phases_, options_.peaks);
  report_.graphs = graphs_.Finish();
  AlignRanks(report_);
  report_.collectives = SumCollectives(report_);
  report_.standstill = JudgeStandstill(report_, hang_evidence_);
  replay_->Finish(report_);
  report_.replay = replay_;
  report_.untraced_step = PredictUntracedStep(report_, *replay_);
  Diagnose(report_);
  return std::move(report_);
}

Result<Report> Analyze(const Capture& capture, const AnalysisOptions& options) {
  return Analyze(Model(capture, options.model), options);
}

Result<Report> Analyze(const Model& model, const AnalysisOptions& options) {
  Analyzer analyzer(options);
  TRY(analyzer.Add(model));
  return analyzer.Finish();
}

}  // namespace gputap

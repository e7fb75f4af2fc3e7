#include "analysis/time/phases.h"

#include "analysis/report.h"

namespace gputap {
namespace {

bool HasBatch(const Step& step) { return step.batch.is_known(); }

// The steps of one phase in one process.
struct Sizes {
  size_t steps = 0, with_requests = 0;
  uint64_t requests = 0, tokens = 0;
  bool knows_tokens = true;

  void Add(const EngineBatch& batch) {
    ++steps;
    with_requests += batch.requests || batch.phase == Phase::kIdle;
    requests += batch.requests;
    tokens += batch.tokens.value_or(0);
    knows_tokens &= batch.tokens.has_value();
  }
};

void AddSteps(const Report& report, PhaseRow& row) {
  Durations times;
  std::vector<Nanos> between;
  Activity activity;
  Sizes most, all;
  for (const ProcessReport& process : report.processes) {
    if (std::ranges::none_of(process.steps.list, HasBatch)) continue;
    Sizes own;
    for (size_t i = 0; i < process.steps.list.size(); ++i) {
      const Step& step = process.steps.list[i];
      if (step.batch.phase != row.phase) continue;
      times.Add(step.running());
      between.push_back(step.between);
      own.Add(step.batch);
      all.Add(step.batch);
      if (!process.step_activity.empty()) activity.Add(process.step_activity[i]);
    }
    if (own.steps > most.steps) most = own;
  }
  row.count = most.steps;
  row.time = times.Summarize();
  row.median_between = Median(std::move(between));
  if (all.with_requests) row.batch_size = Share(all.requests, all.with_requests);
  if (all.knows_tokens) row.tokens = most.tokens;
  if (all.knows_tokens && all.tokens) row.time_per_token = Share(row.time.total, all.tokens);
  row.bandwidth = report.sampling.OfStep(activity).shares[kDramActive];
  row.bandwidth_is_sampled = row.bandwidth.has_value();
}

void AddGpus(const Report& report, const GivenPeaks& peaks, PhaseRow& row) {
  double most_bytes = 0;  // that the memory could have moved
  bool peaks_are_known = true;
  for (const GpuReport& gpu : report.gpus) {
    if (std::ranges::none_of(report.processes[gpu.process].steps.list, HasBatch)) continue;
    const TimeSplit& split = gpu.by_phase[static_cast<size_t>(row.phase)];
    for (size_t i = 0; i < kPartCount; ++i) row.split.parts[i] += split.parts[i];
    const std::optional<double> peak = PeakBandwidth(report.Name(gpu.device.name), peaks);
    peaks_are_known &= peak.has_value();
    most_bytes += peak.value_or(0) * static_cast<double>(split.total()) / kSecond;
  }
  const PhaseWork& work = row.work;
  if (!row.bandwidth && peaks_are_known && work.covered && work.covered * 2 >= work.gpu_time)
    row.bandwidth = std::min(1.0, Share(work.bytes, most_bytes));
}

}  // namespace

void CountPhases(const Model& model, const Scope& scope, WorkByPhase& sums) {
  const Capture& capture = model.capture;
  std::vector<bool> has_batches(capture.processes.size());
  for (uint32_t process = 0; process < has_batches.size(); ++process)
    has_batches[process] = std::ranges::any_of(scope.steps(process), HasBatch);
  if (!std::ranges::count(has_batches, true)) return;
  const StepFinder steps(model);
  std::vector<bool> is_counted(capture.calls.size());
  ForEachWork(capture, [&](const auto& work) {
    const Step* step = steps.StepOf(work);
    if (!step || !has_batches[step->process] ||
        !std::ranges::binary_search(scope.steps(step->process), step->number, {}, &Step::number))
      return;
    PhaseWork& sum = sums[static_cast<size_t>(step->batch.phase)];
    const Nanos time = std::max<Nanos>(0, work.end - work.start);
    sum.kinds[static_cast<size_t>(model.KindOf(work))] += time;
    sum.gpu_time += time;
    const auto& cost = model.places().operation(model.OriginOf(work).operation).cost;
    if (!cost) return;
    sum.covered += time;
    if (const NodeOrigin* node = model.NodeOf(work)) {
      sum.bytes += node->begins_operation ? cost->bytes() : 0;
      return;
    }
    if (model.origins().begins_operation[work.call] && !is_counted[work.call])
      sum.bytes += cost->bytes();
    is_counted[work.call] = true;
  });
}

std::vector<PhaseRow> DescribePhases(const Report& report, const WorkByPhase& work,
                                     const GivenPeaks& peaks) {
  std::vector<PhaseRow> rows;
  for (size_t i = 0; i < kPhaseCount; ++i) {
    PhaseRow row{.phase = static_cast<Phase>(i), .work = work[i]};
    AddSteps(report, row);
    if (!row.count) continue;
    AddGpus(report, peaks, row);
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [](const PhaseRow& row) { return -row.time.total; });
  return rows;
}

}  // namespace gputap

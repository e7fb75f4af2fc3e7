// Samples fall at another place in each step, so each holds another mixture of kernels. The rates
// that explain all the mixtures are the kernels' own.
#include <algorithm>

#include "analysis/time/counter_samples.h"
#include "analysis/time/least_squares.h"

namespace gputap {
namespace {

// The largest groups get a rate each, and the rest share the last.
constexpr size_t kRates = 48;
constexpr size_t kMostSamples = 20'000;
constexpr double kLargestError = 0.02;
// A rate further outside its range shows that the mixtures do not explain the samples.
constexpr double kLargestOvershoot = 0.05;

// The kernels of one name from one line, on one GPU.
struct Group {
  uint32_t device = 0;
  Activity own;
  size_t rate = kRates - 1;
  std::optional<Activity> fitted;  // for one nanosecond
};

struct Mixtures {
  size_t stride = 1;
  std::vector<std::array<float, kRates>> rows;
};

void NumberLargestGroups(std::vector<Group>& groups, size_t devices) {
  std::vector<Group*> by_time;
  by_time.reserve(groups.size());
  for (Group& group : groups) by_time.push_back(&group);
  std::ranges::stable_sort(by_time, {}, [](const Group* group) { return -group->own.sampled; });
  std::vector<size_t> counts(devices);
  for (Group* group : by_time) group->rate = std::min(counts[group->device]++, kRates - 1);
}

// By rate.
std::vector<std::optional<Activity>> Fit(const ActivitySamples& samples, const Mixtures& mixtures) {
  std::vector<std::optional<Activity>> rates(kRates, Activity{.sampled = 1, .measured = 1});
  rates.back().reset();
  for (size_t counter = 0; counter < kActivityNames.size(); ++counter) {
    LeastSquares problem(kRates);
    for (size_t i = 0; i < samples.size(); i += mixtures.stride) {
      if (samples[i].busy && !samples[i].IsShared())
        problem.Add(mixtures.rows[i / mixtures.stride], samples[i].values[counter]);
    }
    const std::vector<LeastSquares::Estimate> estimates = problem.Solve();
    for (size_t i = 0; i < kRates; ++i) {
      if (estimates.empty() || !(estimates[i].error <= kLargestError) ||
          std::abs(estimates[i].value - 0.5) > 0.5 + kLargestOvershoot)
        rates[i].reset();
      if (rates[i]) rates[i]->sums[counter] = std::clamp(estimates[i].value, 0.0, 1.0);
    }
  }
  return rates;
}

}  // namespace

void FitShortKernels(const Model& model, const Sampling& sampling,
                     std::vector<ActivitySamples>& by_device, std::vector<Activity>& by_kernel) {
  const Capture& capture = model.capture;
  IdsMap<uint32_t> indices;
  std::vector<Group> groups;
  std::vector<uint32_t> group_of;
  for (const Kernel& kernel : capture.kernels) {
    const uint32_t device = capture.streams[kernel.stream].device;
    const SiteId line = model.places().OnlyLines(model.SiteOf(kernel));
    const auto [index, added] =
        indices.try_emplace(Ids{device, capture.configs[kernel.config].name, line}, groups.size());
    if (added) groups.push_back({device});
    groups[index->second].own.Add(by_kernel[group_of.size()]);
    group_of.push_back(index->second);
  }
  NumberLargestGroups(groups, by_device.size());

  std::vector<Mixtures> mixtures(by_device.size());
  for (size_t device = 0; device < by_device.size(); ++device) {
    const size_t stride = mixtures[device].stride = 1 + by_device[device].size() / kMostSamples;
    mixtures[device].rows.resize((by_device[device].size() + stride - 1) / stride);
  }
  ForEachOverlap(capture, by_device, [&](size_t k, const ActivitySample& sample, Nanos time) {
    const Group& group = groups[group_of[k]];
    Mixtures& own = mixtures[group.device];
    const size_t index = &sample - by_device[group.device].data();
    if (index % own.stride == 0) own.rows[index / own.stride][group.rate] += time / sample.length();
  });

  std::vector<std::vector<std::optional<Activity>>> rates(by_device.size());
  for (Group& group : groups) {
    const bool overlaps = group.own.shared > group.own.sampled / 4;
    if (!group.own.sampled || overlaps || sampling.OfKernel(group.own).doubt.empty()) continue;
    if (rates[group.device].empty())
      rates[group.device] = Fit(by_device[group.device], mixtures[group.device]);
    group.fitted = rates[group.device][group.rate];
  }
  for (size_t k = 0; k < by_kernel.size(); ++k) {
    const std::optional<Activity>& fitted = groups[group_of[k]].fitted;
    if (!fitted) continue;
    const double sampled = std::exchange(by_kernel[k], {}).sampled;
    by_kernel[k].Add(*fitted, sampled);
  }
}

}  // namespace gputap

#pragma once

#include <map>

#include "analysis/time/activity.h"
#include "model/scope.h"

namespace gputap {

struct ProcessReport {
  Process process;
  JobKind job;
  std::map<std::string, std::string> properties;
  std::vector<std::string> notices;
  Release release = Release::kUnknown;  // the last from inside, if it was ever entered
  bool is_window = false;
  Nanos start_up_end = INT64_MIN;
  uint64_t dropped = 0;
  Nanos traced = 0, cost = 0, longest_pause = 0;
  uint32_t first_step = 0, last_step = 0;  // their numbers, in the whole capture

  // Those in the scope.
  ProcessSteps steps;
  std::vector<Activity> step_activity;  // by step, where counters were sampled
  Nanos median_step = 0, median_on_gpu = 0;
  size_t slow_steps = 0;
  Nanos slow_excess = 0;  // what those took beyond the usual for their kind

  std::string_view Property(const std::string& key) const {
    const auto found = properties.find(key);
    return found == properties.end() ? std::string_view() : found->second;
  }
};

std::vector<ProcessReport> DescribeProcesses(const Model& model, const Scope& scope);

}  // namespace gputap

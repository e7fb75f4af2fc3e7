#pragma once

#include "cli/probing/probe_console.h"

namespace gputap {

// The file of --probe-results: what probes print and hold, both as JSON and as text. It serves a
// recorder that nobody watches, and may run for weeks, so it keeps only the first messages.
class ProbeResultsFile {
 public:
  explicit ProbeResultsFile(const probe::TextStyle& style) : style_(style) {}

  void Take(const probe::Message& message, bool with_pid);
  Status Write(const std::string& path, bool force, const std::vector<probe::Probe>& probes,
               const probe::States& states) const;

 private:
  static constexpr ProbeConsole::Limits kLimits{10'000, 4 << 20};

  const probe::TextStyle style_;
  ProbeConsole json_{true, style_, kLimits};
  std::string text_;
};

}  // namespace gputap

#pragma once

#include "cli/verb.h"
#include "probe/instance.h"

namespace gputap {

void DeclareSettings(Options& options, std::vector<std::string>& settings);

bool HasFault(const probe::States& states);

// Prints what probes say as it comes, or keeps it for the JSON at the end.
class ProbeConsole {
 public:
  // Of what is kept for JSON.
  struct Limits {
    size_t events;  // of each probe
    size_t bytes;
  };

  ProbeConsole(bool json, const probe::TextStyle& style, Limits limits = {100'000, 256 << 20})
      : json_(json), style_(style), limits_(limits) {}

  // The lines to print now; none for JSON.
  std::string Take(const probe::Message& message, bool with_pid);
  // The messages that were over the limits.
  uint64_t left_out() const { return left_out_; }

  // What `probe run` prints at the end.
  std::string Results(const std::vector<probe::Probe>& probes, const probe::States& states) const;
  // Adds `probes` to the open object.
  void WriteProbes(JsonWriter& writer, const std::vector<probe::Probe>& probes,
                   const probe::States& states) const;

 private:
  struct Kept {
    std::vector<std::string> events;
    uint64_t left_out = 0;
  };
  void WriteFields(JsonWriter& writer, const probe::Probe& probe,
                   const std::vector<probe::State>& states) const;

  const bool json_;
  const probe::TextStyle style_;
  const Limits limits_;
  std::map<std::string, Kept> kept_;  // by probe
  size_t kept_bytes_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace gputap

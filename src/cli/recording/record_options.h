#pragma once

#include "base/file.h"
#include "cli/verb.h"
#include "probe/results.h"
#include "record/options.h"

namespace gputap {

// What `record` and `start` both take.
struct RecordArguments {
  RecordOptions options;
  std::vector<std::string> sources;
  std::vector<std::string> probes, settings;
  std::string probe_results;
  probe::TextStyle style;
  std::string format;
  std::string export_path;
  bool json = false;
  bool may_export = false;
  Fd name_claim;  // keeps other recorders from choosing the same name

  void Declare(Options& declare);
  void DeclareWayIn(Options& declare);
  // Fills in what was left out, and fails before the job is touched where the output cannot be
  // made.
  Status Complete();
};

Option& DeclarePids(Options& declare, std::vector<pid_t>& pids, std::string help);

}  // namespace gputap

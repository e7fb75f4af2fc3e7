#pragma once

#include "cli/probing/probe_console.h"

namespace gputap {

// Runs a probe over captures or traces, and prints what it says. With `output`, also writes the
// capture as the probe leaves it.
Result<probe::States> RunProbeOnFiles(const std::vector<probe::Probe>& probes,
                                      const std::vector<std::string>& paths, ProbeConsole& console,
                                      const std::string& output, bool force);

}  // namespace gputap

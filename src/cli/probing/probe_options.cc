#include "cli/probing/probe_options.h"

#include "base/remedy.h"

namespace gputap {

Status PrepareForProbes(RecordOptions& options) {
  const auto bad = [](const char* cause, const char* fix) { return Error{cause, fix}.AsUsage(); };
  const probe::Needs needs = NeedsOf(options.probes);
  const auto calls = [&](int32_t helper) { return needs.helpers.contains(helper); };
  if (!options.EntersJob())
    return bad("a probe has to enter the job", "use --trace default,counters");
  if (options.budget > 0) return bad("--budget and --probe exclude each other", "use one of them");
  if (needs.StartsOrStops() &&
      (options.flight.keep || options.CountsSteps() || options.start_on || options.stop_on)) {
    return bad("the probe starts or stops the recording itself",
               "leave out --flight and the triggers");
  }
  // The recorder finds steps in what is recorded.
  if (needs.hooks.contains(bpf::Hook::kStep)) options.sources |= InfoOf(bpf::Hook::kStep).sources;

  if (calls(GPUTAP_HELPER_DUMP) && options.flight.keep && !options.flight.rules) {
    // The probe takes the place of the usual rule for slow steps.
    TRY(options.flight.rules.emplace().Add("hang"));
    TRY(options.flight.rules->Add("exit"));
  }
  if (calls(GPUTAP_HELPER_DUMP) && !options.flight.keep)
    PrintWarning(fmt::format("the probe's dumps write no file without: {}",
                             TextOf(Remedy::kProbeWithFlightRecorder)));
  if (options.only_probes && (needs.StartsOrStops() || calls(GPUTAP_HELPER_TRACE_ON) ||
                              calls(GPUTAP_HELPER_TRACE_OFF) || calls(GPUTAP_HELPER_DROP))) {
    PrintWarning(
        "the probe steers a capture, and there is none without: gputap record --probe PROBE");
  }
  return {};
}

}  // namespace gputap

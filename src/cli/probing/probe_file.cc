#include "cli/probing/probe_file.h"

#include <algorithm>

#include "capture/writer.h"
#include "cli/inputs.h"
#include "model/steps/steps.h"
#include "probe/replay.h"

namespace gputap {
namespace {

class FileAudience final : public probe::Audience {
 public:
  FileAudience(const Capture& capture, ProbeConsole& console, bool writes)
      : capture_(capture), console_(console), writes_(writes) {}

  void OnMessage(const probe::Message& message) override {
    constexpr size_t kBuffer = 1 << 16;
    if (printed_.ok()) text_ += console_.Take(message, capture_.processes.size() > 1);
    if (text_.size() > kBuffer) (void)Flush();
  }

  void OnTrouble(uint32_t process, std::string_view text) override {
    (void)Flush();
    if (capture_.processes.size() == 1) return PrintWarning(text);
    PrintWarning(fmt::format("process {}: {}", capture_.processes[process].pid, text));
  }

  void OnNeverStarted(uint32_t process) override {
    if (writes_) OnTrouble(process, "no probe started the recording, so it is empty");
  }

  Status Flush() {
    if (printed_.ok()) printed_ = PrintResult(std::exchange(text_, {}));
    return printed_;
  }

 private:
  const Capture& capture_;
  ProbeConsole& console_;
  const bool writes_;
  std::string text_;
  Status printed_;
};

// A count of zero would otherwise pass for a finding.
void WarnOfMissingEvents(const probe::Needs& needs, const Capture& capture) {
  using enum bpf::Hook;
  const auto wants = [&](bpf::Hook a, bpf::Hook b) {
    return needs.hooks.contains(a) || needs.hooks.contains(b);
  };
  const auto has = [&](RangeKind kind) {
    return std::ranges::count(capture.ranges, kind, &Range::kind) > 0;
  };
  if (wants(kAlloc, kFree) && std::ranges::none_of(capture.memory, &MemoryEvent::address))
    PrintWarning("the file has no addresses of allocations; record with --trace memory");
  if (wants(kOpBegin, kOpEnd) && !has(RangeKind::kOperator)) {
    PrintWarning(has(RangeKind::kBackward)
                     ? "the hooks for operators see only backward nodes in this file; for the "
                       "rest, record with --trace ops"
                     : "the file has no operators; record with --trace ops");
  }
  if ((wants(kCallEnter, kCallExit) || wants(kLaunch, kLaunch)) && capture.calls.empty())
    PrintWarning("the file has no CUDA calls");
}

void WarnOfIdleHelpers(const probe::Needs& needs) {
  if (needs.helpers.contains(GPUTAP_HELPER_TRACE_ON) ||
      needs.helpers.contains(GPUTAP_HELPER_TRACE_OFF)) {
    PrintWarning(
        "switching sources has no effect over a file; it needs: gputap record --probe PROBE");
  }
  if (needs.helpers.contains(GPUTAP_HELPER_DUMP))
    PrintWarning(
        "the probe's dumps write no file without: gputap record --flight 10s --probe PROBE");
}

}  // namespace

Result<probe::States> RunProbeOnFiles(const std::vector<probe::Probe>& probes,
                                      const std::vector<std::string>& paths, ProbeConsole& console,
                                      const std::string& output, bool force) {
  if (!output.empty()) TRY(CheckMayWrite(output, force));
  Capture capture = TRY(OpenInputs(paths));
  const probe::Needs needs = NeedsOf(probes);
  WarnOfMissingEvents(needs, capture);
  WarnOfIdleHelpers(needs);
  std::map<std::string, std::vector<ProcessSteps>> steps_by_marker;
  const auto find_steps = [&](uint32_t process, const std::string& marker) {
    auto [known, is_new] = steps_by_marker.try_emplace(marker);
    if (is_new) known->second = FindSteps(capture, marker);
    std::vector<gputap_step> steps;
    for (const Step& step : known->second[process].list)
      steps.push_back({step.start, step.end, step.duration(), steps.size() + 1, step.kind});
    return steps;
  };
  FileAudience audience(capture, console, !output.empty());
  probe::States states = TRY(probe::Replay(probes, capture, find_steps, audience));
  TRY(audience.Flush());
  if (!output.empty()) {
    Finish(capture);
    TRY(WriteCapture(capture, output, force));
  }
  return states;
}

}  // namespace gputap

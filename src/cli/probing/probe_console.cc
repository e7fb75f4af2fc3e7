#include "cli/probing/probe_console.h"

#include <algorithm>
#include <ranges>

namespace gputap {

void DeclareSettings(Options& options, std::vector<std::string>& settings) {
  options.Texts("--set", "NAME=VALUE", settings, "Set a probe's parameter; may be given again");
}

bool HasFault(const probe::States& states) {
  return std::ranges::any_of(states | std::views::join,
                             [](const probe::State& s) { return s.fault.has_value(); });
}

std::string ProbeConsole::Take(const probe::Message& message, bool with_pid) {
  if (!json_) return MessageText(message, with_pid, style_);
  Kept& kept = kept_[message.probe];
  if (kept.events.size() == limits_.events || kept_bytes_ > limits_.bytes) {
    ++kept.left_out;
    ++left_out_;
    return "";
  }
  JsonWriter writer(false);
  WriteJson(writer, message);
  kept_bytes_ += kept.events.emplace_back(writer.Take()).size();
  return "";
}

std::string ProbeConsole::Results(const std::vector<probe::Probe>& probes,
                                  const probe::States& states) const {
  if (!json_) return StatesText(probes, states, style_);
  JsonWriter writer;
  WriteFields(writer.BeginObject().Field("schema", 1), probes[0], states[0]);
  return writer.End().Take();
}

void ProbeConsole::WriteProbes(JsonWriter& writer, const std::vector<probe::Probe>& probes,
                               const probe::States& states) const {
  writer.Key("probes").BeginArray();
  for (size_t i = 0; i < states.size(); ++i) {
    WriteFields(writer.BeginObject(), probes[i], states[i]);
    writer.End();
  }
  writer.End();
}

void ProbeConsole::WriteFields(JsonWriter& writer, const probe::Probe& probe,
                               const std::vector<probe::State>& states) const {
  probe::WriteFields(writer, probe, states);
  const auto kept = kept_.find(probe.name);
  writer.Key("events").BeginArray();
  if (kept != kept_.end()) {
    for (const std::string& event : kept->second.events) writer.Raw(event);
  }
  writer.End().Field("events_left_out", kept == kept_.end() ? 0 : kept->second.left_out);
}

}  // namespace gputap

#include "cli/probing/probe_results_file.h"

#include "base/output_file.h"
#include "base/text.h"

namespace gputap {

void ProbeResultsFile::Take(const probe::Message& message, bool with_pid) {
  const uint64_t left_out = json_.left_out();
  json_.Take(message, with_pid);
  if (json_.left_out() == left_out) text_ += MessageText(message, with_pid, style_);
}

Status ProbeResultsFile::Write(const std::string& path, bool force,
                               const std::vector<probe::Probe>& probes,
                               const probe::States& states) const {
  std::string text = text_;
  if (json_.left_out()) text += fmt::format("... and {} more\n", FormatCount(json_.left_out()));
  JsonWriter json(false);
  json.BeginObject().Field("schema", 1).Field("text", text + StatesText(probes, states, style_));
  json_.WriteProbes(json, probes, states);
  OutputFile file = TRY(OutputFile::Create(path, force));
  file.Write(json.End().Take());
  return file.Commit();
}

}  // namespace gputap

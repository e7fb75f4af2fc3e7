#include "cli/option_values.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/export_formats.h"
#include "probe/open.h"
#include "record/options.h"

namespace gputap {
namespace {

std::vector<Completion> Listed(std::string_view names) {
  std::vector<Completion> found;
  for (const std::string_view name : Split(names, ',')) found.emplace_back(std::string(Trim(name)));
  return found;
}

// A shell offers no files of its own beside these. It has to quote odd names, so those are left to
// it.
std::vector<Completion> Probes() {
  std::vector<Completion> found;
  for (const probe::BuiltIn& one : probe::ListBuiltIns()) found.emplace_back(one.name, one.summary);
  for (const std::string& name : ListDirectory(".")) {
    if (Contains(Lower(name), ".bpf.") && ShellQuote(name) == name && !Contains(name, ":"))
      found.emplace_back(name);
  }
  return found;
}

}  // namespace

std::vector<Completion> ValuesOf(const Option& option) {
  const std::string_view name = Split(option.names, ',').back();
  if (name == "--format") return Listed(ExportFormatNames());
  if (name == "--trace") return Listed(SourceNames(UINT32_MAX) + ",default,all");
  if (name == "--probe" || name == "PROBE") return Probes();
  if (name == "--dump-on") return Listed("hang,oom,exit,signal");
  if (name == "--activity") return Listed("auto,gpm,pm-sampling");
  if (name == "SHELL") return Listed("bash,zsh,fish");
  return {};
}

}  // namespace gputap

#include "base/output_file.h"
#include "base/text.h"
#include "base/text_table.h"
#include "bpf/disassemble.h"
#include "cli/inputs.h"
#include "cli/probing/probe_console.h"
#include "probe/open.h"
#include "probe/value_text.h"

namespace gputap {
namespace {

using probe::Probe;

const char* TypeOf(const bpf::MapSpec& map) {
  return map.type == bpf::MapSpec::Type::kHash ? "hash" : "array";
}

std::string Summary(const Probe& probe) {
  TextTable table({"kind", "name", "detail"});
  for (const Probe::HandlerName& handler : probe.handlers)
    table.Add({"hook", std::string(handler.function), std::string(handler.section)});
  for (const probe::Value& parameter : ParametersOf(probe).items)
    table.Add({"parameter", parameter.name, Brief(parameter)});
  for (const Probe::Variable& variable : probe.variables) {
    if (!variable.is_parameter)
      table.Add({"global", std::string(variable.name), FormatBytes(variable.size)});
  }
  for (size_t i = 0; i < probe.maps.size(); ++i) {
    const bpf::MapSpec& map = probe.image.maps[i];
    table.Add({"map", std::string(probe.maps[i].name),
               fmt::format("{} of {} entries", TypeOf(map), FormatCount(map.capacity))});
  }
  return fmt::format("{} is accepted: {} instructions, and up to {} of state.\n{}",
                     Printable(probe.name), FormatCount(probe.image.code.size()),
                     FormatBytes(static_cast<double>(probe.image.StateBytes())), table.Render());
}

std::string Listing(const Probe& probe) {
  std::string text;
  const std::vector<bpf::Instruction>& code = probe.image.code;
  uint32_t start = 0, last_line = 0;
  for (uint32_t pc = 0; pc < code.size(); pc += code[pc].opcode == bpf::kLoadWide ? 2 : 1) {
    if (const auto function = probe.functions.find(pc); function != probe.functions.end()) {
      text += fmt::format("\n{}:\n", Printable(function->second));
      start = pc;
    }
    if (const auto* line = probe.LineOf(pc);
        line && line->number != std::exchange(last_line, line->number))
      text += fmt::format("  ; {}: {}\n", line->number, Printable(Trim(line->text)));
    text += fmt::format("{:6}  {}\n", pc - start, bpf::Disassemble(code, pc));
  }
  return text;
}

std::string ToJson(const Probe& probe) {
  JsonWriter json;
  json.BeginObject().Field("schema", 1).Field("probe", probe.name).Field("ok", true);
  json.Field("instructions", probe.image.code.size())
      .Field("state_bytes", probe.image.StateBytes());
  json.Key("hooks").BeginArray();
  for (size_t i = 0; i < probe.handlers.size(); ++i) {
    const bpf::Handler& handler = probe.image.handlers[i];
    json.BeginObject().Field("function", probe.handlers[i].function);
    json.Field("hook", InfoOf(handler.hook).name).Field("pattern", handler.pattern).End();
  }
  WriteJson(json.End().Key("parameters"), ParametersOf(probe));
  json.Key("maps").BeginArray();
  for (size_t i = 0; i < probe.maps.size(); ++i) {
    json.BeginObject().Field("name", probe.maps[i].name).Field("type", TypeOf(probe.image.maps[i]));
    json.Field("max_entries", probe.image.maps[i].capacity).End();
  }
  return json.End().End().Take();
}

class ProbeCheckVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"probe check", "Compile and check a probe, without running it",
            "gputap probe check mine.bpf.c\n"
            "gputap probe check mine.bpf.c -o mine.bpf.o"};
  }

  void Declare(Options& options) override {
    options.Text("PROBE", "", word_, "A built-in's name, a .bpf.c or a .bpf.o").Required();
    DeclareSettings(options, settings_);
    options.Flag("--disassemble", disassemble_, "List the instructions, with their source lines");
    options.Text("-o,--output", "FILE", output_, "Keep the object, for a machine without clang");
    options.Flag("-f,--force", force_, "Overwrite an existing file");
    options.Flag("--json", json_, "Print JSON");
  }

  Result<int> Run() override {
    if (output_ == "-")
      return Fail("-o - leaves no room for the verdict").WithFix("name a file").AsUsage();
    TRY(CheckIsNoInput(output_, {word_}));
    const Result<std::vector<Probe>> probes = probe::OpenProbes({word_}, settings_);
    if (!probes.ok() && json_) {
      JsonWriter json;
      json.BeginObject().Field("schema", 1).Field("probe", word_).Field("ok", false);
      TRY(PrintResult(
          json.Field("error", probes.error().cause).Field("fix", probes.error().fix).End().Take()));
    }
    if (!probes.ok()) return probes.error();
    const Probe& probe = probes->front();
    if (!output_.empty()) {
      OutputFile file = TRY(OutputFile::Create(output_, force_));
      file.Write(*probe.object);
      TRY(file.Commit());
    }
    TRY(PrintResult(json_ ? ToJson(probe) : Summary(probe) + (disassemble_ ? Listing(probe) : "")));
    return 0;
  }

 private:
  std::string word_, output_;
  std::vector<std::string> settings_;
  bool disassemble_ = false, force_ = false, json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeProbeCheckVerb() { return std::make_unique<ProbeCheckVerb>(); }

}  // namespace gputap

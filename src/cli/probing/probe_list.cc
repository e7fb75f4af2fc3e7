#include "base/text.h"
#include "cli/verb.h"
#include "probe/open.h"
#include "probe/value_reader.h"
#include "probe/value_text.h"

namespace gputap {
namespace {

class ProbeListVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"probe list",
            "Probes are eBPF programs that run in a job or over a trace; list those built in",
            "gputap probe list"};
  }

  void Declare(Options& options) override { options.Flag("--json", json_, "Print JSON"); }

  Result<int> Run() override {
    const std::vector<probe::BuiltIn> built_ins = probe::ListBuiltIns();
    if (built_ins.empty())
      return Fail("the built-in probes are missing")
          .WithFix("keep bin/ and share/ of gputap together");
    std::string text;
    JsonWriter json;
    json.BeginObject().Field("schema", 1).Key("probes").BeginArray();
    for (const probe::BuiltIn& built_in : built_ins) {
      const probe::Value parameters = ParametersOf(TRY(probe::OpenProbes({built_in.name}, {}))[0]);
      json.BeginObject().Field("name", built_in.name).Field("summary", built_in.summary);
      WriteJson(json.Field("source", built_in.source_path).Key("parameters"), parameters);
      json.End();
      text += fmt::format("{:17}{}\n", Printable(built_in.name), Printable(built_in.summary));
      for (const probe::Value& parameter : parameters.items) {
        std::string value = Brief(parameter);
        if (parameter.kind == probe::Value::Kind::kNumber) std::erase(value, ' ');
        text += fmt::format("{:19}--set {}={}\n", "", parameter.name, value);
      }
    }
    text += fmt::format("\nTheir source is in {}\n", Printable(DirName(built_ins[0].source_path)));
    TRY(PrintResult(json_ ? json.End().End().Take() : text));
    return 0;
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeProbeListVerb() { return std::make_unique<ProbeListVerb>(); }

}  // namespace gputap

#include "cli/inputs.h"
#include "cli/probing/probe_file.h"
#include "cli/probing/probe_options.h"
#include "cli/recording/record_console.h"
#include "probe/open.h"

namespace gputap {
namespace {

class ProbeRunVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"probe run", "Run a probe inside a running job, or over a capture or trace",
            "gputap probe run kernel-time -p 4242 -d 5s\n"
            "gputap probe run slow-sync -p 4242 --set threshold=2ms\n"
            "gputap probe run mine.bpf.c --on train.gputap"};
  }

  void Declare(Options& options) override {
    RecordOptions& live = arguments_.options;
    options.Text("PROBE", "", word_, "A built-in's name, a .bpf.c or a .bpf.o").Required();
    DeclareSettings(options, arguments_.settings);
    options.Group("In a job");
    DeclarePids(options, live.pids, "A running job, or its launcher; may be given again");
    options.Flag("--all", live.all, "Every process that uses a GPU");
    options.Duration("-d,--duration", live.duration, "Run for this long, and not until Ctrl-C");

    options.Group("Over a file");
    options.Texts("--on", "FILE", files_, "A capture, a trace or a folder; may be given again");
    options.Text("-o,--output", "FILE", output_,
                 "Write it again as a capture, with the probe's marks and without what it drops");
    options.Flag("-f,--force", force_, "Overwrite an existing file");
    options.Group("Output");
    options.Count("--top", top_, "Print this many entries of each map (20); 0 for all");
    options.Flag("--per-process", arguments_.style.each_process, "Print each process, not the sum");
    options.Flag("--json", arguments_.json, "Print one JSON object at the end");
    arguments_.DeclareWayIn(options);
  }

  Result<int> Run() override {
    TRY(CheckUsage());
    arguments_.style.top = top_ ? top_ : SIZE_MAX;
    arguments_.options.probes = TRY(probe::OpenProbes({word_}, arguments_.settings));
    return files_.empty() ? RunInJob() : RunOnFiles();
  }

 private:
  Status CheckUsage() const {
    const auto bad = [](const char* cause, const char* fix) { return Error{cause, fix}.AsUsage(); };
    const RecordOptions& live = arguments_.options;
    if (const int ways = !live.pids.empty() + live.all + !files_.empty(); ways != 1) {
      return bad(
          ways ? "-p, --all and --on exclude each other" : "nothing to run the probe on was named",
          "use one of -p PID, --all, or --on FILE");
    }
    if (files_.empty() && !output_.empty())
      return bad("-o goes with --on", "for a capture of a job, use: gputap record --probe PROBE");
    if (!files_.empty() && live.duration != kForever)
      return bad("-d goes with a job", "leave it out");
    if (output_ == "-") return bad("-o - leaves no room for the results", "name a file");
    return files_.empty() ? live.Check() : Status();
  }

  Result<int> RunInJob() {
    arguments_.options.only_probes = true;
    TRY(PrepareForProbes(arguments_.options));
    RecordConsole console(arguments_, nullptr);
    (void)console.Register();  // Ctrl-C works without it
    return console.Run(nullptr);
  }

  Result<int> RunOnFiles() {
    TRY(CheckIsNoInput(output_, ListInputs(files_)));
    TRY(CheckIsNoInput(output_, {word_}));
    const std::vector<probe::Probe>& probes = arguments_.options.probes;
    ProbeConsole console(arguments_.json, arguments_.style);
    const probe::States states = TRY(RunProbeOnFiles(probes, files_, console, output_, force_));
    TRY(PrintResult(console.Results(probes, states)));
    return HasFault(states);
  }

  RecordArguments arguments_;
  std::string word_, output_;
  std::vector<std::string> files_;
  uint64_t top_ = probe::TextStyle().top;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Verb> MakeProbeRunVerb() { return std::make_unique<ProbeRunVerb>(); }

}  // namespace gputap

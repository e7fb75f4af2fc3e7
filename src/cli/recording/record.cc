#include "cli/recording/record_console.h"

namespace gputap {
namespace {

class RecordVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"record", "Record what a running job does on the GPU, then let it go",
            "gputap record -p 4242 -d 5s\n"
            "gputap record -p 4242 --steps 3 --trace ops\n"
            "gputap record -p 4242 --flight 10s --dump-on 'step > 2x median'\n"
            "gputap record -o start.gputap -d 30s -- python train.py"};
  }

  void Declare(Options& options) override {
    arguments_.Declare(options);
    options.Command(arguments_.options.command);
  }

  Result<int> Run() override {
    TRY(arguments_.Complete());
    std::optional<Launcher> launcher;
    if (!arguments_.options.command.empty())
      launcher.emplace(
          TRY(Launcher::Start(arguments_.options.command, arguments_.options.EntersJob())));
    RecordConsole console(arguments_, nullptr);
    (void)console.Register();  // Ctrl-C works without it
    return console.Run(launcher ? &*launcher : nullptr);
  }

 private:
  RecordArguments arguments_;
};

}  // namespace

std::unique_ptr<Verb> MakeRecordVerb() { return std::make_unique<RecordVerb>(); }

}  // namespace gputap

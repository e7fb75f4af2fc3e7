#include <poll.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/remedy.h"
#include "cli/recording/record_console.h"

namespace gputap {
namespace {

// The background recorder sends what it would print, and then this byte once it is under way.
constexpr char kUnderWay = '\0';

class StartVerb final : public Verb {
 public:
  Help Describe() const override {
    return {"start", "Record in the background, until gputap stop",
            "gputap start -p 4242\ngputap start -p 4242 --flight 10s"};
  }

  void Declare(Options& options) override { arguments_.Declare(options); }

  Result<int> Run() override {
    TRY(arguments_.Complete());
    if (arguments_.options.output == "-")
      return Fail("a background recorder needs a file").AsUsage();
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return FailErrno("cannot make a pipe");
    const Fd from_recorder(ends[0]);
    const pid_t recorder = fork();
    if (recorder == 0) return RunInBackground(Fd(ends[1]));
    close(ends[1]);
    if (recorder < 0) return FailErrno("cannot start the recorder");
    if (!TRY(Relay(from_recorder))) return 1;
    (void)WriteAll(
        STDERR_FILENO,
        fmt::format("Recording in the background as process {}.\nNext: gputap {}\n", recorder,
                    arguments_.options.flight.keep ? "status, dump or stop" : "stop"));
    if (arguments_.json) {
      TRY(PrintResult(JsonWriter()
                          .BeginObject()
                          .Field("schema", 1)
                          .Field("recorder", recorder)
                          .Field("output", arguments_.options.output)
                          .End()
                          .Take()));
    }
    return 0;
  }

 private:
  Result<int> RunInBackground(Fd to_parent) {
    setsid();
    const Fd nothing = TRY(OpenFile("/dev/null", O_RDWR));
    dup2(nothing.get(), STDIN_FILENO);
    dup2(nothing.get(), STDOUT_FILENO);
    dup2(to_parent.get(), STDERR_FILENO);
    close(to_parent.Release());
    RecordConsole console(arguments_, [&] {
      (void)WriteAll(STDERR_FILENO, {&kUnderWay, 1});
      dup2(nothing.get(), STDERR_FILENO);
    });
    TRY(console.Register());
    return console.Run(nullptr);
  }

  // False when the recorder ended instead.
  static Result<bool> Relay(const Fd& from_recorder) {
    constexpr int kLongestSilenceMs = 120'000;
    for (char text[4096];;) {
      pollfd readable{from_recorder.get(), POLLIN};
      if (poll(&readable, 1, kLongestSilenceMs) == 0)
        return Fail("the recorder has not started yet").WithFix("{}", TextOf(Remedy::kSeeStatus));
      const ssize_t size = read(from_recorder.get(), text, sizeof text);
      if (size <= 0) return false;
      const bool under_way = text[size - 1] == kUnderWay;
      (void)WriteAll(STDERR_FILENO, {text, static_cast<size_t>(size - under_way)});
      if (under_way) return true;
    }
  }

  RecordArguments arguments_;
};

}  // namespace

std::unique_ptr<Verb> MakeStartVerb() { return std::make_unique<StartVerb>(); }

}  // namespace gputap

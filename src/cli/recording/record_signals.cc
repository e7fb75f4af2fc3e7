#include "cli/recording/record_signals.h"

#include <unistd.h>

#include "base/text.h"
#include "record/control/registry.h"

namespace gputap {
namespace {

std::atomic<Listener*> listening{nullptr};
std::atomic<pid_t> launched{0};
char job_status_path[32];

// Runs in a signal handler, so it allocates nothing.
bool JobCatches(int signal) {
  char text[8192];
  const Fd status(open(job_status_path, O_RDONLY | O_CLOEXEC));
  const std::string_view all(text, std::max<ssize_t>(0, read(status.get(), text, sizeof text)));
  constexpr std::string_view kField = "\nSigCgt:\t";
  const size_t at = all.find(kField);
  uint64_t mask = 0;
  if (at != all.npos) std::from_chars(text + at + kField.size(), text + all.size(), mask, 16);
  return mask >> (signal - 1) & 1;
}

// The terminal signals a launched job by itself. Schedulers ask for a checkpoint with SIGUSR1 or
// SIGUSR2, but those would kill a job that has no handler.
bool IsForJob(int signal, const siginfo_t& info) {
  if (launched <= 0 || info.si_code == SI_KERNEL) return false;
  if (signal == kDumpSignal || signal == kStopSignal)
    return info.si_code != SI_QUEUE && JobCatches(signal);
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

void OnSignal(int signal, siginfo_t* info, void*) {
  const int saved = errno;
  const bool for_job = IsForJob(signal, *info);
  if (Listener* listener = listening) {
    if (signal == kDumpSignal) listener->dump = true;
    if ((signal == kStopSignal && !for_job) || signal == SIGHUP)
      listener->stops = std::max(listener->stops.load(), 1);
    if (signal == SIGINT || signal == SIGTERM) ++listener->stops;
  }
  if (for_job) kill(launched, signal);
  errno = saved;
}

void Catch(int signal) {
  struct sigaction action{}, before{};
  action.sa_sigaction = OnSignal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, &before);
  if (signal == SIGHUP && before.sa_handler == SIG_IGN)
    sigaction(signal, &before, nullptr);  // nohup
}

}  // namespace

// A closed pipe or a full file must end in an error and a release, so those are caught as well.
void CatchSignals(Listener& listener) {
  listening = &listener;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, kDumpSignal, kStopSignal, SIGPIPE, SIGXFSZ})
    Catch(signal);
}

void PassSignalsOn(pid_t job) {
  *fmt::format_to(job_status_path, "/proc/{}/status", job).out = 0;
  launched = job;
  Catch(SIGQUIT);
}

void ForgetListener() {
  listening = nullptr;
  launched = 0;
}

}  // namespace gputap

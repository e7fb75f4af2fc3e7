#include "attach/inner_pid.h"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/preflight.h"
#include "base/text.h"

namespace gputap {
namespace {

// 0 where the process is gone, or we may not look.
ino_t PidNamespace(pid_t pid) {
  struct stat info{};
  return stat(ProcPath(pid, "ns/pid").c_str(), &info) == 0 ? info.st_ino : 0;
}

pid_t InnerPid(pid_t pid) { return static_cast<pid_t>(ProcStatus::Of(pid).Or({}).Last("NSpid")); }

Result<pid_t> FindInContainer(pid_t host, pid_t inner) {
  const ino_t container = PidNamespace(host);
  if (!container) TRY(CheckAccess(host));
  if (!container || container == PidNamespace(getpid())) {
    return Fail("process {} is in no container with pids of its own", host)
        .WithFix("put the host's pid of a process inside it before the colon");
  }
  for (const pid_t pid : ListProcesses()) {
    if (PidNamespace(pid) == container && InnerPid(pid) == inner) return pid;
  }
  return Fail("the container of process {} has no process {} that we may see", host, inner)
      .WithFix("find its pid with ps in the container, and run gputap as its user or root");
}

}  // namespace

Result<pid_t> ResolvePid(std::string_view word) {
  const auto number = [](std::string_view text) {
    return ParseNumber<pid_t>(Trim(text)).value_or(0);
  };
  const size_t colon = word.find(':');
  const bool in_container = colon != std::string_view::npos;
  const pid_t host = number(word.substr(0, colon));
  const pid_t inner = in_container ? number(word.substr(colon + 1)) : host;
  if (host <= 0 || inner <= 0)
    return Fail("'{}' is not a pid", word).WithFix("find it with nvidia-smi or ps");
  return in_container ? FindInContainer(host, inner) : host;
}

Error SuggestOuterPids(Error error, pid_t pid) {
  std::vector<pid_t> outer = FindGpuProcesses(0);
  std::erase_if(outer, [&](pid_t other) { return other == pid || InnerPid(other) != pid; });
  if (outer.empty()) return error;
  return error.WithFix("if you mean the GPU job with that pid in a container, use -p {}",
                       fmt::join(outer, " or -p "));
}

}  // namespace gputap

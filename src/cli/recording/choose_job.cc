#include "cli/recording/choose_job.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "attach/preflight.h"
#include "base/file.h"
#include "base/rank.h"
#include "record/session/describe.h"

namespace gputap {
namespace {

pid_t ParentOf(pid_t pid) { return static_cast<pid_t>(ProcStatus::Of(pid).Or({}).First("PPid")); }

bool IsOneOfSeveralRanks(pid_t pid) {
  return FirstNumberAmong(kWorldSizeVariables,
                          [&](const char* name) { return InitialVariable(pid, name); }) > 1;
}

// The pid that stands for its whole job. Ranks and the workers of multiprocessing belong to their
// launcher, and any process to an ancestor that uses a GPU too.
pid_t JobOf(pid_t pid, const std::vector<pid_t>& gpu_processes) {
  constexpr int kDeepestFamily = 256;
  pid_t top = pid;
  for (int depth = 0; pid > 1 && depth < kDeepestFamily; ++depth, pid = ParentOf(pid)) {
    if (std::ranges::count(gpu_processes, pid)) top = pid;
  }
  const pid_t parent = ParentOf(top);
  const bool has_launcher = IsOneOfSeveralRanks(top) ||
                            Contains(ReadFile(ProcPath(top, "cmdline")).Or(""), "multiprocessing");
  const auto is_sibling = [&](pid_t other) { return other != top && ParentOf(other) == parent; };
  return parent > 0 && has_launcher && std::ranges::any_of(gpu_processes, is_sibling) ? parent
                                                                                      : top;
}

}  // namespace

Result<std::vector<pid_t>> OnlyGpuJob() {
  std::vector<pid_t> pids = FindGpuProcesses(0);
  std::erase_if(pids, [](pid_t pid) {
    return geteuid() && ProcStatus::Of(pid).Or({}).First("Uid") != geteuid();
  });
  std::map<pid_t, std::vector<pid_t>> jobs;
  for (const pid_t pid : pids) jobs[JobOf(pid, pids)].push_back(pid);
  if (jobs.empty()) return NoGpuProcessError();
  if (jobs.size() == 1) return pids;
  std::vector<std::string> choices;
  for (const auto& [job, members] : jobs) {
    choices.push_back(
        fmt::format("-p {} ({}{})", job, CommandOf(members[0]),
                    members.size() > 1 ? fmt::format(", {} processes", members.size()) : ""));
  }
  return Fail("{} jobs use a GPU", jobs.size()).WithFix("choose one: {}", fmt::join(choices, ", "));
}

}  // namespace gputap

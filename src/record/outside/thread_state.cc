#include "record/outside/thread_state.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "attach/cgroup.h"
#include "attach/process.h"
#include "base/text.h"

namespace gputap {
namespace {

std::string SystemCallName(int number) {
#define NAME(call)    \
  {                   \
    SYS_##call, #call \
  }
  static constexpr std::pair<int, const char*> kNames[] = {NAME(read),
                                                           NAME(write),
                                                           NAME(open),
                                                           NAME(close),
                                                           NAME(stat),
                                                           NAME(fstat),
                                                           NAME(lstat),
                                                           NAME(poll),
                                                           NAME(mmap),
                                                           NAME(mprotect),
                                                           NAME(munmap),
                                                           NAME(ioctl),
                                                           NAME(pread64),
                                                           NAME(pwrite64),
                                                           NAME(readv),
                                                           NAME(writev),
                                                           NAME(select),
                                                           NAME(sched_yield),
                                                           NAME(mremap),
                                                           NAME(msync),
                                                           NAME(madvise),
                                                           NAME(pause),
                                                           NAME(nanosleep),
                                                           NAME(sendfile),
                                                           NAME(connect),
                                                           NAME(accept),
                                                           NAME(sendto),
                                                           NAME(recvfrom),
                                                           NAME(sendmsg),
                                                           NAME(recvmsg),
                                                           NAME(clone),
                                                           NAME(vfork),
                                                           NAME(wait4),
                                                           NAME(semop),
                                                           NAME(fcntl),
                                                           NAME(flock),
                                                           NAME(fsync),
                                                           NAME(fdatasync),
                                                           NAME(rename),
                                                           NAME(mkdir),
                                                           NAME(unlink),
                                                           NAME(rt_sigtimedwait),
                                                           NAME(mlock),
                                                           NAME(sync),
                                                           NAME(futex),
                                                           NAME(io_getevents),
                                                           NAME(getdents64),
                                                           NAME(restart_syscall),
                                                           NAME(clock_nanosleep),
                                                           NAME(epoll_wait),
                                                           NAME(waitid),
                                                           NAME(openat),
                                                           NAME(newfstatat),
                                                           NAME(pselect6),
                                                           NAME(ppoll),
                                                           NAME(epoll_pwait),
                                                           NAME(fallocate),
                                                           NAME(accept4),
                                                           NAME(preadv),
                                                           NAME(statx),
                                                           {426, "io_uring_enter"},
                                                           {435, "clone3"},
                                                           {441, "epoll_pwait2"},
                                                           {-1, "page fault"}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return fmt::format("system call {}", number);
}

std::string Reread(const Fd& fd) {
  char text[256];
  return {text, static_cast<size_t>(std::max<ssize_t>(pread(fd.get(), text, sizeof text, 0), 0))};
}

}  // namespace

// A quota may be set on any cgroup above the process.
ThrottleWatch::ThrottleWatch(pid_t pid) {
  for (const CgroupFolder& folder : CgroupFoldersOf(pid, "cpu")) {
    const std::string path = folder.path + "/cpu.stat";
    if (Contains(ReadFile(path).Or(""), "nr_throttled")) paths_.push_back(path);
  }
  IsThrottling(MonotonicNow());
  grew_at_ = 0;
}

bool ThrottleWatch::IsThrottling(Nanos now) {
  constexpr std::string_view kKey = "nr_throttled ";
  if (now - read_at_ > 20 * kMillisecond) {
    read_at_ = now;
    uint64_t count = 0;
    for (const std::string& path : paths_) {
      const std::string stat = ReadFile(path).Or("");
      for (const std::string_view line : Split(stat, '\n')) {
        if (line.starts_with(kKey))
          count += ParseNumber<uint64_t>(line.substr(kKey.size())).value_or(0);
      }
    }
    if (count > std::exchange(count_, count)) grew_at_ = now;
  }
  return grew_at_ && now - grew_at_ < kSecond;
}

ThreadWatch::ThreadWatch(pid_t pid, pid_t tid)
    : system_call_(OpenFile(TaskPath(pid, tid, "syscall")).Or({})),
      stat_(OpenFile(TaskPath(pid, tid, "stat")).Or({})),
      schedule_(OpenFile(TaskPath(pid, tid, "schedstat")).Or({})) {}

// /proc calls a thread running whether or not it has a CPU. Its time in the queue is counted only
// once it gets one, and its CPU time only at the scheduler's ticks, of up to 10 ms.
bool ThreadWatch::LacksCpu(Nanos now) {
  constexpr Nanos kLongerThanATick = 12 * kMillisecond;
  const std::string text = Reread(schedule_);
  const std::vector<std::string_view> words = Split(text, ' ');
  if (words.size() < 3) return false;
  times_run_ = ParseNumber<uint64_t>(Trim(words[2])).value_or(0);
  const uint64_t cpu_time = ParseNumber<uint64_t>(words[0]).value_or(0);
  const uint64_t queue_time = ParseNumber<uint64_t>(words[1]).value_or(0);
  const auto queued = static_cast<Nanos>(queue_time - std::exchange(queue_time_, queue_time));
  const Nanos before = std::exchange(read_at_, now);
  if (cpu_time != std::exchange(cpu_time_, cpu_time) || !cpu_time) ran_at_ = now;
  return before && (queued * 2 > now - before || now - ran_at_ > kLongerThanATick);
}

ThreadWatch::Reading ThreadWatch::Read(Nanos now) {
  const bool lacks_cpu = LacksCpu(now);
  const HostState runnable = lacks_cpu ? HostState::kWaitingForCpu : HostState::kRunning;
  const std::string call = Reread(system_call_);
  if (call.starts_with("running")) return {runnable};
  const std::string stat = Reread(stat_);
  const size_t name_end = stat.rfind(") ");
  const char letter = name_end == std::string::npos ? 'X' : stat.c_str()[name_end + 2];
  if (letter == 'X' || letter == 'Z') return {};
  if (letter == 'R' && call.empty()) return {runnable};
  ran_at_ = now;
  if (letter == 'T' || letter == 't') return {HostState::kStopped};
  // NUMBER, its six arguments unless it is -1, SP, PC.
  const std::vector<std::string_view> words = Split(Trim(call), ' ');
  if (words.size() < 3) return {HostState::kBlocked};
  const auto address = [&](size_t i) {
    return ParseNumber<uint64_t>(words[i].substr(std::min<size_t>(2, words[i].size())), 16)
        .value_or(0);
  };
  const int number = ParseNumber<int>(words[0]).value_or(-1);
  // A wait that Linux has resumed after a stop still has its arguments.
  const bool may_be_futex = number == SYS_futex || number == SYS_restart_syscall;
  return {.state = HostState::kBlocked,
          .system_call = SystemCallName(number),
          .pc = address(words.size() - 1),
          .sp = address(words.size() - 2),
          .futex = may_be_futex ? address(1) : 0,
          .times_run = times_run_};
}

}  // namespace gputap

// What /proc says of another process. Any of it may be gone or have changed a moment later.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"

namespace gputap {

std::string ProcPath(pid_t pid, std::string_view name);
std::string TaskPath(pid_t pid, pid_t tid, std::string_view name);

// /proc/PID/status, or that of a thread.
class ProcStatus {
 public:
  static Result<ProcStatus> Of(pid_t id);

  std::string_view Text(std::string_view key) const;  // empty when absent
  // The first and last of a field's numbers, or 0.
  uint64_t First(std::string_view key, int base = 10) const;
  uint64_t Last(std::string_view key) const;

  char State() const { return Text("State").empty() ? '?' : Text("State")[0]; }
  bool IsDead() const { return State() == 'Z' || State() == 'X'; }

 private:
  std::string text_;
};

struct Mapping {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  bool executable = false;
  bool deleted = false;
  std::string path;  // in the process's own mount namespace
};

std::vector<Mapping> ParseMappings(std::string_view text);
Result<std::vector<Mapping>> ReadMappings(pid_t pid);

// The first mapping of a file whose name starts so, or null.
const Mapping* FindLibrary(const std::vector<Mapping>& mappings, std::string_view prefix);
const Mapping* FindAddress(const std::vector<Mapping>& mappings, uint64_t address);

// A mapped file as we can open it, whatever the process's root is.
std::string ReachablePath(pid_t pid, std::string_view path);

std::vector<pid_t> ListProcesses();
std::vector<pid_t> ListThreads(pid_t pid);
std::string ThreadName(pid_t pid, pid_t tid);

// The variable as the process had it at its start; empty when unset.
std::string InitialVariable(pid_t pid, std::string_view name);

// A forked child or a launcher has libcuda loaded too, but no context.
bool HasCudaContext(pid_t pid);

// `root` and its descendants, or with 0 all processes, where they have a CUDA context.
std::vector<pid_t> FindGpuProcesses(pid_t root);

// Fewer bytes than asked for count as a failure.
bool ReadProcessMemory(pid_t pid, uint64_t address, void* out, size_t size);
bool WriteProcessMemory(pid_t pid, uint64_t address, std::string_view bytes);

}  // namespace gputap

#include "attach/process.h"

#include <sys/uio.h>

#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/text.h"

namespace gputap {
namespace {

std::vector<pid_t> NumberedEntries(const std::string& folder) {
  std::vector<pid_t> ids;
  for (const std::string& name : ListDirectory(folder)) {
    if (const auto id = ParseNumber<pid_t>(name)) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

std::string_view TakeWord(std::string_view& line, char end = ' ') {
  const std::string_view word = line.substr(0, line.find(end));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

}  // namespace

std::string ProcPath(pid_t pid, std::string_view name) {
  return fmt::format("/proc/{}/{}", pid, name);
}
std::string TaskPath(pid_t pid, pid_t tid, std::string_view name) {
  return fmt::format("/proc/{}/task/{}/{}", pid, tid, name);
}

Result<ProcStatus> ProcStatus::Of(pid_t id) {
  ProcStatus status;
  status.text_ = "\n" + TRY(ReadFile(ProcPath(id, "status")));
  return status;
}

std::string_view ProcStatus::Text(std::string_view key) const {
  const size_t at = text_.find(fmt::format("\n{}:", key));
  if (at == std::string::npos) return "";
  std::string_view rest = std::string_view(text_).substr(at + key.size() + 2);
  return Trim(TakeWord(rest, '\n'));
}

uint64_t ProcStatus::First(std::string_view key, int base) const {
  const std::string_view text = Text(key);
  return ParseNumber<uint64_t>(text.substr(0, text.find_first_of("\t ")), base).value_or(0);
}

uint64_t ProcStatus::Last(std::string_view key) const {
  const std::string_view text = Text(key);
  return ParseNumber<uint64_t>(text.substr(text.find_last_of("\t ") + 1)).value_or(0);
}

std::vector<Mapping> ParseMappings(std::string_view text) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::vector<Mapping> mappings;
  for (std::string_view line : Split(text, '\n')) {
    const auto begin = ParseNumber<uint64_t>(TakeWord(line, '-'), 16);
    const auto end = ParseNumber<uint64_t>(TakeWord(line), 16);
    const bool executable = Contains(TakeWord(line), "x");
    const auto offset = ParseNumber<uint64_t>(TakeWord(line), 16);
    TakeWord(line);  // device
    TakeWord(line);  // inode
    if (!begin || !end || !offset || *end < *begin) continue;
    const bool deleted = line.ends_with(kDeleted);
    if (deleted) line.remove_suffix(kDeleted.size());
    mappings.push_back({*begin, *end, *offset, executable, deleted, std::string(Trim(line))});
  }
  return mappings;
}

Result<std::vector<Mapping>> ReadMappings(pid_t pid) {
  return ParseMappings(TRY(ReadFile(ProcPath(pid, "maps"))));
}

const Mapping* FindLibrary(const std::vector<Mapping>& mappings, std::string_view prefix) {
  const auto found = std::ranges::find_if(
      mappings, [&](const Mapping& m) { return BaseName(m.path).starts_with(prefix); });
  return found == mappings.end() ? nullptr : &*found;
}

const Mapping* FindAddress(const std::vector<Mapping>& mappings, uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found != mappings.end() && found->begin <= address ? &*found : nullptr;
}

std::string ReachablePath(pid_t pid, std::string_view path) {
  // For a chroot in our own mount namespace, /proc gives paths that start at our root.
  const std::string root = ReadLink(ProcPath(pid, "root")).Or("/");
  if (root != "/" && path.starts_with(root + "/")) path.remove_prefix(root.size());
  return ProcPath(pid, "root") + std::string(path);
}

std::vector<pid_t> ListProcesses() { return NumberedEntries("/proc"); }

std::vector<pid_t> ListThreads(pid_t pid) { return NumberedEntries(ProcPath(pid, "task")); }

std::string ThreadName(pid_t pid, pid_t tid) {
  return std::string(Trim(ReadFile(TaskPath(pid, tid, "comm")).Or("")));
}

std::string InitialVariable(pid_t pid, std::string_view name) {
  const std::string all = ReadFile(ProcPath(pid, "environ")).Or("");
  for (std::string_view entry : Split(all, '\0')) {
    if (TakeWord(entry, '=') == name) return std::string(entry);
  }
  return "";
}

bool HasCudaContext(pid_t pid) {
  // The driver starts this thread, and maps this device, with the first context. No fork has them.
  const auto is_driver_thread = [&](pid_t tid) { return ThreadName(pid, tid) == "cuda-EvtHandlr"; };
  const std::vector<pid_t> threads = ListThreads(pid);
  return threads.size() > 1 &&
         (std::ranges::any_of(threads, is_driver_thread) ||
          Contains(ReadFile(ProcPath(pid, "maps")).Or(""), " /dev/nvidia-uvm\n"));
}

std::vector<pid_t> FindGpuProcesses(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const pid_t pid : ListProcesses()) {
    if (const auto status = ProcStatus::Of(pid); status.ok()) {
      children.emplace(root ? status->First("PPid") : 0, pid);
    }
  }
  std::vector<pid_t> family{root};
  for (size_t i = 0; i < family.size(); ++i) {
    while (auto child = children.extract(family[i])) family.push_back(child.mapped());
  }
  std::erase_if(family, [](pid_t pid) { return !pid || !HasCudaContext(pid); });
  std::ranges::sort(family);
  return family;
}

bool ReadProcessMemory(pid_t pid, uint64_t address, void* out, size_t size) {
  const iovec ours{out, size}, theirs{reinterpret_cast<void*>(address), size};
  return process_vm_readv(pid, &ours, 1, &theirs, 1, 0) == static_cast<ssize_t>(size);
}

bool WriteProcessMemory(pid_t pid, uint64_t address, std::string_view bytes) {
  const iovec ours{const_cast<char*>(bytes.data()), bytes.size()},
      theirs{reinterpret_cast<void*>(address), bytes.size()};
  return process_vm_writev(pid, &ours, 1, &theirs, 1, 0) == static_cast<ssize_t>(bytes.size());
}

}  // namespace gputap

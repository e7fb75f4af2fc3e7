#include "record/decode/compiled_kernels.h"

#include "attach/job_file.h"
#include "frameworks/compilers.h"
#include "frameworks/frames.h"

namespace gputap {
namespace {

// The job chooses these files, and the recorder reads them between two looks at the ring.
constexpr size_t kLargestFile = 16 << 20;
constexpr size_t kMostBytes = 256 << 20;
constexpr size_t kMostFiles = 2000;
constexpr size_t kMostKernels = 100'000;

}  // namespace

void CompiledKernels::OnLaunch(StringId kernel, StackId stack) {
  if (kernel && stack && seen_.insert(uint64_t{kernel} << 32 | stack).second) LookUp(kernel, stack);
  if (seen_.size() > kMostKernels) seen_.clear();
}

const TritonSource& CompiledKernels::SourceAt(const std::string& path) {
  static const TritonSource kNothing;
  if (const auto known = sources_.find(path); known != sources_.end()) return known->second;
  if (!path.ends_with(".py") || sources_.size() == kMostFiles || bytes_read_ > kMostBytes)
    return kNothing;
  const std::string reachable =
      ProcPath(names_.pid(), path.starts_with('/') ? "root" + path : "cwd/" + path);
  const Result<Fd> file = OpenJobFile(reachable);
  const std::string text = file.ok() ? ReadFile(PathOfFd(*file), kLargestFile).Or("") : "";
  bytes_read_ += text.size();
  return sources_[path] = ReadTritonSource(text);
}

bool CompiledKernels::AddFrom(const std::string& path, StringId kernel, uint32_t launcher) {
  Capture& capture = names_.capture();
  const TritonSource& source = SourceAt(path);
  const auto found = source.kernels.find(capture.strings[kernel]);
  if (found == source.kernels.end()) return false;
  if (capture.compiled_kernels.size() < kMostKernels &&
      added_.emplace(capture.strings[capture.frames[launcher].file], found->first).second) {
    capture.compiled_kernels.push_back(
        {names_.process(), kernel, launcher, names_.Text(found->second.operators),
         names_.Text(found->second.shapes), names_.Text(path), found->second.line});
  }
  return true;
}

// It is in the file that launches it, or in a module that the file imports it from.
void CompiledKernels::LookUpByHand(StringId kernel, uint32_t launcher) {
  const Capture& capture = names_.capture();
  const std::string path = capture.strings[capture.frames[launcher].file];
  if (AddFrom(path, kernel, launcher)) return;
  const auto& imports = SourceAt(path).imports;
  const auto module = imports.find(capture.strings[kernel]);
  if (module == imports.end()) return;
  for (const std::string& candidate : PossibleFilesOfModule(module->second, path)) {
    if (AddFrom(candidate, kernel, launcher)) return;
  }
}

void CompiledKernels::LookUp(StringId kernel, StackId stack) {
  const Capture& capture = names_.capture();
  bool is_triton = false;
  for (; stack; stack = capture.stacks[stack].parent) {
    const uint32_t launcher = capture.stacks[stack].frame;
    const std::string& file = capture.strings[capture.frames[launcher].file];
    if (IsGeneratedFile(file)) {
      AddFrom(file, kernel, launcher);
      return;
    }
    is_triton |= IsTritonFile(file);
    if (OwnerOfPythonFrame(file, capture.strings[capture.frames[launcher].function], false) ==
        FrameOwner::kInternal)
      continue;
    if (is_triton) LookUpByHand(kernel, launcher);
    return;
  }
}

}  // namespace gputap

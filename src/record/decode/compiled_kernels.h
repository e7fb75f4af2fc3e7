// Looks up, in the job's own files, the kernels that it has compiled from Python: what Inductor
// fused into each, and where one that was written for Triton by hand is defined.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "frameworks/triton_sources.h"
#include "record/decode/job_names.h"

namespace gputap {

class CompiledKernels {
 public:
  explicit CompiledKernels(JobNames& names) : names_(names) {}

  void OnLaunch(StringId kernel, StackId stack);
  void ForgetNames() { seen_.clear(); }

 private:
  void LookUp(StringId kernel, StackId stack);
  void LookUpByHand(StringId kernel, uint32_t launcher);
  // False when the file does not define it.
  bool AddFrom(const std::string& path, StringId kernel, uint32_t launcher);
  const TritonSource& SourceAt(const std::string& path);

  JobNames& names_;
  std::unordered_set<uint64_t> seen_;                    // kernel and stack
  std::map<std::string, TritonSource> sources_;          // by path
  std::set<std::pair<std::string, std::string>> added_;  // the launcher's file, and the kernel
  size_t bytes_read_ = 0;
};

}  // namespace gputap

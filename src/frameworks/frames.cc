#include "frameworks/frames.h"

#include <algorithm>

#include "base/text.h"
#include "frameworks/compilers.h"
#include "frameworks/nvidia_libraries.h"
#include "frameworks/words.h"

namespace gputap {
namespace {

// Empty when the file is not in an installed package.
std::string_view PathInPackages(std::string_view file) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const size_t at = file.rfind(folder); at != std::string_view::npos)
      return file.substr(at + folder.size());
  }
  return {};
}

// PyTorch's traces cut the folder of packages off each path.
bool IsInPackage(std::string_view file, std::string_view packages) {
  const std::string_view inner = PathInPackages(file);
  return StartsWithAnyOf(inner.empty() ? file : inner, packages);
}

// "forward" of "Model.forward".
std::string_view OwnName(std::string_view function) {
  return function.substr(function.rfind('.') + 1);
}

bool IsOneOf(std::string_view name, std::string_view names) {
  return std::ranges::count(Split(names, ' '), name) > 0;
}

// Decorators and tensor subclasses put these between a line and the operator that it calls.
bool IsWrapper(std::string_view function) {
  return IsOneOf(
      OwnName(function),
      "wrapper _wrapper wrapped _wrapped wrapped_fn wrapped_func wrapped_function wrapper_fn "
      "wrapped_forward new_forward decorate_context decorate_autocast __torch_function__ "
      "__torch_dispatch__");
}

bool IsStandardLibrary(std::string_view file) {
  return ContainsAnyOf(file, "/lib/python3 /lib64/python3") ||
         IsOneOf(file, "threading.py runpy.py contextlib.py");
}

}  // namespace

FrameOwner OwnerOfPythonFrame(std::string_view file, std::string_view function, bool in_command) {
  using enum FrameOwner;
  if (IsWrapper(function) || IsInPackage(file, "torch/ triton/ jax/ jaxlib/ cupy/ numpy/"))
    return kInternal;
  if (!PathInPackages(file).empty()) return kPackage;
  // Code that was made at run time has no file, unless a person typed it.
  if (file == "<string>") return in_command && function != "launcher" ? kUser : kInternal;
  if (file.starts_with('<'))
    return StartsWithAnyOf(file, "<stdin <ipython <python-input") ? kUser : kInternal;
  return file.empty() || IsStandardLibrary(file) || IsGeneratedFile(file) ? kInternal : kUser;
}

FrameOwner OwnerOfNativeFrame(std::string_view library, std::string_view function) {
  if (function.starts_with("cudaError ")) function.remove_prefix(function.find(' ') + 1);
  const auto is_api = [&](std::string_view prefix) {
    return function.starts_with(prefix) && function.size() > prefix.size() &&
           function[prefix.size()] >= 'A' && function[prefix.size()] <= 'Z';
  };
  library = BaseName(library);
  if (StartsWithAnyOf(library,
                      "libcuda. libcudart libcupti libgputap libc. libc- libpthread libstdc++ "
                      "libtorch libc10") ||
      is_api("cu") || is_api("cuda") ||
      StartsWithAnyOf(function, "__cuda libcudart_static cudart:: __device_stub")) {
    return FrameOwner::kInternal;
  }
  return NvidiaLibraryTitle(library).empty() ? FrameOwner::kUser : FrameOwner::kPackage;
}

bool IsDataLoaderFile(std::string_view file) { return file.ends_with("utils/data/dataloader.py"); }

bool IsForwardFunction(std::string_view function) { return OwnName(function) == "forward"; }

bool IsWaitForWork(std::string_view file, std::string_view function) {
  const std::string_view name = BaseName(file);
  if (IsInPackage(file, "zmq/ uvloop/ grpc/") || name == "shm_broadcast.py") return true;
  if (!IsStandardLibrary(file)) return false;
  return IsOneOf(name, "queue.py queues.py selectors.py socket.py connection.py socketserver.py") ||
         (name == "threading.py" && OwnName(function) == "wait") ||
         (name == "thread.py" && function == "_worker");
}

std::string_view CollectiveOfFrame(std::string_view file, std::string_view function) {
  const bool is_collective = StartsWithAnyOf(function,
                                             "all_ reduce broadcast gather scatter barrier "
                                             "monitored_barrier send recv isend irecv batch_isend");
  return is_collective && file.ends_with("distributed/distributed_c10d.py") ? function : "";
}

Checkpointing CheckpointingOfFrame(std::string_view file, std::string_view function) {
  using enum Checkpointing;
  if (file.ends_with("torch/autograd/__init__.py")) return kBackward;
  if (!file.ends_with("torch/utils/checkpoint.py")) return kAsBefore;
  if (IsOneOf(OwnName(function), "recompute_fn unpack_hook backward")) return kRecomputation;
  return function == "checkpoint" ? kForward : kAsBefore;
}

bool KeepsTracebacks(std::string_view file, std::string_view function) {
  return file.ends_with("torch/fx/traceback.py") && function == "format_stack";
}

Framework FrameworkOfFile(std::string_view file) {
  const std::string_view name = BaseName(file);
  if (IsInPackage(file, "torch/") || StartsWithAnyOf(name, "libtorch libc10"))
    return Framework::kPyTorch;
  if (IsInPackage(file, "jax/ jaxlib/ jax_plugins/ flax/")) return Framework::kJax;
  return IsInPackage(file, "cupy/ cupyx/") ? Framework::kCuPy : Framework::kOther;
}

Framework FrameworkOfKernel(std::string_view kernel) {
  if (Contains(kernel, "at::native::") ||
      StartsWithAnyOf(kernel, "triton_poi_ triton_red_ triton_per_"))
    return Framework::kPyTorch;
  if (StartsWithAnyOf(kernel, "loop_ input_ gemm_fusion wrapped_") &&
      ContainsAnyOf(kernel, "fusion wrapped_"))
    return Framework::kJax;
  return kernel.starts_with("cupy_") ? Framework::kCuPy : Framework::kOther;
}

bool IsServingEngineFile(std::string_view file) {
  return IsInPackage(file, "vllm/ sglang/ tensorrt_llm/ text_generation_server/ lmdeploy/") ||
         ContainsAnyOf(file, "/vllm/v1/ /sglang/srt/ transformers/generation/continuous_batching/");
}

}  // namespace gputap

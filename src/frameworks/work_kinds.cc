#include "frameworks/work_kinds.h"

#include <algorithm>

#include "base/text.h"
#include "frameworks/kernel_names.h"
#include "frameworks/words.h"

namespace gputap {
namespace {

using enum WorkKind;

// The lists below are searched for in WordsOf() a name.
constexpr std::string_view kCommunicationLibraries =
    "_nccl _rccl _msccl _nvshmem _rocshmem _deep_ep_ _dpsk_ep_ _pplx_ _userbuffers_ _kuserbuffers_ "
    "_symmetric_memory_ _symm_mem_ _quickreduce";
constexpr std::string_view kCollectives =
    "_all_reduce_ _allreduce _all_gather_ _allgather _reduce_scatter_ _reducescatter _all_to_all "
    "_alltoall _all_2_all_ _a_2_a_ _cross_device_reduce_ _multimem_ _put_signal_ _wait_signal_";
// Attention and local permutations have kernels called "combine" and "dispatch" too.
constexpr std::string_view kExpertExchanges = "_dispatch_ _combine_";
constexpr std::string_view kExpertParallelism =
    "_ep_ _internode_ _intranode_ _inter_node_ _intra_node_ _low_latency_";

struct Rule {
  WorkKind kind;
  std::string_view words;
};

// The first that fits decides.
constexpr Rule kRules[] = {
    {kAttention, "_with_kv_cache_ _with_paged_kv_cache_ _with_ragged_kv_cache_"},
    {kDataMovement,
     "_nchw_to_ _nhwc_to_ _ncdhw_to_ _ndhwc_to_ _tensor_transform _and_cache_ _kv_cache_ "
     "_store_kvcache_"},
    {kNorm,
     "_norm_kernel _layer_norm _layernorm _rms_norm _rmsnorm _batch_norm _batchnorm _group_norm "
     "_groupnorm "
     "_instance_norm _bn_fw_ _bn_bw_ _ln_fwd_ _ln_bwd_ _gamma_beta_ _rowwise_moments_"},
    {kAttention, "_attention _attn_ _flash_fwd _flash_bwd _fmha _sdpa_ _mla_ _paged_kv _ragged_kv"},
    {kConvolution,
     "_conv_ _convolution _convolve _fprop _dgrad _wgrad _winograd _implicit_gemm _scudnn_ "
     "_hcudnn_"},
    {kMatmul,
     "gemm gemv _nvjet_ _matmul _mat_mul_ _cijk_ _marlin _split_kreduce _splitk _mm_ _bmm_ _addmm_ "
     "_linear_ "
     "_fused_moe_kernel_"},
    {kOptimizer, "_adam _sgd_ _lamb_ _adagrad _optimizer"},
    {kDataMovement,
     "_copy _memcpy _memset _cat_ _concat _gather _scatter _index_ _indexing_ _embedding "
     "_transpose _permute _fill_ _pad_ _contiguous_ _clone_"},
    {kReduction,
     "_reduce _reduction _softmax _soft_max _scan _cumsum _topk _top_k_ _sort _argmax _nll_loss "
     "_cross_entropy _pool _sum_ _mean_ _norm_"},
    {kElementwise,
     "_elementwise _pointwise _multi_tensor_apply _foreach_ _act_and_mul _gelu _silu _swiglu _relu "
     "_rope _rotary _dropout _quant _cast_ _loop_ _add_ _mul_"}};

WorkKind FirstThatFits(std::string_view words) {
  for (const Rule& rule : kRules) {
    if (ContainsAnyOf(words, rule.words)) return rule.kind;
  }
  return kOther;
}

// Template arguments and parameters mention many things that a kernel does not do.
std::string OwnWords(std::string_view kernel) {
  if (kernel.starts_with("_Z")) return WordsOf(ShortKernelName(kernel));
  return WordsOf(std::string(ParseKernelName(kernel).scope) + ShortKernelName(kernel));
}

}  // namespace

std::string_view NameOf(WorkKind kind) {
  static constexpr std::string_view kNames[kWorkKindCount] = {
      "matmul",    "attention",     "convolution", "norm",          "elementwise",
      "reduction", "data-movement", "optimizer",   "communication", "other"};
  return kNames[static_cast<size_t>(kind)];
}

bool IsFusedByInductor(std::string_view kernel) {
  return StartsWithAnyOf(kernel, "triton_poi_ triton_red_ triton_per_ triton_for_");
}

bool IsCommunication(std::string_view kernel, const std::vector<std::string>& extra) {
  const auto is_named = [&](const std::string& part) {
    return Contains(Lower(kernel), Lower(part));
  };
  if (std::ranges::any_of(extra, is_named)) return true;
  if (IsFusedByInductor(kernel)) return false;
  const std::string own = OwnWords(kernel);
  return ContainsAnyOf(WordsOf(kernel), kCommunicationLibraries) ||
         ContainsAnyOf(own, kCollectives) ||
         (ContainsAnyOf(own, kExpertExchanges) && ContainsAnyOf(own, kExpertParallelism));
}

WorkKind KindOfKernel(std::string_view kernel) {
  if (IsCommunication(kernel)) return kCommunication;
  const WorkKind own = FirstThatFits(OwnWords(kernel));
  if (IsFusedByInductor(kernel)) {
    if (StartsWithAnyOf(kernel, "triton_poi_ triton_for_")) return kElementwise;
    return own == kNorm ? kNorm : kReduction;
  }
  // PyTorch's operators keep their names in the generic kernels that they use.
  if (IsMatrixKind(own) && Contains(ParseKernelName(kernel).function, "elementwise"))
    return kElementwise;
  if (own != kOther) return own;
  // XLA gives this name to one operation that it has not fused, such as wrapped_tanh.
  if (kernel.starts_with("wrapped_")) return kElementwise;
  // CUTLASS has one entry point for all, and says the rest in the template arguments.
  const WorkKind whole = FirstThatFits(WordsOf(ParseKernelName(kernel).template_arguments));
  return IsMatrixKind(whole) ? whole : kOther;
}

WorkKind KindOfOperator(std::string_view name) { return FirstThatFits(WordsOf(name)); }

MatrixWork MatrixWorkOf(std::string_view kernel) {
  const std::string lower = Lower(kernel);
  if (ContainsAnyOf(lower, "ffma simt_sgemm _sgemm _scudnn convolve_sgemm") ||
      lower.starts_with("sgemm"))
    return MatrixWork::kPlainFp32;
  if (ContainsAnyOf(lower,
                    "tensorop wmma gmma hmma xmma nvjet s884 h884 s1688 h1688 s16816 h16816 i8816 "
                    "i16832 flash fmha"))
    return MatrixWork::kTensorCores;
  if (ContainsAnyOf(lower, "_hgemm _hcudnn")) return MatrixWork::kPlainFp16;
  if (ContainsAnyOf(lower,
                    "gemm gemv cutlass cudnn wgrad dgrad matmul attn attention triton_tem conv2d "
                    "convolve marlin cijk_"))
    return MatrixWork::kUnknownUnits;
  return MatrixWork::kNo;
}

}  // namespace gputap

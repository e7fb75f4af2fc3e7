// What a serving engine says of its batch, in the name of the range around a step.
//
//   vLLM          execute_context_9(8155)_generation_37(37)
//                 execute_8192_context_9(sq8155sk8430...)_generation_37(sq37sk34489...)
//   SGLang        step[EXTEND bs=15 toks=15360], step[DECODE bs=8], step[MIXED bs=2 c=1 g=1 ...]
//   TensorRT-LLM  [Executor] _forward_step 12: 1 ctx reqs, 512 ctx tokens, 31 gen reqs
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputap {

enum class Phase : uint8_t {
  kPrefill,
  kDecode,
  kMixed,
  kDraft,  // this and the next are the two halves of speculative decoding
  kVerify,
  kIdle,  // a step with no request
  kOther
};
constexpr size_t kPhaseCount = static_cast<size_t>(Phase::kOther) + 1;

// As JSON and SQL have it: "prefill".
std::string_view NameOf(Phase phase);

struct EngineBatch {
  Phase phase = Phase::kOther;
  uint32_t requests = 0;  // in a live job, 0 where its shapes were not read
  // Of those, the ones that an earlier step has begun to answer. At least 1 where the engine says
  // only that there are some.
  uint32_t generating = 0;
  std::optional<uint32_t> tokens;  // that the step computes, and not those in the cache

  bool is_known() const { return phase != Phase::kOther; }
};

// Of any other name, one that is not known.
EngineBatch BatchOfRange(std::string_view name);

}  // namespace gputap

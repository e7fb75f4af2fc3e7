// What a frame says about the step of a generating loop that has no ranges: Transformers'
// `generate`, and its continuous batching. Each step prepares a batch, runs the model and finishes.
#pragma once

#include <cstdint>
#include <string_view>

namespace gputap {

enum class EngineFrame : uint8_t {
  kOther,
  kBeginsRequest,  // generate() itself, before its loop
  kLoop,           // what is not below one of the following finishes a step
  kBatchingLoop,   // the same, where a step holds many requests
  kPrepares,
  kUploadsBatch,  // see UploadedBatch
  kPrefills,
  kRunsModel,     // if it is below a loop
  kChoosesToken,  // it may run a model of its own, as guidance does
};
EngineFrame EngineFrameOf(std::string_view file, std::string_view function);

// Where a lookup in a table of embeddings is made.
bool IsEmbeddingFile(std::string_view file);

// Continuous batching uploads lists of 32-bit numbers, one copy each, in this order. Unlike the
// model's inputs, the first, second and fourth are never padded.
struct UploadedBatch {
  static constexpr size_t kTokens = 0, kPositions = 1, kQueryLengths = 2, kSampledRows = 3;
  static constexpr uint64_t kBytesOfNumber = 4;
};

}  // namespace gputap

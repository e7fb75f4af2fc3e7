#include "model/steps/live_batches.h"

#include "frameworks/engine_frames.h"
#include "frameworks/frames.h"
#include "frameworks/operator_arguments.h"
#include "model/steps/engine_stacks.h"

namespace gputap {
namespace {

// What the calls of one step show.
struct Evidence {
  size_t model_runs = 0;
  bool batches = false, prefills = false;
  std::optional<uint32_t> tokens, sampled;  // rows that were embedded; rows that got a new token
  std::vector<uint64_t> uploads;
};

std::optional<uint32_t> AsCount(double value) {
  return value >= 1 && value < UINT32_MAX ? std::optional<uint32_t>(value) : std::nullopt;
}

const TensorShape* TensorAt(const OperatorArguments& arguments, size_t index) {
  return index < arguments.size() && !arguments[index].tensors.empty()
             ? arguments[index].tensors.data()
             : nullptr;
}

void ReadShapes(const Capture& capture, const Call& call, const EnginePlace& place,
                Evidence& evidence) {
  const std::string& name = capture.strings[call.operation];
  if (place.embeds && !evidence.tokens) {
    const OperatorArguments arguments = ParseOperatorArguments(capture.strings[call.arguments]);
    // PyTorch gathers where there are many indices, and has then expanded them to whole rows.
    if (const TensorShape* indices = TensorAt(arguments, 2))
      evidence.tokens = AsCount(name == "aten::gather" ? indices->Size(0) : indices->Elements());
  } else if (name == "aten::argmax") {
    // multinomial() ends in one too.
    const OperatorArguments arguments = ParseOperatorArguments(capture.strings[call.arguments]);
    if (const TensorShape* scores = TensorAt(arguments, 0))
      evidence.sampled = AsCount(scores->Elements() / scores->Size(-1));
  }
}

void ReadUploads(Evidence& evidence) {
  using Batch = UploadedBatch;
  const std::vector<uint64_t>& sizes = evidence.uploads;
  if (sizes.size() <= Batch::kSampledRows || sizes[Batch::kTokens] != sizes[Batch::kPositions])
    return;
  const uint64_t tokens = sizes[Batch::kTokens] / Batch::kBytesOfNumber;
  evidence.tokens = AsCount(static_cast<double>(tokens));
  // An empty list is not copied, and the next is as long as that of the queries.
  const bool samples_none = sizes[Batch::kSampledRows] == sizes[Batch::kQueryLengths];
  evidence.sampled = samples_none ? 0 : sizes[Batch::kSampledRows] / Batch::kBytesOfNumber;
}

std::vector<Evidence> GatherEvidence(const Capture& capture, const std::vector<Step>& steps) {
  std::unordered_map<uint32_t, uint64_t> uploaded;  // by call
  for (const Copy& copy : capture.copies) {
    if (copy.kind == CopyKind::kHostToDevice) uploaded[copy.call] = copy.bytes;
  }
  EngineStacks stacks;
  std::vector<Evidence> all(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    Evidence& evidence = all[i];
    bool was_running = false;
    for (auto call = std::ranges::lower_bound(capture.calls, steps[i].start, {}, &Call::start);
         call != capture.calls.end() && call->start < steps[i].end; ++call) {
      if (call->thread != steps[i].thread || !QueuesWork(call->kind)) continue;
      const EnginePlace& place = stacks.Read(capture, call->stack);
      if (place.stage == EnginePlace::Stage::kOutside) continue;
      const bool runs = place.stage == EnginePlace::Stage::kRunsModel;
      evidence.model_runs += runs && !was_running;
      was_running = runs;
      evidence.batches |= place.batches;
      evidence.prefills |= place.prefills;
      if (call->arguments) ReadShapes(capture, *call, place, evidence);
      const auto upload = uploaded.find(call - capture.calls.begin());
      if (place.uploads_batch && upload != uploaded.end())
        evidence.uploads.push_back(upload->second);
    }
    ReadUploads(evidence);
  }
  return all;
}

// A decoding request has one token. Nothing tells how many of a larger step's are such, unless the
// server had been idle, or only one request got a token.
EngineBatch OfBatchingLoop(const Evidence& evidence, bool follows_wait) {
  if (!evidence.tokens || !evidence.sampled) return {};
  const uint32_t requests = std::max(*evidence.sampled, 1u);
  if (evidence.tokens == evidence.sampled)
    return {Phase::kDecode, requests, requests, evidence.tokens};
  if (follows_wait || requests == 1) return {Phase::kPrefill, requests, 0, evidence.tokens};
  return {Phase::kMixed, requests, 1, evidence.tokens};
}

// Its batch stays as it is until the next prefill. A size of 0 is unknown.
EngineBatch OfGenerate(const Evidence& evidence, const EngineBatch& before) {
  if (evidence.prefills) return {Phase::kPrefill, evidence.sampled.value_or(0), 0, evidence.tokens};
  const uint32_t requests = evidence.sampled.value_or(before.requests);
  return {Phase::kDecode, requests, requests, AsCount(requests)};
}

}  // namespace

std::vector<bool> FindWaitsForRequests(const Capture& capture, const std::vector<Step>& steps) {
  const std::vector<Track> samples = SampleTracks(capture);
  std::vector<bool> waits;
  for (const Step& step : steps) {
    Nanos waited = 0;
    samples[step.thread].ForEachOverlap(step.work_end, step.end, [&](Nanos from, Nanos to, auto i) {
      const HostSample& sample = capture.host_samples[i];
      if (!sample.stack || sample.state != HostState::kBlocked || sample.end > step.end) return;
      const Frame& frame = capture.frames[capture.stacks[sample.stack].frame];
      if (IsWaitForWork(capture.strings[frame.file], capture.strings[frame.function]))
        waited += to - from;
    });
    waits.push_back(waited * 2 > step.end - step.work_end);
  }
  return waits;
}

bool LabelLiveBatches(const Capture& capture, const std::vector<bool>& waits_for_requests,
                      std::vector<Step>& steps) {
  const std::vector<Evidence> all = GatherEvidence(capture, steps);
  bool any = false;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (all[i].model_runs != 1) continue;
    steps[i].batch = all[i].batches ? OfBatchingLoop(all[i], i && waits_for_requests[i - 1])
                                    : OfGenerate(all[i], i ? steps[i - 1].batch : EngineBatch{});
    any |= steps[i].batch.is_known();
  }
  return any;
}

}  // namespace gputap

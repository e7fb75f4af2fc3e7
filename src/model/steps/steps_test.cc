#include "model/steps/steps.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "model/model.h"
#include "model/steps/step_clock.h"
#include "model/synthetic_job.h"

namespace gputap {
namespace {

constexpr Nanos us = kMicrosecond, ms = kMillisecond;
using Kind = StepMarker::Kind;

void Forward(SyntheticJob& job) {
  job.At(1).Launch("embed", 5 * us);
  for (int layer = 0; layer < 12; ++layer) {
    job.At(2).Launch("gemm", 200 * us);
    job.At(3).Launch("norm", 5 * us);
  }
  job.At(4).Launch("head", 300 * us);
}

void Train(SyntheticJob& job) {
  ++job.sequence;
  Forward(job);
  job.InRange("MmBackward0", RangeKind::kBackward, [&] { job.Launch("gemm_grad", ms); });
  job.InRange("Optimizer.step#AdamW.step", RangeKind::kAnnotation, [&] { job.Launch("adam", ms); });
  job.At(9).Synchronize();
}

// The rows that a recorder would hand over for [from, to).
Events Batch(const Capture& capture, Nanos from, Nanos to) {
  Events batch;
  for (const Call& call : capture.calls) {
    if (call.start >= from && call.start < to) batch.calls.push_back(call);
  }
  for (const Range& range : capture.ranges) {
    if (range.end >= from && range.end < to) batch.ranges.push_back(range);
  }
  return batch;
}

std::optional<StepMarker> MarkerOf(const Capture& capture, const Events& events,
                                   bool more_may_come) {
  const RowLists lists = ListRows(capture, events)[0];
  return ChooseStepMarker({capture, events, lists.calls, lists.ranges}, "", more_may_come);
}

std::vector<Step> StepsOf(const Capture& capture, std::string_view marker = {}) {
  return FindSteps(capture, marker)[0].list;
}

// Checks the steps, and that a clock fed in small batches gives the same ones.
std::vector<Step> ExpectSteps(SyntheticJob& job, Kind kind, size_t count, size_t kinds = 1) {
  const Capture& capture = job.Done();
  const std::optional<StepMarker> marker = MarkerOf(capture, capture, false);
  EXPECT_TRUE(marker);
  if (!marker) return {};
  EXPECT_EQ(marker->kind, kind) << marker->Describe();
  const std::vector<Step> steps = StepsOf(capture);
  EXPECT_EQ(steps.size(), count);
  std::set<uint64_t> seen;
  for (const Step& step : steps) seen.insert(step.kind);
  if (kinds) {
    EXPECT_EQ(seen.size(), kinds);
  }

  StepClock clock(*marker, 0);
  std::vector<Step> online;
  const Nanos length = (job.now - SyntheticJob::kStart) / 97;
  for (Nanos from = SyntheticJob::kStart; from <= job.now; from += length) {
    const Events batch = Batch(capture, from, from + length);
    const RowLists lists = ListRows(capture, batch)[0];
    clock.Feed({capture, batch, lists.calls, lists.ranges}, online);
  }
  clock.Close(online);
  const auto key = [](const Step& s) { return std::tuple(s.start, s.end, s.work_end, s.kind); };
  EXPECT_TRUE(std::ranges::equal(online, steps, {}, key, key));
  return steps;
}

TEST(Steps, IdenticalLaunchesEndAtTheSynchronisation) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    for (int i = step ? 0 : 600; i < 1000; ++i) job.At(1).Launch("mul", 2 * us);
    job.At(2).Synchronize();
  }
  const auto steps = ExpectSteps(job, Kind::kSynchronize, 8);
  EXPECT_EQ(steps.at(0).duration(), 1001 * SyntheticJob::kCallTime + 4 * us);
}

TEST(Steps, IdenticalLaunchesAloneAreNoSteps) {
  SyntheticJob job;
  for (int i = 0; i < 1000; ++i) job.Launch("mul", 2 * us);
  EXPECT_TRUE(StepsOf(job.Done()).empty());
}

TEST(Steps, ASynchronisationInsideTheStepDoesNotSplitIt) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    job.At(0).Launch("check_mask", 2 * us);
    job.Synchronize("cuStreamSynchronize");
    Forward(job);
    job.At(6).Synchronize();
  }
  ExpectSteps(job, Kind::kAfterCall, 8);
}

TEST(Steps, AThreadThatOnlyWaitsDoesNotSplitThem) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    Forward(job);
    job.capture.calls.push_back({.start = job.now - (step + 1) * 10 * us,
                                 .end = job.now + 5 * ms,
                                 .name = job.builder.String("cuEventSynchronize"),
                                 .thread = job.builder.ThreadOf(0, 101),
                                 .kind = CallKind::kSynchronize});
    job.Synchronize("cuStreamSynchronize");
  }
  ExpectSteps(job, Kind::kSynchronize, 8);
}

TEST(Steps, WithoutSynchronisationThePeriodIsTheModelAndNotItsLayer) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    Forward(job);
    job.Host(3 * ms);
  }
  EXPECT_EQ(ExpectSteps(job, Kind::kAfterCall, 8).at(0).start,
            SyntheticJob::kStart + 26 * SyntheticJob::kCallTime + 3 * ms);
}

TEST(Steps, GraphsReplayedWithRareWaitsAreOneStepEach) {
  SyntheticJob job;
  for (int step = 0; step < 200; ++step) {
    job.Graph(1, 3, 100 * us);
    if (step % 40 == 39) job.Synchronize();
  }
  ExpectSteps(job, Kind::kAfterCall, 198, 2);
}

TEST(Steps, TrainingStepsHoldForwardBackwardAndOptimizer) {
  SyntheticJob job;
  for (int step = 0; step < 6; ++step) Train(job);
  const Step step = ExpectSteps(job, Kind::kOptimizer, 4).at(0);
  const auto& calls = job.capture.calls;
  EXPECT_EQ(step.start, calls[calls.size() / 6].start);
  EXPECT_EQ(step.work_end, calls[calls.size() / 6 * 2 - 1].end);
}

TEST(Steps, AServersRequestsHaveKindsAndLeaveOutQuietSpells) {
  for (const bool graphs : {true, false}) {
    SyntheticJob job;
    std::mt19937 random(1);
    for (int request = 0; request < 60; ++request) {
      const uint32_t size = 1 + random() % 3;
      job.At(1).Upload(MemoryKind::kPinned, 100, 2 * us);
      if (graphs) job.At(2).Graph(size, 5, size * 100 * us);
      for (uint32_t i = 0; !graphs && i < 5; ++i) job.Launch("gemm", 100 * us, {.grid_x = size});
      job.At(3).Synchronize();
      if (random() % 5 == 0) job.Sleep(300 * ms);
    }
    for (const Step& step : ExpectSteps(job, Kind::kSynchronize, 58, 3)) {
      EXPECT_LT(step.work_end - step.start, 2 * ms);
    }
  }
}

TEST(Steps, TheOutermostRepeatingRangeWinsWhateverItsNumber) {
  SyntheticJob job;
  for (int step = 0; step < 6; ++step) {
    job.InRange(fmt::format("batch {}", step + 8), RangeKind::kNvtx, [&] {
      for (int i = 0; i < 4; ++i) job.InRange("layer", RangeKind::kNvtx, [&] { Forward(job); });
    });
    job.Synchronize();
  }
  ExpectSteps(job, Kind::kRange, 5);
  EXPECT_EQ(StepsOf(job.capture, "layer").size(), 23);
  EXPECT_EQ(StepsOf(job.capture, "head").size(), 23);
  EXPECT_TRUE(StepsOf(job.capture, "absent").empty());
}

TEST(Steps, TheRecordersMarksAreTakenAsTheyAre) {
  SyntheticJob job;
  for (int step = 0; step < 3; ++step) {
    const Nanos start = job.now;
    job.InRange("ProfilerStep#77", RangeKind::kAnnotation, [&] { Train(job); });
    Train(job);
    job.capture.steps.push_back({.start = start, .end = job.now, .number = 500});
  }
  const auto steps = StepsOf(job.Done());
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[2].number, 3);
  EXPECT_EQ(steps.at(0).start, SyntheticJob::kStart);
  EXPECT_EQ(steps.at(2).end, job.now);
}

TEST(Steps, TheRangeInWhichAProfilerStopsIsNoStep) {
  const auto count_ending_with = [](const auto& last) {
    SyntheticJob job;
    job.InRange("ProfilerStep#1", RangeKind::kAnnotation, [&] { Train(job); });
    job.InRange("ProfilerStep#2", RangeKind::kAnnotation, [&] { last(job); });
    return StepsOf(job.Done()).size();
  };
  EXPECT_EQ(count_ending_with([](SyntheticJob& job) { job.now += 50 * us; }), 1);
  EXPECT_EQ(count_ending_with([](SyntheticJob& job) { job.Synchronize(); }), 1);
  EXPECT_EQ(count_ending_with([](SyntheticJob& job) { job.Launch("gemm", us); }), 2);
  EXPECT_EQ(count_ending_with([](SyntheticJob& job) { job.now += kSecond; }), 2);
}

void TransformerLayer(SyntheticJob& job) {
  for (const char* kernel : {"layer_norm", "gemm", "flash_fwd", "gemm", "gemm", "gemm"})
    job.Launch(kernel, 50 * us);
}

void Transformer(SyntheticJob& job) {
  job.Launch("embedding", 5 * us);
  for (int layer = 0; layer < 17; ++layer) TransformerLayer(job);
  job.Launch("argmax", 5 * us);
}

TEST(Steps, OnePassThroughLayersIsOneStep) {
  SyntheticJob job;
  Transformer(job);
  EXPECT_EQ(ExpectSteps(job, Kind::kSinglePass, 1).at(0).on_gpu.end,
            job.capture.kernels.back().end);
}

TEST(Steps, LayersAreKnownByTheirStacksToo) {
  SyntheticJob job;
  const auto in_forward = [&](uint32_t line, const char* kernel) {
    const Frame frame{job.builder.String("Net.forward"), job.builder.String("/app/net.py"), line};
    job.stack = job.builder.StackOf(job.At(1).stack, job.builder.FrameOf(frame));
    job.Launch(kernel, 50 * us);
  };
  in_forward(10, "stem");
  for (int layer = 0; layer < 17; ++layer) {
    in_forward(12, "mix");
    in_forward(12, "squash");
  }
  in_forward(13, "head");
  ExpectSteps(job, Kind::kSinglePass, 1);
}

TEST(Steps, AWindowInsideOnePassHasNone) {
  SyntheticJob job;
  for (int layer = 0; layer < 17; ++layer) TransformerLayer(job);
  EXPECT_TRUE(StepsOf(job.Done()).empty());
}

TEST(Steps, TwoPassesAreNotCutIntoLayers) {
  SyntheticJob job;
  Transformer(job);
  Transformer(job);
  const ProcessSteps found = FindSteps(job.Done())[0];
  ASSERT_EQ(found.list.size(), 1);
  EXPECT_NEAR(found.list[0].on_gpu.duration(), 17 * 300 * us, 100 * us);
  EXPECT_FALSE(found.is_certain);
}

TEST(Steps, ARareReadOfTheLossIsNoStep) {
  for (const bool stacks : {true, false}) {
    SyntheticJob job;
    for (int step = 1; step <= 100; ++step) {
      if (stacks) job.At(1);
      Transformer(job);
      if (step % 20) continue;
      if (stacks) job.At(7);
      job.Launch("sum", 2 * us);
      job.Synchronize("cuStreamSynchronize");
    }
    EXPECT_NEAR(StepsOf(job.Done()).size(), 99, 1) << stacks;
  }
}

TEST(Steps, AnInnerLoopThatWaitsOrHasLibraryRangesIsNoStep) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    job.At(1).Launch("gemm", 20 * us);
    for (int i = 0; i < 16; ++i) {
      job.InRange("cub::DeviceSelect::Flagged", RangeKind::kNvtx,
                  [&] { job.At(3).Launch("select", 10 * us); });
      job.Synchronize("cuStreamSynchronize");
    }
  }
  ExpectSteps(job, Kind::kAtCall, 9);
}

TEST(Steps, AGraphOfOneLayerIsNoStep) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    for (int layer = 0; layer < 12; ++layer) job.At(2).Graph(1, 2, 100 * us);
    job.At(3).Synchronize();
  }
  ExpectSteps(job, Kind::kSynchronize, 8);
}

TEST(Steps, ARangeAroundEachLayerIsNoStepWhateverItsName) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    job.At(1).Launch("embed", 5 * us);
    for (int layer = 0; layer < 8; ++layer)
      job.InRange("rnn_step", RangeKind::kNvtx, [&] { job.At(2).Launch("cell", 50 * us); });
    job.At(3).Synchronize();
  }
  ExpectSteps(job, Kind::kSynchronize, 8);
}

TEST(Steps, TwoOptimizersMakeOneStep) {
  SyntheticJob job;
  for (int step = 0; step < 6; ++step) {
    for (const uint32_t line : {20, 30}) {
      job.InRange("Optimizer.step#Adam.step", RangeKind::kAnnotation,
                  [&] { job.At(line).Launch("adam", ms); });
      job.capture.ranges.back().stack = job.stack;
    }
  }
  EXPECT_EQ(ExpectSteps(job, Kind::kOptimizer, 4).at(0).start, job.capture.calls[2].start);
}

TEST(Steps, AWarmUpFromAnotherLineDoesNotHideTheLoop) {
  SyntheticJob job;
  for (int step = 0; step < 9; ++step) {
    job.InRange("Optimizer.step#Adam.step", RangeKind::kAnnotation,
                [&] { job.At(step < 3 ? 20 : 30).Launch("adam", ms); });
    job.capture.ranges.back().stack = job.stack;
  }
  ExpectSteps(job, Kind::kOptimizer, 7);
}

TEST(Steps, StepsOfSlightlyDifferentWorkNeedNoWait) {
  SyntheticJob job;
  std::mt19937 random(3);
  for (int step = 0; step < 30; ++step) {
    Forward(job);
    for (size_t extra = random() % 4; extra > 0; --extra) job.At(5).Launch("split_k", 5 * us);
  }
  ExpectSteps(job, Kind::kAtCall, 29, 0);
}

TEST(Steps, AnEnginesRangeIsAStepThoughItComesOnce) {
  SyntheticJob job;
  job.InRange("step[DECODE bs=8]", RangeKind::kAnnotation, [&] {
    for (uint32_t piece = 1; piece <= 24; ++piece) job.Graph(piece, 5, 100 * us);
  });
  job.Launch("sample", ms);
  EXPECT_EQ(ExpectSteps(job, Kind::kEngineRange, 1).at(0).on_gpu.end,
            job.capture.kernels.back().end);
}

TEST(Steps, NoneSpansTwoRecordings) {
  SyntheticJob job;
  for (int step = 0; step < 10; ++step) {
    Train(job);
    if (step == 4) job.EndRecording(60 * kSecond);
  }
  const std::vector<Step> steps = StepsOf(job.Done());
  EXPECT_EQ(steps.size(), 6);
  for (const Step& step : steps) EXPECT_LT(step.duration(), 10 * ms);
}

TEST(Steps, EarlyEvidenceNeverGivesAMarkerForALayer) {
  SyntheticJob job;
  for (int step = 0; step < 4; ++step) Train(job);
  const Capture& capture = job.Done();
  size_t found = 0;
  for (const Call& call : capture.calls) {
    const auto marker = MarkerOf(capture, Batch(capture, 0, call.end), true);
    found += marker.has_value();
    EXPECT_TRUE(!marker || marker->kind == Kind::kOptimizer);
  }
  EXPECT_GT(found, capture.calls.size() / 3);
}

}  // namespace
}  // namespace gputap

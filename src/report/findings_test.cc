#include <gtest/gtest.h>

#include <random>

#include "analysis/analyze.h"
#include "analysis/diff/diff.h"
#include "analysis/ranks/one_clock.h"
#include "base/text.h"
#include "model/synthetic_job.h"
#include "report/brief.h"
#include "report/render.h"

namespace gputap {
namespace {

constexpr Nanos us = kMicrosecond, ms = kMillisecond;
constexpr uint32_t kPlanted = 42;
using Plant = std::function<void(SyntheticJob&, int step)>;
using Steps = ScopeOptions::Steps;

// Steps of 10 ms that keep the GPU busy, with `plant` at the start of each.
Report Play(const Plant& plant, AnalysisOptions options = {}) {
  SyntheticJob job;
  for (int step = 0; step < 60; ++step) {
    plant(job.At(kPlanted), step);
    for (int i = 0; i < 10; ++i) job.At(1).Launch("nvjet_gemm", ms);
    job.At(2).Synchronize();
    job.now += step % 7 * us;
  }
  return Analyze(job.Done(), options).Take();
}

void ExpectFirst(const char* id, double share, const Plant& plant, uint32_t line = kPlanted) {
  const Report report = Play(plant);
  SCOPED_TRACE(ReportText(report, 5, 120));
  ASSERT_FALSE(report.findings.empty());
  const Finding& first = report.findings[0];
  EXPECT_EQ(first.id, id);
  EXPECT_NEAR(first.share, share, 0.03);
  EXPECT_EQ(report.places->line(report.places->site(first.site).line).line, line);
}

void Nothing(SyntheticJob&, int) {}

TEST(Findings, AWarmUpIsAStartUpThoughNoStepsFollow) {
  for (const Nanos first_use : {0 * ms, 500 * ms}) {
    SyntheticJob job;
    for (int pass = 0; pass < 2; ++pass) {
      for (const char* kernel : {"conv", "pool", "gemm", "softmax"}) {
        if (!pass) job.Api("cuMemAlloc", first_use);
        job.Launch(kernel, ms);
      }
    }
    job.Done().recordings.clear();
    const Report report = Analyze(job.capture).Take();
    ASSERT_EQ(report.findings.size(), first_use ? 1 : 0) << ReportText(report, 5, 120);
    if (first_use) {
      EXPECT_EQ(report.findings[0].id, "start-up");
    }
  }
}

TEST(Findings, AHealthyJobHasNone) { EXPECT_TRUE(Play(Nothing).findings.empty()); }

TEST(Findings, InputBound) {
  ExpectFirst("input-bound", 0.5, [](SyntheticJob& job, int) {
    job.InRange("enumerate(DataLoader)#x", RangeKind::kAnnotation, [&] { job.Sleep(10 * ms); });
  });
  ExpectFirst("input-bound", 0.5, [](SyntheticJob& job, int) {
    job.At(kPlanted, "/site-packages/torch/utils/data/dataloader.py");
    job.stack = job.builder.StackOf(job.stack,
                                    job.builder.FrameOf({0, job.builder.String("dataset.py"), 3}));
    job.Host(10 * ms);
  });
}

TEST(Findings, LaunchBound) {
  ExpectFirst("launch-bound", 0.81, [](SyntheticJob& job, int) {
    for (int i = 0; i < 1000; ++i) {
      job.Launch("mul", us);
      job.Host(95 * us);
    }
  });
}

void LaunchManyTinyKernels(SyntheticJob& job) {
  for (int i = 0; i < 100; ++i) {
    job.At(3).Launch("mul", us);
    job.Host(15 * us);
  }
}

TEST(Findings, OneLongGapOutweighsManyShortOnes) {
  const Plant plant = [](SyntheticJob& job, int) {
    LaunchManyTinyKernels(job);
    job.At(kPlanted).Host(30 * ms);
  };
  ExpectFirst("launch-bound", 0.52, plant);
  EXPECT_EQ(Play(plant).findings[0].title, "The GPU waits for host code between launches");
}

TEST(Findings, OneSlowStepDoesNotChangeTheAdviceForTheOthers) {
  const Report report = Play([](SyntheticJob& job, int step) {
    for (int i = 0; i < 10; ++i) LaunchManyTinyKernels(job);
    if (step == 30) job.Host(2000 * ms);
  });
  const auto finding = std::ranges::find(report.findings, "launch-bound", &Finding::id);
  ASSERT_NE(finding, report.findings.end());
  EXPECT_EQ(finding->title, "The host launches kernels more slowly than the GPU runs them");
}

TEST(Findings, TimeInsideALaunchIsNoHostCode) {
  const Plant plant = [](SyntheticJob& job, int) {
    job.Launch("add", 10 * us);
    job.Host(30 * ms);
    job.capture.calls.back().end += 30 * ms;
    job.capture.kernels.back().start += 30 * ms;
    job.capture.kernels.back().end += 30 * ms;
  };
  ExpectFirst("launch-bound", 0.5, plant);
  EXPECT_EQ(Play(plant).findings[0].title, "The GPU waits inside slow launch calls");
}

// 10 ms of kernels in a step of 200 ms. The capture may end before the last ones run.
Report PlayOneStep(size_t kernels_kept) {
  SyntheticJob job;
  job.InRange("ProfilerStep#1", RangeKind::kAnnotation, [&] {
    for (int i = 0; i < 10; ++i) job.At(1).Launch("nvjet_gemm", ms);
    job.At(kPlanted).Host(200 * ms);
  });
  job.capture.kernels.resize(kernels_kept);
  return Analyze(job.Done()).Take();
}

TEST(Findings, HostWorkThatEndsTheLastStepCounts) {
  const Report report = PlayOneStep(10);
  EXPECT_NEAR(Share(report.gpus[0].split.busy(), report.gpus[0].split.total()), 0.05, 0.001);
  ASSERT_FALSE(report.findings.empty());
  EXPECT_EQ(report.findings[0].id, "launch-bound");
  EXPECT_EQ(report.places->DescribeSite(report.findings[0].site), "job.py:42 (step)");
}

TEST(Findings, TheGpuIsNotIdleAfterLaunchesWhoseKernelsAreMissing) {
  const Report report = PlayOneStep(5);
  EXPECT_LT(report.gpus[0].split.idle(), ms);
  EXPECT_TRUE(report.findings.empty());
}

TEST(Findings, HostStallEvenWhereMostStallsMissASample) {
  for (const HostState state : {HostState::kBlocked, HostState::kWaitingForCpu,
                                HostState::kThrottled, HostState::kCollectingGarbage}) {
    ExpectFirst("host-stall", 0.16, [&](SyntheticJob& job, int) { job.Host(2 * ms, state); });
  }
}

TEST(Findings, SyncStall) {
  ExpectFirst("sync-stall", 0.13, [](SyntheticJob& job, int) {
    for (int i = 0; i < 20; ++i) {
      job.At(3).Launch("nvjet_gemm", 500 * us);
      job.At(kPlanted).Synchronize("cuStreamSynchronize");
      job.At(4).Host(150 * us);
    }
  });
}

TEST(Findings, Copies) {
  ExpectFirst("pageable-copy", 0.5, [](SyntheticJob& job, int) {
    job.Upload(MemoryKind::kPageable, 100 << 20, 10 * ms);
  });
  const Plant pinned = [](SyntheticJob& job, int) {
    job.Upload(MemoryKind::kPinned, 100 << 20, 5 * ms);
  };
  ExpectFirst("exposed-copy", 0.33, pinned);
  const Plant hidden = [&](SyntheticJob& job, int) {
    job.stream = 1;
    pinned(job, 0);
    job.stream = 0;
  };
  EXPECT_TRUE(Play(hidden).findings.empty());
}

TEST(Findings, AllocatorChurn) {
  ExpectFirst("allocator-churn", 0.23, [](SyntheticJob& job, int) {
    job.Api("cuMemFree", 2 * ms);
    job.Api("cuMemAlloc", ms);
  });
}

TEST(Findings, ExposedCommunication) {
  ExpectFirst("exposed-communication", 0.33,
              [](SyntheticJob& job, int) { job.Launch("ncclDevKernel_AllReduce", 5 * ms); });
  const Plant own = [](SyntheticJob& job, int) { job.Launch("my_exchange", 5 * ms); };
  EXPECT_TRUE(Play(own).findings.empty());
  EXPECT_EQ(Play(own, {.model = {.communication = {"exchange"}}}).findings.at(0).id,
            "exposed-communication");
}

TEST(Findings, Kernels) {
  ExpectFirst("tensor-cores-unused", 0.47,
              [](SyntheticJob& job, int) { job.Launch("ampere_sgemm_128x64_nn", 10 * ms); });
  ExpectFirst("false-busy", 0.5, [](SyntheticJob& job, int) {
    job.Launch("scan", 10 * ms, {0, 0, 1, 1, 1, 256, 1, 1, 32});
  });
  const LaunchConfig hungry{0, 0, 4096, 1, 1, 128, 1, 1, 255};
  ExpectFirst("low-occupancy", 0.375,
              [&](SyntheticJob& job, int) { job.Launch("stencil", 10 * ms, hungry); });
  EXPECT_TRUE(Play([&](SyntheticJob& job, int) {
                job.Launch("flash_fwd", 10 * ms, hungry);
              }).findings.empty());
}

TEST(Findings, FalseBusyByCounters) {
  ExpectFirst("false-busy", 0.9, [](SyntheticJob& job, int) { job.Counter("sm_active", 0.1); }, 0);
}

TEST(Findings, Throttled) {
  ExpectFirst(
      "throttled", 0.25,
      [](SyntheticJob& job, int step) {
        job.Counter("throttle_reasons", step % 2 ? 0x40 : 0);
        job.Counter("sm_clock", step % 2 ? 1000 : 2000);
      },
      0);
  EXPECT_TRUE(
      Play([](SyntheticJob& job, int) { job.Counter("throttle_reasons", 1); }).findings.empty());
}

TEST(Findings, SharedGpu) {
  ExpectFirst(
      "shared-gpu", 0.23, [](SyntheticJob& job, int) { job.free_at[0] = job.now + 3 * ms; }, 0);
}

void Hiccup(SyntheticJob& job, int step) { job.Host(step % 20 == 10 ? 100 * ms : 0); }

TEST(Findings, StepOutlier) { ExpectFirst("step-outlier", 0.33, Hiccup); }

TEST(Findings, BadSetup) {
  using Properties = std::vector<std::pair<const char*, const char*>>;
  const auto title = [](const Properties& properties) {
    const Report report = Play([&](SyntheticJob& job, int) {
      for (const auto& [key, value] : properties) job.builder.SetProperty(0, key, value);
    });
    return report.findings.empty() ? "" : report.findings[0].title;
  };
  EXPECT_TRUE(Contains(title({{"env.CUDA_LAUNCH_BLOCKING", "1"}}), "Each launch waits"));
  EXPECT_EQ(title({{"env.CUDA_LAUNCH_BLOCKING", "0"}}), "");
  EXPECT_TRUE(Contains(title({{"gpu.0.numa_node", "2"}, {"cpu.numa_nodes", "0-1,3"}}), "NUMA"));
  EXPECT_EQ(title({{"gpu.0.numa_node", "1"}, {"cpu.numa_nodes", "0-1,3"}}), "");
  Properties link{{"gpu.0.pcie_gen", "1"},
                  {"gpu.0.pcie_gen_max", "5"},
                  {"gpu.0.pcie_width_max", "16"},
                  {"gpu.0.pcie_width", "16"}};
  EXPECT_EQ(title(link), "");  // saving power
  link.back().second = "4";
  EXPECT_TRUE(Contains(title(link), "PCIe"));
  ExpectFirst("bad-setup", 0.5,
              [](SyntheticJob& job, int) { job.Api("cuModuleLoadData", 10 * ms); });
}

TEST(Findings, CollectivesBelowTheLinksSpeed) {
  const Report report = Play([](SyntheticJob& job, int) {
    job.InRange("record_param_comms", RangeKind::kOperator,
                [&] { job.Launch("ncclKernel", 100 * ms); });
    job.capture.ranges.back().details = job.builder.String(
        R"({"Collective name":"allreduce","In msg nelems":25000000,"Group size":2,"dtype":"Float"})");
  });
  EXPECT_TRUE(Contains(report.findings.at(1).evidence, "1.00 GB/s")) << report.findings[1].evidence;
}

// Four hosts with wrong clocks, whose captures begin at different steps.
std::vector<Capture> RecordRanks(Nanos late_by) {
  std::vector<Capture> ranks;
  for (int rank = 0; rank < 4; ++rank) {
    std::mt19937 shared(1), own(rank);
    const Nanos skew = rank * 3 * kSecond;
    SyntheticJob job(rank, fmt::format("host{}", rank), SyntheticJob::kStart + skew);
    for (int step = 0; step < 50; ++step) {
      const Nanos end = job.now + 11 * ms + late_by + shared() % 500 * us;
      if (step >= rank) {
        job.At(kPlanted).Sleep(rank == 2 ? late_by : 0);
        job.At(1).Launch("nvjet_gemm", 10 * ms + own() % 100 * us);
        job.Launch("ncclDevKernel_AllReduce", end - job.free_at[0] - own() % 5 * us);
        job.Synchronize();
      }
      job.Host(end + 10 * us - job.now);
    }
    ranks.push_back(job.Done());
  }
  return ranks;
}

Report PlayRanks(Nanos late_by) {
  Analyzer analyzer;
  for (const Capture& rank : RecordRanks(late_by)) EXPECT_TRUE(analyzer.Add(rank).ok());
  return analyzer.Finish().Take();
}

TEST(Ranks, ArePutOnOneClock) {
  Capture all;
  for (Capture& rank : RecordRanks(0)) Merge(all, std::move(rank));
  Finish(all);
  EXPECT_TRUE(Contains(PutOnOneClock(all), "by up to 9.00 s"));
  std::vector<Nanos> last_ends(all.processes.size());
  for (const Kernel& kernel : all.kernels) {
    last_ends[all.ProcessOfStream(kernel.stream)] = kernel.end;
    ASSERT_NE(kernel.call, kNone);
    EXPECT_NEAR(kernel.start - all.calls[kernel.call].start, 6 * ms, 6 * ms);
  }
  EXPECT_LT(std::ranges::max(last_ends) - std::ranges::min(last_ends), 20 * us);
  EXPECT_EQ(PutOnOneClock(all), "");
}

TEST(Ranks, AreAlignedAndTheLateOneIsNamed) {
  const Report report = PlayRanks(6 * ms);
  SCOPED_TRACE(ReportText(report, 5, 120));
  for (int rank = 1; rank < 4; ++rank) {
    const Alignment& alignment = report.gpus.at(rank).alignment.value();
    EXPECT_NEAR(alignment.clock_offset, rank * 3 * kSecond, alignment.clock_error);
    EXPECT_LT(alignment.clock_error, 20 * us);
  }
  const auto finding = std::ranges::find(report.findings, "straggler", &Finding::id);
  ASSERT_LT(finding - report.findings.begin(), 2);  // beside the stall that makes it late
  EXPECT_EQ(finding->title, "The other ranks wait for rank 2");
  EXPECT_EQ(report.places->DescribeSite(finding->site), "job.py:42 (step)");
  EXPECT_NEAR(finding->share, 0.35, 0.03);
  EXPECT_EQ(std::ranges::count(PlayRanks(0).findings, "straggler", &Finding::id), 0);
}

Report Whole(const Plant& plant) { return Play(plant, {.scope = {.steps = Steps::kWhole}}); }

TEST(Diff, SeesNoChangeInNoise) {
  const auto noisy = [](uint32_t seed) {
    std::mt19937 random(seed);
    return Whole([&](SyntheticJob& job, int) {
      job.Launch("a", ms + random() % 1000 * us);
      job.Sleep(random() % 50 ? random() % 2000 * us : 30 * ms);
    });
  };
  const Report first = noisy(0);
  for (uint32_t seed = 1; seed < 20; ++seed) {
    const Report other = noisy(seed);
    const Diff diff = Compare(first, other);
    const bool is_large = std::abs(diff.times.back().ratio()) > 0.1;
    EXPECT_EQ(diff.Verdict(), is_large ? "unproven" : "unchanged") << DiffText(diff, 9, 99);
  }
}

TEST(Diff, MatchesRenamedKernelsAndMovedLines) {
  const auto job_with = [](const char* hashed, const char* renamed, uint32_t line, Nanos time) {
    return Whole([=](SyntheticJob& job, int) {
      job.At(line).Launch(hashed, time);
      job.InRange("aten::mm", RangeKind::kOperator, [&] { job.Launch(renamed, ms); });
    });
  };
  const Report a = job_with("triton_poi_fused_0", "old|name", 7, ms);
  const Report b = job_with("triton_poi_fused_4", "new", 9, 3 * ms);
  const Diff diff = Compare(a, b);
  EXPECT_EQ(diff.Verdict(), "slower");
  EXPECT_NEAR(diff.Worst()->ratio(), 2.0 / 12, 0.01);
  ASSERT_EQ(diff.kernels.size(), 3);
  EXPECT_EQ(diff.kernels[0].delta(), 2 * ms);
  EXPECT_EQ(diff.kernels[2].name, "old|name → new");
  EXPECT_EQ(diff.kernels[2].matched_by, "operator");
  EXPECT_EQ(diff.lines.at(0).name, "job.py:7 (step) → job.py:9 (step)");
  EXPECT_EQ(Compare(b, a).Verdict(), "faster");
}

TEST(Diff, ListsFindingsCountersAndSettings) {
  const Report a = Whole([](SyntheticJob& job, int) {
    job.Sleep(10 * ms);
    job.Counter("power", 300);
    job.builder.SetProperty(0, "driver.version", "570 <b>|@all");
  });
  const Report b = Whole([](SyntheticJob& job, int) { job.Counter("power", 600); });
  const Diff diff = Compare(a, b);
  EXPECT_EQ(diff.went.at(0)->id, "host-stall");
  EXPECT_TRUE(diff.came.empty());
  EXPECT_TRUE(diff.counters.at(0).significant());
  EXPECT_TRUE(Contains(ToMarkdown(DiffDocument(diff, 5)),
                       "| driver.version | 570 \\<b\\>\\|@&#8203;all | - |"));
}

TEST(Diff, ComparesSlowStepsWithNormalOnes) {
  const Report normal = Play(Hiccup, {.scope = {.steps = Steps::kNormal}});
  const Report slow = Play(Hiccup, {.scope = {.steps = Steps::kSlow}});
  EXPECT_EQ(slow.step_count, 3);
  const Change part = Compare(normal, slow).split.at(0);
  EXPECT_EQ(part.name, "waiting for a launch");
  EXPECT_NEAR(part.delta(), 100 * ms, 10 * ms);
}

}  // namespace
}  // namespace gputap

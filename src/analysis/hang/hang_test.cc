// Standstills that are hard to stage with real ranks. The others are in tests/data/outside.
#include <gmock/gmock.h>

#include "analysis/analyze.h"
#include "capture/builder.h"

namespace gputap {
namespace {

using testing::HasSubstr;

constexpr Nanos kStart = 1'700'000'000 * kSecond;
constexpr char kCollectives[] = "/env/site-packages/torch/distributed/distributed_c10d.py";

class Standing : public testing::Test {
 protected:
  struct Place {
    uint32_t line = 0;
    const char* system_call = "";  // none for a thread that waits for the GPU
    const char* inner_file = "";
    const char* inner_function = "";
  };

  StackId Push(StackId parent, const char* function, const char* file, uint32_t line,
               Language language = Language::kPython) {
    return builder_.StackOf(parent, builder_.FrameOf({builder_.String(function),
                                                      builder_.String(file), line, language}));
  }

  uint32_t AddProcess(int32_t rank, uint32_t world_size, Place place) {
    const auto process = static_cast<uint32_t>(capture_.processes.size());
    capture_.processes.push_back({100 + process, 100 + process, rank, world_size});
    capture_.recordings.push_back({.start = kStart,
                                   .end = kStart + length_,
                                   .process = process,
                                   .release = Release::kNotEntered});
    AddThread(process, 100 + process, place);
    return process;
  }

  void AddThread(uint32_t process, uint32_t tid, Place place) {
    const bool waits_for_gpu = !*place.system_call;
    HostSample sample{
        .thread = builder_.ThreadOf(process, tid),
        .stack = Push(0, "main", "/app/train.py", place.line),
        .system_call = builder_.String(place.system_call),
        .native_stack = Push(0, waits_for_gpu ? "cuStreamSynchronize" : "",
                             waits_for_gpu ? "libcuda.so.1" : "libc.so.6", 0, Language::kNative),
        .state = waits_for_gpu ? HostState::kRunning : HostState::kBlocked,
        .same_call = 1};
    if (*place.inner_file)
      sample.stack = Push(sample.stack, place.inner_function, place.inner_file, 1);
    for (sample.start = kStart; sample.start < kStart + length_; sample.start = sample.end) {
      sample.end = sample.start + 50 * kMillisecond;
      capture_.host_samples.push_back(sample);
    }
  }

  void AddStatus(int32_t rank, RankState state, const char* operation = "", uint64_t count = 0,
                 uint32_t ranks = 1) {
    capture_.rank_status.push_back({kStart + kSecond, 7, count, rank, ranks,
                                    rank < 0 ? 0 : 100u + rank, builder_.String("node-b"),
                                    builder_.String(operation), state});
  }

  void AddReadings(const char* name, double value) {
    capture_.counter_tracks.push_back({0, builder_.DeviceOf(0, 0), builder_.String(name)});
    for (Nanos time = kStart; time < kStart + length_; time += 100 * kMillisecond)
      capture_.counters.push_back(
          {time, value, static_cast<uint32_t>(capture_.counter_tracks.size() - 1)});
  }

  std::optional<HangKind> Judge() {
    Finish(capture_);
    const Report report = Analyze(capture_).Take();
    if (!report.standstill) return std::nullopt;
    evidence_ = report.findings.at(0).evidence;
    where_ = report.places->DescribeSite(report.findings[0].site);
    return report.standstill->kind;
  }

  Capture capture_;
  CaptureBuilder builder_{capture_};
  Nanos length_ = 4 * kSecond;
  std::string evidence_, where_;
};

TEST_F(Standing, TheOddRankIsNamedAndTheOthersAreCounted) {
  for (int rank = 0; rank < 8; ++rank)
    AddProcess(rank, 8, rank == 1 ? Place{18, "clock_nanosleep"} : Place{50});
  AddStatus(-1, RankState::kLaunched, "AllReduce", 65, 7);
  AddStatus(1, RankState::kLaunched, "AllReduce", 62);
  EXPECT_EQ(Judge(), HangKind::kAbsentRank);
  EXPECT_EQ(where_, "train.py:18 (main)");
  EXPECT_THAT(evidence_, HasSubstr("rank 1 sleeps at train.py:18 (main), in clock_nanosleep; the "
                                   "other 7 wait in all_reduce"));
}

TEST_F(Standing, ARankOnAnotherHostIsNamedByNccl) {
  AddProcess(0, 2, {50});
  AddStatus(0, RankState::kLaunched, "AllReduce", 65);
  AddStatus(1, RankState::kLaunched, "AllReduce", 62);
  EXPECT_EQ(Judge(), HangKind::kAbsentRank);
  EXPECT_THAT(evidence_, HasSubstr("rank 1 (pid 101 on node-b) is behind; it was not recorded"));
}

TEST_F(Standing, ADeadRankIsKnownFromNccl) {
  AddProcess(0, 2, {50});
  AddStatus(1, RankState::kMissing);
  EXPECT_EQ(Judge(), HangKind::kDeadRank);
  EXPECT_THAT(evidence_, HasSubstr("rank 1 (pid 101 on node-b) does not answer"));
}

TEST_F(Standing, ADeadRankIsKnownFromItsEnd) {
  AddProcess(0, 2, {50});
  builder_.AddNotice(AddProcess(1, 2, {50}), NoticeKind::kProcessEnded, "gone");
  EXPECT_EQ(Judge(), HangKind::kDeadRank);
  EXPECT_THAT(evidence_, HasSubstr("rank 1 has ended"));
}

TEST_F(Standing, DifferentCollectivesAreKnownFromStacks) {
  AddProcess(0, 2, {50, "futex", kCollectives, "all_reduce"});
  AddProcess(1, 2, {60, "futex", kCollectives, "barrier"});
  EXPECT_EQ(Judge(), HangKind::kMismatchedCollectives);
}

TEST_F(Standing, RanksThatAllWaitBlameNone) {
  for (int rank = 0; rank < 2; ++rank) AddProcess(rank, 16, {50});
  EXPECT_EQ(Judge(), HangKind::kAllRanksWait);
  EXPECT_THAT(evidence_, HasSubstr("14 of the 16 ranks were not recorded"));
}

TEST_F(Standing, AnXidIsTold) {
  builder_.SetProperty(AddProcess(-1, 0, {50}), "gpu.0.xids", "Xid 79: GPU has fallen off the bus");
  EXPECT_EQ(Judge(), HangKind::kGpuError);
  EXPECT_THAT(evidence_, HasSubstr("Xid 79"));
}

TEST_F(Standing, AServerWhoseRanksAwaitItsFirstIsIdle) {
  AddProcess(0, 2, {10, "epoll_wait"});
  AddProcess(1, 2, {20, "futex", kCollectives, "broadcast_object_list"});
  EXPECT_EQ(Judge(), HangKind::kIdle);
}

TEST_F(Standing, AServerThatWaitsOnALockForItsListenerIsIdle) {
  AddThread(AddProcess(-1, 0, {10, "futex"}), 200, {30, "epoll_wait"});
  EXPECT_EQ(Judge(), HangKind::kIdle);
}

TEST_F(Standing, ADataLoadersQueueIsNoRequestQueue) {
  AddProcess(-1, 0,
             {10, "poll", "/env/site-packages/torch/utils/data/dataloader.py", "_try_get_data"});
  EXPECT_EQ(Judge(), HangKind::kDataLoader);
}

TEST_F(Standing, OneOddSampleDoesNotDecide) {
  AddThread(AddProcess(-1, 0, {10, "futex"}), 200, {30, "read"});
  HostSample* last_wait = nullptr;
  for (HostSample& sample : capture_.host_samples) {
    const bool is_main = sample.thread == builder_.ThreadOf(0, 100);
    sample.gil = is_main ? Gil::kWaits : Gil::kHolds;
    if (is_main) last_wait = &sample;
  }
  last_wait->gil = Gil::kNeither;
  EXPECT_EQ(Judge(), HangKind::kGil);
  EXPECT_EQ(where_, "train.py:30 (main)");
}

TEST_F(Standing, ALongQueueOfRealWorkIsNoHang) {
  AddProcess(-1, 0, {50});
  AddReadings("utilization", 1);
  AddReadings("memory_utilization", 0.4);
  EXPECT_EQ(Judge(), std::nullopt);
}

TEST_F(Standing, AShortLookGivesNoVerdict) {
  length_ = 2 * kSecond;
  AddProcess(-1, 0, {50});
  EXPECT_EQ(Judge(), std::nullopt);
}

}  // namespace
}  // namespace gputap

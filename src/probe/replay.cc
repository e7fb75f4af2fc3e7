#include "probe/replay.h"

#include <algorithm>
#include <array>

#include "base/memory.h"
#include "base/text.h"
#include "capture/slice.h"
#include "probe/player.h"

namespace gputap::probe {
namespace {

using bpf::HandlerSet;
using bpf::Hook;

constexpr int64_t kMostTicks = 1'000'000;

template <class Row>
void EraseRows(std::vector<Row>& rows, const std::vector<bool>& dropped) {
  size_t kept = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i >= dropped.size() || !dropped[i]) rows[kept++] = rows[i];
  }
  rows.resize(kept);
}

class Replayer {
 public:
  Replayer(const std::vector<Probe>& probes, Capture& capture, const StepFinder& steps,
           Audience& audience)
      : probes_(probes),
        capture_(capture),
        find_steps_(steps),
        audience_(audience),
        hooks_(NeedsOf(probes).hooks),
        facts_(capture, hooks_),
        extent_(ExtentOf(capture)) {}

  Result<States> Run() {
    if (capture_.processes.empty()) capture_.processes.emplace_back();
    std::vector<std::vector<Moment>> moments = MomentsOf(capture_, hooks_);
    for (uint32_t process = 0; process < moments.size(); ++process)
      TRY(PlayProcess(process, std::move(moments[process])));
    Edit();
    return std::move(states_);
  }

 private:
  // A step or a timer's tick.
  struct Extra {
    HandlerSet handler;
    gputap_step step;
  };

  uint32_t MainThreadOf(uint32_t process) {
    std::vector<Thread>& threads = capture_.threads;
    const uint32_t pid = capture_.processes[process].pid;
    const auto main = std::ranges::find_if(threads, [&](const Thread& thread) {
      return thread.process == process && thread.tid == pid;
    });
    const auto index = static_cast<uint32_t>(main - threads.begin());
    if (main == threads.end()) threads.push_back({pid, process});
    return index;
  }

  std::vector<Extra> AddExtras(const bpf::Runtime& runtime, uint32_t process,
                               std::vector<Moment>& moments) {
    std::vector<Extra> extras;
    const auto add = [&](Hook hook, int handler, Nanos time, gputap_step step) {
      moments.push_back(LastMomentAt(time, hook, static_cast<uint32_t>(extras.size())));
      extras.push_back({HandlerSet{1} << handler, step});
    };
    bpf::ForEachHandler(runtime.On(Hook::kStep), [&](int index) {
      const auto steps = find_steps_(process, runtime.handler(index).handler.pattern);
      if (steps.empty()) audience_.OnTrouble(process, "no steps were found");
      for (const gputap_step& step : steps) add(Hook::kStep, index, step.end, step);
    });
    bpf::ForEachHandler(runtime.On(Hook::kTimer), [&](int index) {
      const Nanos period = runtime.handler(index).handler.period;
      const int64_t ticks = (extent_.end - extent_.start) / period;
      if (ticks > kMostTicks)
        audience_.OnTrouble(process,
                            fmt::format("a timer stops after {} ticks", FormatCount(kMostTicks)));
      for (int64_t tick = 1; tick <= std::min(ticks, kMostTicks); ++tick)
        add(Hook::kTimer, index, extent_.start + tick * period, {});
    });
    return extras;
  }

  Status PlayProcess(uint32_t process, std::vector<Moment> moments) {
    const auto block = MapZeros<std::array<char, bpf::Runtime::kBytes>>();
    if (!block) return FailErrno("cannot get memory for the probe");
    const auto runtime = TRY(bpf::Runtime::Create(ImagesOf(probes_), block->data()));
    runtime->Initialize(0);
    const auto stacks = [this](uint64_t id) { return id < capture_.stacks.size() ? id : 0; };
    Instance instance(probes_, *runtime, capture_, process, stacks, audience_);
    const auto player = std::make_unique<Player>(*runtime, instance, capture_, facts_,
                                                 MainThreadOf(process), added_);
    const std::vector<Extra> extras = AddExtras(*runtime, process, moments);
    std::ranges::sort(moments, {}, [](const Moment& m) { return std::pair(m.time, m.order); });

    Nanos end = extent_.end;
    player->PlayAt(extent_.start, runtime->On(Hook::kBegin), gputap_tick{extent_.start});
    for (const Moment& moment : moments) {
      instance.CheckForFaults(moment.time);
      if (runtime->HasExited()) {
        end = moment.time;
        break;
      }
      if (moment.hook == Hook::kStep) {
        player->PlayAt(moment.time, extras[moment.row].handler, extras[moment.row].step);
      } else if (moment.hook == Hook::kTimer) {
        player->PlayAt(moment.time, extras[moment.row].handler, gputap_tick{moment.time});
      } else if (player->Play(moment)) {
        std::vector<bool>& dropped = DroppedOf(moment.hook);
        dropped.resize(std::max<size_t>(dropped.size(), moment.row + 1));
        dropped[moment.row] = true;
      }
    }
    player->PlayAt(end, runtime->On(Hook::kEnd), gputap_tick{end});
    instance.CheckForFaults(end);
    instance.Collect(states_);
    if (instance.spans()) spans_.push_back(std::move(*instance.spans()));
    return {};
  }

  std::vector<bool>& DroppedOf(Hook hook) {
    return hook == Hook::kKernel     ? dropped_kernels_
           : hook <= Hook::kMemset   ? dropped_copies_
           : hook <= Hook::kCallExit ? dropped_calls_
           : hook <= Hook::kOpEnd    ? dropped_ranges_
                                     : dropped_memory_;
  }

  void Edit() {
    EraseRows(capture_.kernels, dropped_kernels_);
    EraseRows(capture_.copies, dropped_copies_);
    EraseRows(capture_.calls, dropped_calls_);
    EraseRows(capture_.ranges, dropped_ranges_);
    EraseRows(capture_.memory, dropped_memory_);
    std::ranges::copy(added_.ranges, std::back_inserter(capture_.ranges));
    std::ranges::copy(added_.counters, std::back_inserter(capture_.counters));
    if (capture_.recordings.empty()) {
      for (uint32_t process = 0; process < spans_.size(); ++process)
        capture_.recordings.push_back(
            {.start = extent_.start, .end = extent_.end, .process = process});
    }
    for (Spans& spans : spans_) spans.Apply(capture_, capture_);
    for (uint32_t process = 0; process < spans_.size(); ++process) {
      if (!spans_[process].HasBeenOn()) audience_.OnNeverStarted(process);
    }
  }

  const std::vector<Probe>& probes_;
  Capture& capture_;
  const StepFinder& find_steps_;
  Audience& audience_;
  const std::set<Hook> hooks_;
  const CallFacts facts_;
  const TimeSpan extent_;
  States states_;
  Events added_;
  std::vector<Spans> spans_;  // by process, or none
  std::vector<bool> dropped_kernels_, dropped_copies_, dropped_calls_, dropped_ranges_,
      dropped_memory_;
};

}  // namespace

Result<States> Replay(const std::vector<Probe>& probes, Capture& capture, const StepFinder& steps,
                      Audience& audience) {
  return Replayer(probes, capture, steps, audience).Run();
}

}  // namespace gputap::probe

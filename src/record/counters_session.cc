// `--trace counters` alone: samples the job's GPUs, and never enters the job.
#include <algorithm>

#include "attach/preflight.h"
#include "base/text.h"
#include "record/describe.h"
#include "record/gpu_monitor.h"
#include "record/nvml_facts.h"
#include "record/own_counters.h"
#include "record/session.h"

namespace gputap {
namespace {

bool Lives(pid_t pid) {
  const Result<ProcStatus> status = ProcStatus::Of(pid);
  return status.ok() && !status->IsDead();
}

Result<std::vector<pid_t>> ChooseProcesses(const RecordOptions& options, Launcher* launcher) {
  if (launcher) return std::vector{launcher->pid()};
  std::vector<pid_t> pids = options.all ? FindGpuProcesses(0) : std::vector<pid_t>();
  for (const pid_t root : options.pids) {
    if (!Lives(root)) return NoProcessError(root);
    std::vector<pid_t> found = FindGpuProcesses(root);
    if (found.empty()) found = {root};  // we may not look at it
    pids.insert(pids.end(), found.begin(), found.end());
  }
  if (pids.empty()) return Fail("no process uses a GPU").WithFix("name one with -p PID");
  return pids;
}

// In a container NVML gives the host's pids, and a launched job has no GPU yet.
void AddJob(CaptureBuilder& builder, pid_t pid, const std::vector<gpu::CudaGpu>& all) {
  const auto number = [&](const char* name) {
    return ParseNumber<int>(InitialVariable(pid, name)).value_or(-1);
  };
  const uint32_t process =
      AddProcess(builder, pid, {.rank = number("RANK"), .world_size = number("WORLD_SIZE")});
  builder.SetProperty(process, "sources", SourceNames(wire::kCounters));
  std::vector<gpu::CudaGpu> gpus = all;
  std::erase_if(gpus, [&](const gpu::CudaGpu& gpu) { return !RunsAny(gpu.uuid, {pid}); });
  if (gpus.empty() && all.size() > 1)
    builder.AddNotice(process, "every GPU is sampled, since NVML does not tell which the job uses");
  for (const gpu::CudaGpu& gpu : gpus.empty() ? all : gpus) {
    builder.capture().devices.push_back(
        {gpu.memory_bytes, process, static_cast<uint32_t>(gpu.ordinal), builder.String(gpu.name),
         builder.String(gpu.uuid), builder.String(gpu.pci_bus_id), gpu.compute_major,
         gpu.compute_minor, gpu.sm_count});
  }
}

}  // namespace

Result<RecordResult> RecordCounters(const RecordOptions& options, Listener& listener,
                                    Launcher* launcher) {
  constexpr Nanos kLongestStart = 30 * kSecond;
  const Clock clock;
  const Nanos begin_at = options.at ? options.at : clock.Now() + options.delay;
  const std::vector<pid_t> pids = TRY(ChooseProcesses(options, launcher));
  const gpu::CounterLibrary* library = TRY(OwnCounterLibrary(options.cupti));
  Capture capture;
  CaptureBuilder builder(capture);
  for (const pid_t pid : pids) AddJob(builder, pid, library->gpus);
  DescribeGpuLinks(builder, 0);
  const auto is_over = [&] {
    return listener.stops ||
           (launcher ? launcher->ExitStatus().has_value() : std::ranges::none_of(pids, Lives));
  };
  if (options.at || options.delay) listener.OnUnderWay();
  WaitUntil(begin_at - clock.Now(), 10 * kMillisecond, is_over);

  GpuMonitor monitor(options, builder, clock);
  monitor.WatchDevices();
  if (!WaitUntil(kLongestStart, kMillisecond, [&] { return monitor.IsReady(); }))
    return Fail("the driver does not answer").WithFix("check the node with: gputap doctor");
  TRY(monitor.Check());
  if (!options.at && !options.delay) listener.OnUnderWay();

  const std::unique_ptr<Sink> sink = MakeFileSink(options, builder);
  Recording recording{.start = clock.Now(), .release = Release::kNotEntered};
  sink->OnTracing(recording.start);
  size_t notices_told = 0;
  for (bool last = false; !last;) {
    last = WaitUntil(kBatchPeriod, 5 * kMillisecond,
                     [&] { return is_over() || clock.Now() >= sink->EndTime(); });
    recording.end = clock.Now();
    if (last) monitor.Stop();
    monitor.Collect(recording.end);
    std::erase_if(capture.counters, [&](auto& row) { return row.start < recording.start; });
    for (recording.process = 0; recording.process < pids.size(); ++recording.process)
      capture.recordings.push_back(recording);
    TRY(sink->Take({std::exchange<Events>(capture, {}), recording.end}));
    for (; notices_told < capture.notices.size(); ++notices_told)
      listener.OnWarning(capture.strings[capture.notices[notices_told].text]);
    listener.OnProgress(sink->Progress(recording.end));
  }
  RecordResult result{TRY(sink->Close())};
  for (size_t i = 0; i < pids.size(); ++i)
    result.processes.push_back({pids[i], {}, capture.processes[i], recording});
  return result;
}

}  // namespace gputap

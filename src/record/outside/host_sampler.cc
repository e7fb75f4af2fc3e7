#include "record/outside/host_sampler.h"

#include <algorithm>

#include "wire/records.h"

namespace gputap {

namespace {

constexpr size_t kMostSampledOften = 16;
constexpr Nanos kRarePeriod = 250 * kMillisecond;
// A running thread is stopped for each, for some tens of microseconds.
constexpr Nanos kNativePeriod = 40 * kMillisecond;
// One that moves through Python code is in no long wait, and has warm caches to lose.
constexpr Nanos kLaterWhileMoving = 200 * kMillisecond;

bool IsWrite(std::string_view call) {
  return call.starts_with("write") || call.starts_with("send");
}

}  // namespace

bool HostSampler::JobMemory::Read(uint64_t address, void* out, size_t size) {
  const uint64_t offset = address % sizeof(Block::bytes);
  if (size > sizeof(Block::bytes) - offset) return ReadProcessMemory(pid_, address, out, size);
  Block& block = blocks_[Mix(0, address - offset) % blocks_.size()];
  if (block.address != address - offset) {
    if (!ReadProcessMemory(pid_, address - offset, block.bytes, sizeof block.bytes)) return false;
    block.address = address - offset;
  }
  memcpy(out, block.bytes + offset, size);
  return true;
}

void HostSampler::JobMemory::Forget() {
  for (Block& block : blocks_) block.address = 1;
}

void HostSampler::ForgetNames() {
  frames_.clear();
  symbolizer_.ForgetNames();
}

StackId HostSampler::PythonStackOf(uint64_t state) {
  const python::Layout& layout = python_->layout;
  constexpr size_t kMostCachedFrames = 1 << 16;
  if (frames_.size() > kMostCachedFrames) frames_.clear();
  std::vector<uint32_t> frames;
  WalkFrames(layout, memory_, state, wire::kMaxStackDepth, [&](const python::RawFrame& frame) {
    const auto [known, is_new] = frames_.try_emplace(frame.identity);
    if (is_new) {
      const python::Location at = Locate(layout, memory_, frame);
      known->second = names_.FrameOf({names_.Text(at.function), names_.Text(at.file), at.line});
    }
    frames.push_back(known->second);
  });
  return names_.StackOf(frames);
}

pid_t HostSampler::TidOf(const Watched& watched) {
  return static_cast<pid_t>(names_.capture().threads[watched.row].tid);
}

HostSampler::Watched& HostSampler::Watch(uint32_t inner_tid) {
  const auto [entry, is_new] = watched_.try_emplace(inner_tid);
  if (is_new) entry->second.row = names_.ThreadOf(inner_tid);
  return entry->second;
}

void HostSampler::SampleOften(Watched& watched) {
  if (watched.open_files || watched.ended || sampled_often_ == kMostSampledOften) return;
  watched.open_files.emplace(names_.pid(), TidOf(watched));
  ++sampled_often_;
}

void HostSampler::ListEveryThread() {
  std::set<pid_t> listed;
  for (const pid_t tid : ListThreads(names_.pid())) {
    listed.insert(tid);
    if (!listed_threads_.contains(tid)) Watch(names_.AddThread(tid));
  }
  listed_threads_ = std::move(listed);
}

void HostSampler::AddPython(uint32_t inner_tid, const ThreadWatch::Reading& reading,
                            HostSample& sample) {
  // The GIL's own lock and condition variables lie within this of its holder.
  constexpr uint64_t kGilBytes = 200;
  const python::Layout& layout = python_->layout;
  const uint64_t gil = (layout.minor < 12 ? layout.runtime : python_->address) + layout.gil_holder;
  if (reading.futex - gil < kGilBytes) sample.gil = Gil::kWaits;
  const auto state = python_threads_.find(inner_tid);
  if (state == python_threads_.end()) return;
  sample.stack = PythonStackOf(state->second);
  if (python::Get<int32_t>(memory_, gil + 8) == 1 &&
      python::Get<uint64_t>(memory_, gil) == state->second)
    sample.gil = Gil::kHolds;
  if (sample.state == HostState::kRunning && sample.stack &&
      python::Get<int32_t>(memory_, python_->address + layout.interpreter_collecting) == 1) {
    sample.state = HostState::kCollectingGarbage;
  }
}

void HostSampler::AddNativeStack(Watched& watched, const ThreadWatch::Reading& reading,
                                 HostSample& sample) {
  const bool blocked = reading.sp != 0;
  if (!blocked && (watched.writes || sample.state != HostState::kRunning)) return;
  if (!native_) native_ = std::make_unique<NativeSampler>(names_.pid());
  const NativeSampler::Stack stack =
      blocked ? native_->OfBlocked(TidOf(watched), reading.pc, reading.sp)
              : native_->OfRunning(TidOf(watched));
  longest_pause_ = std::max(longest_pause_, stack.pause);
  total_pause_ += stack.pause;
  if (stack.addresses.empty()) return;
  // Uneven, so that it cannot keep in step with the job.
  watched.native_due =
      sample.end + kNativePeriod / 2 + static_cast<Nanos>(Mix(0, sample.end) % kNativePeriod);
  sample.native_stack = symbolizer_.StackWithDriverCall(stack.addresses);
  // A wait inside the driver may spin, sleep and wake. Any other has ended once the thread has run.
  const uint64_t identity = stack.callers_hash ? stack.callers_hash
                            : blocked          ? reading.times_run
                                               : 0;
  sample.same_call = identity && identity == watched.call_identity;
  watched.call_identity = identity;
}

void HostSampler::SampleThread(uint32_t inner_tid, Watched& watched, Nanos now, Reach reach) {
  const Nanos period = watched.open_files ? kPeriod : kRarePeriod;
  const Nanos monotonic = MonotonicNow();
  const ThreadWatch::Reading reading =
      watched.open_files ? watched.open_files->Read(monotonic)
                         : ThreadWatch(names_.pid(), TidOf(watched)).Read(monotonic);
  if (reading.state == HostState::kUnknown) {
    watched.ended = true;
    sampled_often_ -= watched.open_files.has_value();
    watched.open_files.reset();
    return;
  }
  // A sample stands for a little more than a period when the recorder was late, but not for long.
  const Nanos before = std::exchange(watched.sampled_at, now);
  HostSample sample{
      .start = before ? std::clamp(before, now - period - 9 * kPeriod, now) : now - kPeriod,
      .end = now,
      .thread = watched.row,
      .system_call = names_.builder().String(reading.system_call),
      .state = reading.state};
  if (sample.state == HostState::kWaitingForCpu && throttle_.IsThrottling(monotonic))
    sample.state = HostState::kThrottled;
  if (python_) AddPython(inner_tid, reading, sample);
  watched.writes |= IsWrite(reading.system_call);
  if (reach == Reach::kEveryThread) {
    const bool moved = before && sample.stack != watched.stack;
    const bool runs_on = moved && sample.state == HostState::kRunning;
    if (now >= watched.native_due + (runs_on ? kLaterWhileMoving : 0))
      AddNativeStack(watched, reading, sample);
    if (moved || sample.state != HostState::kBlocked || sample.gil != Gil::kNeither)
      SampleOften(watched);
  }
  watched.stack = sample.stack;
  names_.capture().host_samples.push_back(sample);
}

void HostSampler::Sample(const PythonInterpreter* python, const std::set<uint32_t>& callers,
                         Nanos now, Reach reach) {
  constexpr Nanos kListPythonAgain = 100 * kMillisecond;
  // So that a job with hundreds of threads does not hold up the others' samples.
  constexpr int kMostRareSamples = 16;
  python_ = python;
  memory_.Forget();
  if (python && now - python_listed_at_ > kListPythonAgain) {
    python_listed_at_ = now;
    python_threads_.clear();
    for (const auto& [address, tid] : ListThreads(python->layout, memory_, python->address))
      python_threads_[tid] = address;
  }
  SampleOften(Watch(names_.MainThread()));
  if (sampled_often_ < kMostSampledOften) {
    for (const uint32_t tid : callers) SampleOften(Watch(tid));
  }
  if (reach == Reach::kEveryThread && now - all_listed_at_ > kRarePeriod) {
    all_listed_at_ = now;
    std::erase_if(watched_, [&](auto& entry) {
      return entry.second.ended && !callers.contains(entry.first);
    });
    ListEveryThread();
  }
  if (reach == Reach::kCallers) native_.reset();
  int rare_samples = 0;
  for (auto& [tid, watched] : watched_) {
    const bool is_due = !watched.open_files && !watched.ended && reach == Reach::kEveryThread &&
                        now - watched.sampled_at >= kRarePeriod &&
                        rare_samples++ < kMostRareSamples;
    if (watched.open_files || is_due) SampleThread(tid, watched, now, reach);
  }
}

}  // namespace gputap

// The monotonic clock for one thread that asks very often. With cold caches, clock_gettime costs
// several times what the processor's cycle counter does. So the clock is read about once a
// millisecond, and the counter gives the time since, to within a microsecond.
#pragma once

#include <algorithm>

#include "base/time.h"

namespace gputap {

struct CycleCounter {
  // Whether the kernel keeps time by it. It does only where all cores' counters agree.
  static bool KeepsTime();
  static uint64_t Ticks() { return __builtin_ia32_rdtsc(); }
  static Nanos Time() { return MonotonicNow(); }
};

template <class Source = CycleCounter>
class CounterClock {
 public:
  // With `counts` false, every call reads the clock.
  explicit CounterClock(bool counts) : counts_(counts) {}

  // Never goes back.
  Nanos Now() {
    const uint64_t ticks = steady_ ? Source::Ticks() - anchor_ticks_ : kPeriod;
    if (ticks >= kPeriod) [[unlikely]]
      return last_ = std::max(last_, Read());
    return last_ = std::max(last_, anchor_ + static_cast<Nanos>(ticks * rate_ >> kFractionBits));
  }

 private:
  static constexpr uint64_t kPeriod = 1 << 21;  // in ticks
  // Floating point would raise the flags, or spring the traps, of the thread that asks.
  static constexpr int kFractionBits = 32;

  // The rate is relied on once two periods agree on it, which they do not across a suspend.
  [[gnu::noinline]] Nanos Read() {
    constexpr uint64_t kLongestReading = 600;  // in ticks; past it the thread was interrupted
    if (!counts_) return Source::Time();
    const uint64_t before = Source::Ticks();
    const Nanos now = Source::Time();
    const uint64_t reading = Source::Ticks() - before, ticks = before + reading / 2;
    if (reading > kLongestReading || ticks - anchor_ticks_ < kPeriod) return now;
    const auto rate = static_cast<uint64_t>(
        (static_cast<unsigned __int128>(now - anchor_) << kFractionBits) / (ticks - anchor_ticks_));
    steady_ = std::max(rate, rate_) - std::min(rate, rate_) < rate / 5000;
    rate_ = rate;
    anchor_ticks_ = ticks;
    return anchor_ = now;
  }

  uint64_t anchor_ticks_ = 0;
  Nanos anchor_ = 0, last_ = 0;
  uint64_t rate_ = 0;  // nanoseconds a tick
  bool steady_ = false;
  bool counts_;
};

}  // namespace gputap

// What a hook needs on the job's thread: whether to record, the time, and a way into the ring.
#pragma once

#include <pthread.h>

#include <atomic>
#include <exception>
#include <memory>

#include "agent/open_operations.h"
#include "base/counter_clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "python/walker.h"
#include "unwind/cfi.h"
#include "wire/ring_writer.h"

// Unlike [[likely]], these reach every part of a compound condition.
#define USUALLY(condition) __builtin_expect(condition, true)
#define RARELY(condition) __builtin_expect(condition, false)

namespace gputap::agent {

using wire::Key;

struct Switches {
  std::atomic<uint32_t> recording{0};  // the recording's number; 0 while hooks are off
  std::atomic<uint32_t> sources{0};
  std::atomic<uint32_t> names_epoch{0};                       // see wire::Control
  std::atomic<const std::atomic<uint32_t>*> gates{&sources};  // or else the probes' word
  std::atomic<Nanos> clock_offset{0};
  std::atomic<bool> counter_keeps_time{false};
  std::atomic<bool> reads_shapes{false};
};
extern Switches switches;

void SwitchHooksOn(wire::Shared& shared, uint32_t sources, Nanos clock_offset);
void SwitchHooksOff();

// While one exists, hooks write nothing. The recording then goes on as it was.
class HooksPaused {
 public:
  HooksPaused() : recording_(switches.recording.exchange(0)) {}
  ~HooksPaused() { switches.recording = recording_; }

 private:
  uint32_t recording_;
};

// Whether the source is hooked.
inline bool Wants(uint32_t source) {
  return switches.sources.load(std::memory_order_relaxed) & source;
}
// Whether it is to be recorded just now, which probes may change.
inline bool IsOn(uint32_t source) {
  return switches.gates.load(std::memory_order_relaxed)->load(std::memory_order_relaxed) & source;
}
inline Nanos Now() {
  return MonotonicNow() + switches.clock_offset.load(std::memory_order_relaxed);
}

class ThreadProbes;

// One thread's state for one recording. A hook finds the caches and the branch predictor cold, so
// what each launch touches lies together, and its code runs straight: see the cold and hot marks.
class Context {
 public:
  ~Context();

  // Null while hooks are off.
  static Context* Current() {
    const uint32_t recording = switches.recording.load(std::memory_order_acquire);
    if (!recording) return nullptr;
    Context* context = own_;
    return context && context->recording_ == recording ? context : Renew(recording);
  }

  // For hooks. Within a microsecond of agent::Now().
  Nanos Now() { return clock_.Now() + switches.clock_offset.load(std::memory_order_relaxed); }

  // Whether this thread has defined `key`. It may forget, and then defines it again.
  bool Knows(Key key) const {
    const Key* set = tables_->known[key % kSets];
    const Key entry = EntryFor(key);
    return set[0] == entry || set[1] == entry || set[2] == entry || set[3] == entry;
  }
  // The same, for the few keys that nearly every call asks about.
  bool KnowsCommon(Key key) {
    Key& recent = common_[key % std::size(common_)];
    if (recent == EntryFor(key)) [[likely]]
      return true;
    if (!Knows(key)) return false;
    recent = EntryFor(key);
    return true;
  }
  void Remember(Key key);

  // Writes the record, and unless it was dropped remembers its key.
  template <class Record>
  bool Define(const Record& record, std::string_view tail = {}) {
    if (!ring.Append(record, tail)) return false;
    Remember(record.key);
    return true;
  }

  // Both give 0 when the definition was dropped.
  Key Text(std::string_view text) { return text.empty() ? 0 : Text(HashBytes(text), text); }
  Key Text(Key key, std::string_view text) {
    return Knows(key) || Define(wire::StringRecord{key}, text) ? key : 0;
  }

  wire::RingWriter ring;
  std::unique_ptr<ThreadProbes> probes;  // null for a recording without
  uint32_t tid = 0;
  bool told_torch_number = false;
  uint32_t autograd_sequence = 0;
  uint32_t calls_since_autograd_node = 0;
  uint64_t unmapped_bytes = 0;  // that the thread has created, and not yet given an address
  bool was_refused_memory = false;
  int own_calls = 0;    // above 0 while the thread's CUDA calls are the agent's
  int gated_calls = 0;  // above 0 inside a call that the inspector has seen begin

  struct OpenCall {
    uint32_t id;
    uint32_t correlation;
    Nanos start;
    bool probed = false, dropped = false;
  };
  static constexpr uint32_t kDeepestCall = 8;
  uint32_t call_depth = 0;
  OpenCall open_calls[kDeepestCall];

  // Only where operators lend their stacks to calls.
  struct OpenOperator {
    const void* function;
    Nanos start;
  };
  static constexpr uint32_t kDeepestOperator = 16;
  uint32_t operator_depth = 0;
  OpenOperator open_operators[kDeepestOperator];

  // What a call from one place came to, in one cache line. Each kernel has sites of its own.
  struct alignas(64) CallSite {
    uint64_t hash = 0;
    Nanos trusted_until = 0;
    Key stack = 0, native_stack = 0, kernel = 0;
    const CallSite* next = nullptr;  // the one that followed it last time
  };
  CallSite& SiteFor(uint64_t hash) {
    CallSite& site = tables_->sites[hash % std::size(tables_->sites)];
    last_site_->next = &site;
    return *(last_site_ = &site);
  }
  // A job repeats itself, so the next site can be on its way while the driver works.
  void PrefetchSite() const { __builtin_prefetch(last_site_->next, 1); }

  struct CachedRule {
    uint64_t pc = 0;
    unwind::Rule rule;
  };
  CachedRule& RuleFor(uint64_t pc) {
    return tables_->rules[Mix(0, pc) % std::size(tables_->rules)];
  }

  python::Trail<wire::kMaxStackDepth> trail;
  OpenOperations operations;
  Key details_of_next_operator = 0;

 private:
  friend void SwitchHooksOn(wire::Shared&, uint32_t, Nanos);
  [[gnu::cold]] static Context* Renew(uint32_t recording);
  static void Destroy(void* context);
  // Entries of an earlier epoch match no key.
  static Key EntryFor(Key key) {
    return key + (Key{switches.names_epoch.load(std::memory_order_relaxed)} << 32);
  }

  static constexpr size_t kSets = 4096;
  // In the job's heap they would leave holes, recording after recording.
  struct Tables {
    Key known[kSets][4];
    CallSite sites[4096];
    CachedRule rules[2048];
  };

  static constinit thread_local Context* own_;
  uint32_t recording_ = 0;
  const Mapped<Tables> tables_ = MapZeros<Tables>();
  CallSite* last_site_ = tables_ ? tables_->sites : nullptr;
  CounterClock<> clock_{switches.counter_keeps_time};
  Key common_[32] = {};
};

void Say(std::string_view key, std::string_view value);  // a property of the process
using NoticeKind = wire::NoticeRecord::Kind;
void Warn(NoticeKind kind, std::string_view notice);

// No exception of ours may reach the job. A thread's cancellation is no std::exception, and passes.
template <class Work>
inline void Guarded(Work work) {
  try {
    work();
  } catch (const std::exception&) {
    return;
  }
}

// Runs `work(context)` when hooks are on.
template <class Work>
inline void Hook(Work work) {
  if (Context* context = Context::Current()) Guarded([&] { work(*context); });
}

// The job's signals must go to the job's threads.

bool StartQuietThread(pthread_t& thread, void* (*run)(void*), void* argument);
pid_t OwnTid();

}  // namespace gputap::agent

#include "model/steps/step_clock.h"

#include <algorithm>

#include "base/text.h"
#include "frameworks/range_names.h"

namespace gputap {
namespace {

using Kind = StepMarker::Kind;

constexpr size_t kMostPendingCalls = 1 << 20;

}  // namespace

bool StepClock::EndsWithRange() const {
  return marker_.kind == Kind::kProfilerStep || marker_.kind == Kind::kOnlyRange;
}

bool StepClock::StartsWithRange() const {
  return EndsWithRange() || marker_.kind == Kind::kRange || marker_.kind == Kind::kEngineRange;
}

void StepClock::Feed(const ProcessRows& rows, std::vector<Step>& finished) {
  std::vector<const Range*> marks;
  if (StartsWithRange() || marker_.kind == Kind::kOptimizer) {
    for (const uint32_t index : rows.ranges) {
      const Range& range = rows.events.ranges[index];
      if (range.open && marker_.kind != Kind::kRange) continue;
      if (!NameMatches(rows.capture, range.name) ||
          range.stack != marker_.stack.value_or(range.stack))
        continue;
      if (marks.empty() || range.end > marks.back()->end) marks.push_back(&range);
    }
  }
  auto mark = marks.begin();
  for (const uint32_t index : rows.calls) {
    const Call& call = rows.events.calls[index];
    for (; mark != marks.end() && (*mark)->end <= call.start; ++mark) OnRange(**mark, finished);
    if (IsPartOfStep(call)) OnCall(rows, index, finished);
  }
  for (; mark != marks.end(); ++mark) OnRange(**mark, finished);
}

bool StepClock::NameMatches(const Capture& capture, StringId id) {
  if (id >= name_matches_.size()) name_matches_.resize(capture.strings.size(), -1);
  if (name_matches_[id] < 0) {
    const std::string& name = capture.strings[id];
    if (marker_.kind == Kind::kProfilerStep) {
      name_matches_[id] = IsProfilerStep(name);
    } else if (marker_.kind == Kind::kEngineRange) {
      name_matches_[id] = EngineStepPrefix(name) == marker_.name;
    } else if (marker_.kind == Kind::kKernel) {
      name_matches_[id] = Contains(name, marker_.name);
    } else {
      name_matches_[id] = name == marker_.name || WithoutNumbers(name) == marker_.name;
    }
  }
  return name_matches_[id];
}

void StepClock::OnRange(const Range& range, std::vector<Step>& finished) {
  if (marker_.kind == Kind::kOptimizer) {
    armed_ = true;
    return;
  }
  if (current_ && range.start <= current_->start) return;
  if (marker_.kind != Kind::kProfilerStep && range.start < last_mark_end_ &&
      range.kind != RangeKind::kNvtxAsync) {
    return;
  }
  last_mark_end_ = range.end;
  Absorb(range.start);
  Begin(range.start, range.thread, finished);
  if (EndsWithRange()) {
    Absorb(range.end);
    Begin(range.end, range.thread, finished);
    current_.reset();
  }
}

bool StepClock::StartsStep(const ProcessRows& rows, uint32_t index) {
  const Call& call = rows.events.calls[index];
  switch (marker_.kind) {
    case Kind::kSinglePass:
      return !current_;
    case Kind::kEngineLoop:
      return engine_.BeginsStep(rows.capture, call);
    case Kind::kGraphLaunch:
      return call.kind == CallKind::kGraphLaunch;
    case Kind::kKernel:
      return rows.KernelOf(index) && NameMatches(rows.capture, rows.KernelOf(index));
    case Kind::kAtCall:
      return SignatureOf(rows, index) == marker_.signature;
    default:
      return armed_ && StartsWork(rows.capture, call);
  }
}

void StepClock::OnCall(const ProcessRows& rows, uint32_t index, std::vector<Step>& finished) {
  const Call& call = rows.events.calls[index];

  if (call.thread >= launches_.size()) launches_.resize(call.thread + 1);
  if (StartsWork(rows.capture, call)) launches_[call.thread] = true;
  if (call.kind == CallKind::kSynchronize && !launches_[call.thread]) return;
  if (StartsStep(rows, index)) {
    // A driver call inside the runtime call that started the step starts no other.
    if (!current_ || call.start >= last_mark_end_ || call.thread != current_->thread) {
      last_mark_end_ = call.end;
      Begin(call.start, call.thread, finished);
      armed_ = false;
    }
  }
  armed_ |= (marker_.kind == Kind::kSynchronize && call.kind == CallKind::kSynchronize) ||
            (marker_.kind == Kind::kAfterCall && SignatureOf(rows, index) == marker_.signature);

  pending_.push_back({call.start, call.end, KindHashOf(rows, index)});
  if (!StartsWithRange()) {
    Absorb(kForever);
  } else if (pending_.size() > kMostPendingCalls) {
    Absorb(pending_[kMostPendingCalls / 2].start + 1);
  }
}

void StepClock::Absorb(Nanos before) {
  auto call = pending_.begin();
  for (; call != pending_.end() && call->start < before; ++call) {
    if (!current_) continue;
    current_->kind += call->hash;  // a sum, since threads interleave differently each time
    current_->work_end = std::max(current_->work_end, call->end);
  }
  pending_.erase(pending_.begin(), call);
}

void StepClock::Begin(Nanos time, uint32_t thread, std::vector<Step>& finished) {
  if (current_ && time > current_->start) {
    current_->end = time;
    current_->work_end = std::min(current_->work_end, time);
    finished.push_back(*current_);
  }
  current_ = Step{time, time, time, process_, thread};
}

void StepClock::Close(std::vector<Step>& finished) {
  if (!current_ || (marker_.kind != Kind::kSinglePass && marker_.kind != Kind::kEngineRange))
    return;
  Absorb(kForever);
  Begin(std::max(current_->work_end, last_mark_end_), current_->thread, finished);
  current_.reset();
}

}  // namespace gputap

#include <algorithm>

#include "base/text.h"
#include "capture/writer.h"
#include "record/sinks/old_blocks.h"
#include "record/sinks/sink.h"
#include "record/triggers/watchdog.h"

namespace gputap {
namespace {

// A dump waits this long for the incident's GPU work, and for what followed it.
constexpr Nanos kAftermath = 400 * kMillisecond;
// It reaches back at least this far before the incident.
constexpr Nanos kPrelude = 500 * kMillisecond;
constexpr size_t kMostIncidentsInFile = 16;
constexpr DumpRules kDefaultRules{.step_factor = 2, .hang = 30 * kSecond, .exit = true};

class FlightRecorder final : public RecordSink {
 public:
  FlightRecorder(const RecordOptions& options, CaptureBuilder& builder, Listener& listener,
                 std::function<void()> inspect_hang)
      : options_(options),
        flight_(options.flight),
        rules_(flight_.rules.value_or(kDefaultRules)),
        builder_(builder),
        listener_(listener),
        inspect_hang_(std::move(inspect_hang)),
        watchdog_(options, rules_, builder) {}

  void OnTracing(Nanos time) override {
    if (options_.duration != kForever) end_ = time + options_.duration;
  }

  void OnJobEnded(uint32_t process, Nanos time) override {
    watchdog_.OnJobEnded(process);
    ends_[process] = time;
    const std::string detail =
        fmt::format("process {} ended", builder_.capture().processes[process].pid);
    if (rules_.exit)
      Queue({time, time, process, kNone, builder_.String("exit"), builder_.String(detail)}, time);
  }

  Nanos EndTime() const override { return end_; }

  Status Take(Batch batch) override {
    now_ = batch.cut;
    for (const Incident& incident : watchdog_.Observe(batch)) {
      const std::string& kind = builder_.capture().strings[incident.kind];
      const bool hang = kind == "hang";
      if (hang) inspect_hang_();
      // A job may catch the same error at every step, but its first must not be missed.
      const bool first_failure = kind == "oom" && !std::exchange(saw_failure_, true);
      if (kind == "oom") last_failure_ = incident;
      if (hang || first_failure || !pending_.empty() || now_ >= cool_at_) Queue(incident, now_);
    }
    for (const Incident& from_probe : std::exchange(batch.events.incidents, {})) {
      if (!pending_.empty() || now_ >= cool_at_) Queue(from_probe, now_);
    }
    if (listener_.dump.exchange(false)) {
      dump_was_asked_for_ = true;
      Queue({now_, now_, kNone, kNone, builder_.String("signal"),
             builder_.String("a dump was asked for")},
            now_);
    }
    open_ranges_ = std::move(batch.open_ranges);
    history_.Push(std::move(batch));
    Nanos needed = std::min(now_ - flight_.keep, watchdog_.WatchingSince(now_) - kPrelude);
    for (const Incident& incident : pending_) needed = std::min(needed, incident.start - kPrelude);
    while (history_.batches().size() > 1 &&
           (history_.batches().front().cut < needed || BytesInMemory() > options_.memory))
      DropOldestBatch();
    if (!pending_.empty() && now_ >= due_) Dump();
    return {};
  }

  bool KeepsOnlyAWindow() const override { return true; }

  void ExpireNames(UsedRows& used) override {
    for (const Batch& batch : history_.batches()) used.MarkReferencesOf(batch.events);
    used.MarkReferencesOf({.ranges = open_ranges_, .incidents = pending_});
    if (last_failure_) used.MarkReferencesOf({.incidents = {*last_failure_}});
    old_blocks_.MarkNames(used);
    watchdog_.ExpireNames(used);
  }

  ProgressLine Progress(Nanos) const override {
    return {ProgressLine::Phase::kRecording,
            fmt::format("Flight recorder armed: {} steps seen, {} in memory, {} written",
                        FormatCount(watchdog_.steps()),
                        FormatBytes(static_cast<double>(BytesInMemory())), files_.size())};
  }

  Result<std::vector<WrittenFile>> Close() override {
    // The job may have died of one that came during the cooldown.
    if (last_failure_ && last_failure_->start > dumped_at_ && last_failure_->start > kept_since_ &&
        pending_.empty())
      Queue(*last_failure_, now_);
    if (!pending_.empty()) Dump();
    if (files_.empty() && failure_) return *failure_;
    if (files_.empty() && !full_) ExplainSilence();
    return files_;
  }

 private:
  uint64_t BytesInMemory() const {
    return history_.bytes() + old_blocks_.bytes() + builder_.BytesOfNames();
  }

  void DropOldestBatch() {
    Batch oldest = history_.Pop();
    kept_since_ = oldest.cut;
    old_blocks_.Pass(builder_.capture(), std::move(oldest.events.memory));
    for (const Recording& row : oldest.events.recordings) {
      if (row.dropped > std::exchange(dropped_[row.process], row.dropped))
        old_blocks_.Forget(row.process);
    }
    for (const auto& [process, end] : ends_) {
      if (end < kept_since_) old_blocks_.Forget(process);
    }
  }

  void ExplainSilence() {
    listener_.OnNews("No rule of the flight recorder fired, so nothing was written.");
    if ((rules_.step_factor || rules_.step_limit) && !watchdog_.steps() && options_.EntersJob()) {
      listener_.OnWarning(
          fmt::format("no steps were found{}; name a range or a kernel with --step-marker",
                      options_.step_marker.empty() ? "" : " by that marker"));
    }
    if (watchdog_.longest_request_wait() > kAftermath) {
      listener_.OnNews(fmt::format(
          "Up to {} at a time counted as waiting for work; with --idle-in none, nothing does.",
          FormatDuration(watchdog_.longest_request_wait())));
    }
  }

  void Queue(const Incident& incident, Nanos now) {
    if (full_ || pending_.size() == kMostIncidentsInFile) return;
    if (pending_.empty()) due_ = now + kAftermath;
    pending_.push_back(incident);
  }

  // STEM-1-slow-step.gputap, with the first number that is free. Other recorders may write beside
  // this one, so not even --force replaces a file.
  Result<OutputFile> CreateFile(const std::string& kind) {
    return OutputFile::CreateUnderFreeName([this, kind] {
      return fmt::format("{}-{}-{}{}", StemOfCapture(options_.output), ++number_, kind,
                         kCaptureEnding);
    });
  }

  Nanos WindowStart(const Incident& first) const {
    return std::max(kept_since_, std::min(now_ - flight_.keep, first.start - kPrelude));
  }

  Events BlocksHeldAt(Nanos time) const {
    OldBlocks blocks = old_blocks_;
    for (const Batch& batch : history_.batches())
      blocks.Pass(builder_.capture(), batch.events.memory, time);
    return {.memory = blocks.AllocatedAt(time)};
  }

  WindowFilter WindowAround(const std::vector<Incident>& incidents) const {
    const Capture& capture = builder_.capture();
    // The GPU work of the very last launches has not been read yet. After a hang or an exit it has.
    Nanos end = now_ - kAftermath / 2;
    for (const Incident& incident : incidents) {
      const std::string& kind = capture.strings[incident.kind];
      end = kind == "hang" || kind == "exit" ? kForever : std::max(end, incident.end + 1);
    }
    WindowFilter filter;
    for (uint32_t process = 0; process < capture.processes.size(); ++process)
      filter.SetWindow(process, WindowStart(incidents[0]), end);
    return filter;
  }

  // Nothing when the file would pass --max-disk.
  Result<std::optional<WrittenFile>> Write(const Events& last) {
    const Capture& capture = builder_.capture();
    const Events held = BlocksHeldAt(WindowStart(last.incidents[0]));
    UsedRows used(capture);
    used.MarkAllButNames();
    used.MarkReferencesOf(held);
    used.MarkReferencesOf(last);
    for (const Batch& batch : history_.batches()) used.MarkReferencesOf(batch.events);
    used.FollowReferences();
    const Capture names = used.Copy();

    WindowFilter filter = WindowAround(last.incidents);
    CaptureWriter writer(TRY(CreateFile(capture.strings[last.incidents[0].kind])));
    uint64_t kernels = 0;
    const auto write = [&](Events events) {
      filter.Apply(capture, events);
      used.Renumber(events);
      kernels += events.kernels.size();
      return writer.Append(names, events);
    };
    TRY(write(held));
    for (const Batch& batch : history_.batches()) TRY(write(batch.events));
    TRY(write(last));
    if (bytes_ + writer.size() > flight_.most_bytes) return std::nullopt;
    TRY(writer.Close(capture.complete));
    return WrittenFile{writer.path(), writer.size(), kernels};
  }

  // A write that fails leaves the recorder armed: the disk may have room for the next.
  void Dump() {
    const Events last{.ranges = open_ranges_, .incidents = std::exchange(pending_, {})};
    const std::string detail = builder_.capture().strings[last.incidents[0].detail];
    const uint64_t first_number = number_;
    const Result<std::optional<WrittenFile>> written = Write(last);
    DumpOutcome outcome{.was_asked_for = std::exchange(dump_was_asked_for_, false)};
    dumped_at_ = now_;
    cool_at_ = now_ + flight_.cooldown;
    if (!written.ok()) {
      number_ = first_number;
      failure_ = written.error();
      outcome.kind = DumpOutcome::Kind::kFailed;
      outcome.message = fmt::format("Not saved: {}. The flight recorder stays armed. {} (fix: {})",
                                    detail, failure_->cause, failure_->fix);
    } else if (!*written) {
      outcome.kind = DumpOutcome::Kind::kOverLimit;
      outcome.message = fmt::format(
          "The flight recorder stops: the next file would pass --max-disk, so this is not saved: "
          "{}.",
          detail);
      full_ = true;
    } else {
      bytes_ += files_.emplace_back(**written).bytes;
      outcome.path = files_.back().path;
      outcome.message = fmt::format("Saved {}: {}.", outcome.path, detail);
      full_ = files_.size() >= flight_.most_files;
    }
    outcome.is_last = full_;
    listener_.OnDump(outcome);
    if (full_) end_ = now_;
    if (full_ && outcome.kind == DumpOutcome::Kind::kSaved)
      listener_.OnNews("The flight recorder stops: it has written --max-files files.");
  }

  const RecordOptions& options_;
  const FlightOptions& flight_;
  const DumpRules rules_;
  CaptureBuilder& builder_;
  Listener& listener_;
  std::function<void()> inspect_hang_;
  Watchdog watchdog_;
  Backlog history_;
  OldBlocks old_blocks_;
  std::map<uint32_t, uint64_t> dropped_;  // by process, before the window
  std::map<uint32_t, Nanos> ends_;        // of processes
  std::vector<Range> open_ranges_;
  std::vector<Incident> pending_;
  std::vector<WrittenFile> files_;
  Nanos now_ = 0, due_ = 0, cool_at_ = 0, dumped_at_ = 0, kept_since_ = 0, end_ = kForever;
  uint64_t bytes_ = 0, number_ = 0;
  bool full_ = false;
  bool saw_failure_ = false;
  std::optional<Incident> last_failure_;  // to allocate
  bool dump_was_asked_for_ = false;
  std::optional<Error> failure_;  // of the last write that failed
};

}  // namespace

std::unique_ptr<RecordSink> MakeFlightRecorder(const RecordOptions& options,
                                               CaptureBuilder& builder, Listener& listener,
                                               std::function<void()> inspect_hang) {
  return std::make_unique<FlightRecorder>(options, builder, listener, std::move(inspect_hang));
}

}  // namespace gputap

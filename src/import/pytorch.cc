#include "import/pytorch.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/hash.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "capture/labels.h"
#include "capture/names.h"
#include "import/common.h"
#include "import/pytorch_header.h"
#include "import/trace_events.h"

namespace gputap {
namespace {

enum class Category {
  kOther,
  kOperator,
  kAnnotation,
  kPython,
  kCall,
  kKernel,
  kCopy,
  kMemset,
  kWait,
  kKernelCounters
};

Category CategoryOf(const TraceEvent& event) {
  using enum Category;
  static constexpr std::pair<std::string_view, Category> kNames[] = {
      {"\"cpu_op\"", kOperator},   {"\"python_function\"", kPython},
      {"\"cuda_runtime\"", kCall}, {"\"kernel\"", kKernel},
      {"\"cuda_driver\"", kCall},  {"\"user_annotation\"", kAnnotation},
      {"\"gpu_memcpy\"", kCopy},   {"\"gpu_memset\"", kMemset},
      {"\"operator\"", kOperator}, {"\"runtime\"", kCall},
      {"\"memcpy\"", kCopy},       {"\"memset\"", kMemset},
      {"\"python\"", kPython},     {"\"hip_runtime\"", kCall},
      {"\"cuda_sync\"", kWait},    {"\"cuda_profiler_range\"", kKernelCounters}};
  for (const auto& [name, category] : kNames) {
    if (name.size() == event.category.size() &&
        strncasecmp(name.data(), event.category.data(), name.size()) == 0) {
      return category;
    }
  }
  // The profiler before Kineto wrote no categories.
  return event.category.empty() && event.pid == "\"CPU functions\"" ? kOperator : kOther;
}

// Arguments that differ for every event, or that have a column of their own.
bool IsBookkeeping(std::string_view key) {
  static constexpr std::string_view kKeys[] = {
      "External id",     "Ev Idx",        "Record function id",
      "Sequence number", "Fwd thread id", "Call stack",
      "Device",          "Trace name",    "Trace iteration",
      "external id",     "Range kind",    "Profiler Event Index",
      "Domain",          "Thread"};
  return std::ranges::find(kKeys, key) != std::end(kKeys);
}

// Also "stream 7", and names that hold no number.
int64_t TrackNumber(std::string_view value) {
  if (const auto number = JsonInteger(value)) return *number;
  const std::string text = JsonText(value);
  const std::string_view last = Trim(text).substr(Trim(text).rfind(' ') + 1);
  return ParseNumber<int64_t>(last).value_or(HashBytes(text) >> 42);
}

// "Memcpy HtoD (Pinned -> Device)", "Memset (Device)".
void ParseCopyName(std::string_view name, Copy& copy) {
  const size_t open = name.find('('), arrow = name.find(" -> ");
  const auto memory = [&](size_t from, size_t to) {
    if (from > to || to == name.npos) return MemoryKind::kUnknown;
    return FromLabel<MemoryKind>(kMemoryLabels, name.substr(from, to - from))
        .value_or(MemoryKind::kUnknown);
  };
  if (arrow != name.npos) copy.source = memory(open + 1, arrow);
  copy.destination = memory(arrow != name.npos ? arrow + 4 : open + 1, name.rfind(')'));
  const size_t to = name.find("to");
  if (copy.kind == CopyKind::kMemset || to == 0 || to == name.npos) return;
  std::string direction(name.substr(to - 1, 4));
  std::ranges::replace(direction, 'A', 'D');
  copy.kind = FromLabel<CopyKind>(kCopyLabels, direction).value_or(CopyKind::kUnknown);
}

class PyTorchImporter : public TraceListener {
 public:
  void OnMember(std::string_view key, std::string_view value) override { header_.Read(key, value); }

  void OnEvent(const TraceEvent& event) override {
    event_ = &event;
    const char phase = event.phase.size() == 3 ? event.phase[1] : 0;
    if (phase == 'X') return AddSpan();
    if (phase == 'M') return ReadMetadata();
    if ((phase == 'i' || phase == 'I') && event.name == "\"[memory]\"")
      return AddMemory(capture_.memory);
    if ((phase == 'i' || phase == 'I') && event.name == "\"[OutOfMemory]\"")
      return AddMemory(capture_.failed_allocations);
    if (phase == 'i' && event.name == "\"Record Window End\"" && ReadTimes(false))
      window_end_ = std::max(window_end_.value_or(start_), start_);
    if (!header_.is_ours()) return;
    if (phase == 'i' && ReadTimes(false)) AddRange(RangeKind::kMark);
    if (phase == 'b' && ReadTimes(false)) {
      open_ranges_[TrackNumber(event.id)] = capture_.ranges.size();
      AddRange(RangeKind::kNvtxAsync);
    }
    if (phase == 'e' && ReadTimes(false)) {
      if (const auto open = open_ranges_.extract(TrackNumber(event.id))) {
        Range& range = capture_.ranges[open.mapped()];
        range.end = std::max(range.start, start_);
      }
    }
    if (phase == 'C' && ReadTimes(false)) AddCounter();
  }

  Result<std::optional<Capture>> Finish(const TraceEnding& ending) {
    const bool empty = capture_.threads.empty() && capture_.devices.empty();
    if (empty && !bad_times_ && !header_.is_pytorch()) return std::nullopt;
    if (empty && !ending.damage.empty()) {
      return Fail("the trace is {} before its first event", ending.damage)
          .WithFix("copy it again, or let the profiler finish writing it");
    }
    if (!ending.has_event_list) return std::nullopt;
    if (!ending.damage.empty()) NoteDamage(builder_, ending.damage);
    NoteBadTimes(builder_, bad_times_);
    if (unknown_) {
      builder_.AddNotice(kNone, NoticeKind::kSourceMissing,
                         fmt::format("events left out for an unknown category, such as '{}': {}",
                                     first_unknown_, FormatCount(unknown_)));
    }
    header_.DescribeDevices();
    ApplyNames();
    if (window_end_) CutRangesAt(*window_end_);
    builder_.SetProperty(kNone, "source", "pytorch");
    TRY(FinishImport(builder_, header_.origin()));
    return std::move(capture_);
  }

 private:
  // The trace knows nothing of the GPU after its end, so a range must not make that time look idle.
  void CutRangesAt(Nanos end) {
    for (Range& range : capture_.ranges) {
      if (range.start < end) range.end = std::min(range.end, end);
    }
  }

  int64_t Number(std::string_view key, int64_t fallback = 0) const {
    return JsonInteger(event_->Arg(key)).value_or(fallback);
  }
  std::string_view Text(std::string_view value) { return JsonText(value, scratch_); }

  bool ReadTimes(bool has_length) {
    const auto start = JsonInteger(event_->ts, 3);
    const auto length = has_length ? JsonInteger(event_->dur, 3) : 0;
    if (!start || !length || !IsSaneSpan(*start, *length)) {
      ++bad_times_;
      return false;
    }
    start_ = *start;
    end_ = *start + *length;
    return true;
  }

  uint32_t CurrentThread() {
    const int64_t pid = TrackNumber(event_->pid);
    if (!header_.is_ours() && pid > 0 && !capture_.processes[0].pid)
      capture_.processes[0].pid = pid;
    // gputap moves some events off their thread's track, and names the thread.
    const int64_t tid = TrackNumber(event_->tid);
    return builder_.ThreadOf(header_.ProcessOf(pid),
                             header_.is_ours() ? Number("Thread", tid) : tid);
  }

  uint32_t CurrentStream() {
    const int64_t pid = TrackNumber(event_->pid);
    const uint32_t device = builder_.DeviceOf(header_.ProcessOf(pid), Number("device", pid));
    const auto stream = JsonInteger(event_->Arg("stream"));
    return builder_.StreamOf(device, Number("context"),
                             stream ? *stream : TrackNumber(event_->tid));
  }

  void AddSpan() {
    const Category category = CategoryOf(*event_);
    if (category == Category::kOther) return CountUnknown();
    if (category == Category::kWait) return AddWait();
    if (category == Category::kKernelCounters) return AddKernelCounters();
    if (!ReadTimes(true)) return;
    // CUPTI gives 0 for both times of GPU work that it could not time.
    const bool on_gpu = category == Category::kKernel || category == Category::kCopy ||
                        category == Category::kMemset;
    if (on_gpu && !start_ && !end_ && !header_.is_ours()) {
      ++bad_times_;
      return;
    }
    switch (category) {
      case Category::kKernel:
        return AddKernel();
      case Category::kCopy:
        return AddCopy(CopyKind::kUnknown);
      case Category::kMemset:
        return AddCopy(CopyKind::kMemset);
      case Category::kCall:
        return AddCall();
      case Category::kPython:
        return AddPythonFunction();
      default:
        return AddRange(KindOfRange(category));
    }
  }

  void CountUnknown() {
    // These repeat other events, or describe the profiler.
    static constexpr std::string_view kHarmless[] = {"trace", "gpu_user_annotation", "overhead"};
    const std::string category = Lower(Text(event_->category));
    if (std::ranges::count(kHarmless, category)) return;
    if (!unknown_++) first_unknown_ = category.substr(0, 80);
  }

  RangeKind KindOfRange(Category category) {
    if (header_.is_ours()) {
      const auto kind = FromLabel<RangeKind>(kRangeLabels, Text(event_->Arg("Range kind")));
      if (kind) return *kind;
    }
    if (category == Category::kAnnotation) return RangeKind::kAnnotation;
    if (Number("Fwd thread id") > 0) return RangeKind::kBackward;
    return KindOfPyTorchRange(Text(event_->name));
  }

  void AddRange(RangeKind kind) {
    capture_.ranges.push_back(
        {.start = start_,
         .end = end_,
         .name = builder_.String(Text(event_->name)),
         .thread = CurrentThread(),
         .domain = header_.is_ours() ? builder_.String(Text(event_->Arg("Domain"))) : 0,
         .details = Details(),
         .stack = CallStack(),
         .sequence = static_cast<uint32_t>(Number("Sequence number", -1)) + 1,
         .kind = kind});
  }

  void AddPythonFunction() {
    // An object's address would make each name unique.
    std::string_view name = Text(event_->name);
    const size_t address = name.starts_with("<built-in") ? name.rfind(" at 0x") : name.npos;
    if (address != name.npos) name = key_.assign(name, 0, address).append(">");
    capture_.ranges.push_back({.start = start_,
                               .end = end_,
                               .name = builder_.String(name),
                               .thread = CurrentThread(),
                               .kind = RangeKind::kPythonFunction});
  }

  StringId Details() {
    key_ = "{";
    for (const auto& [name, value] : event_->args) {
      if (IsBookkeeping(name)) continue;
      key_.append("\"").append(name).append("\":").append(value).append(",");
    }
    if (key_.size() == 1) return 0;
    key_.back() = '}';
    return Remember(details_, key_, [&] {
      std::string strict;
      AppendStrictJson(strict, key_);
      return builder_.String(strict);
    });
  }

  // Innermost first, between semicolons.
  StackId CallStack() {
    const std::string_view value = event_->Arg("Call stack");
    if (value.empty()) return 0;
    return Remember(stacks_, key_.assign(value), [&] {
      const std::vector<std::string_view> frames = Split(Text(value), ';');
      StackId stack = 0;
      for (auto text = frames.rbegin(); text != frames.rend(); ++text) {
        const auto frame = ParsePythonFrame(builder_, Trim(*text));
        if (frame) stack = builder_.StackOf(stack, builder_.FrameOf(*frame));
      }
      return stack;
    });
  }

  using Memo = std::unordered_map<std::string, uint32_t>;
  template <class Make>
  static uint32_t Remember(Memo& memo, const std::string& key, Make make) {
    constexpr size_t kMostRemembered = 1 << 15;
    if (const auto known = memo.find(key); known != memo.end()) return known->second;
    if (memo.size() >= kMostRemembered) memo.clear();
    return memo[key] = make();
  }

  void AddCall() {
    const StringId name = builder_.String(PlainCallName(Text(event_->name)));
    const auto [kind, added] = call_kinds_.try_emplace(name);
    if (added) kind->second = KindOfCall(capture_.strings[name]);
    capture_.calls.push_back({.start = start_,
                              .end = end_,
                              .name = name,
                              .thread = CurrentThread(),
                              .correlation = static_cast<uint32_t>(Number("correlation")),
                              .stack = CallStack(),
                              .kernel = builder_.String(Text(event_->Arg("kernel"))),
                              .library = builder_.String(Text(event_->Arg("library"))),
                              .sequence = static_cast<uint32_t>(Number("Sequence number", -1)) + 1,
                              .kind = kind->second});
    if (header_.is_ours()) ReadOperator(capture_.calls.back());
  }

  template <class CallOrNode>
  void ReadOperator(CallOrNode& row) {
    row.operation = builder_.String(Text(event_->Arg("Operator")));
    row.arguments = builder_.String(Text(event_->Arg("Operator arguments")));
    row.begins_operation = Number("Begins operator") == 1;
  }

  void AddCapturedNode() {
    capture_.captured_nodes.push_back({.process = header_.ProcessOf(TrackNumber(event_->pid)),
                                       .graph = static_cast<uint32_t>(Number("graph id")),
                                       .graph_node = static_cast<uint32_t>(Number("graph node id")),
                                       .correlation = static_cast<uint32_t>(Number("correlation")),
                                       .stack = CallStack(),
                                       .kernel = builder_.String(Text(event_->Arg("kernel")))});
    ReadOperator(capture_.captured_nodes.back());
  }

  void AddKernel() {
    LaunchConfig config{.name = builder_.String(Text(event_->name))};
    if (capture_.strings[config.name].starts_with("_Z")) {
      const auto [plain, added] = demangled_.try_emplace(config.name);
      if (added) plain->second = builder_.String(Demangle(capture_.strings[config.name]));
      if (plain->second != config.name)
        config.mangled_name = std::exchange(config.name, plain->second);
    }
    const auto triple = [&](std::string_view key, std::initializer_list<uint32_t*> fields) {
      const auto* field = fields.begin();
      JsonCursor(event_->Arg(key)).ForEachElement([&](std::string_view value) {
        if (field != fields.end()) **field++ = JsonInteger(value).value_or(0);
      });
    };
    triple("grid", {&config.grid_x, &config.grid_y, &config.grid_z});
    triple("block", {&config.block_x, &config.block_y, &config.block_z});
    config.registers = Number("registers per thread");
    config.static_shared_bytes = Number("static shared memory");
    config.dynamic_shared_bytes = Number("shared memory") - config.static_shared_bytes;
    config.local_bytes = Number("local memory per thread");
    capture_.kernels.push_back({.start = start_,
                                .end = end_,
                                .config = builder_.ConfigOf(config),
                                .stream = CurrentStream(),
                                .correlation = static_cast<uint32_t>(Number("correlation")),
                                .graph = static_cast<uint32_t>(Number("graph id")),
                                .graph_node = static_cast<uint32_t>(Number("graph node id"))});
  }

  // Kineto makes up these events' times, by cutting the trace into equal parts. None is kept.
  void AddKernelCounters() {
    const auto profile = static_cast<uint32_t>(capture_.profiles.size());
    const int64_t pid = TrackNumber(event_->pid);
    capture_.profiles.push_back(
        {.device = builder_.DeviceOf(header_.ProcessOf(pid), pid),
         .config = builder_.ConfigOf({.name = builder_.String(Text(event_->name))})});
    for (const auto& [name, text] : event_->args) {
      const auto value = ParseNumber<double>(text);
      if (!value || !std::isfinite(*value) || !Contains(name, "__")) continue;
      const StringId metric = builder_.String(name);  // the user asked for each by its name
      capture_.metrics.push_back(
          {.value = *value, .profile = profile, .name = metric, .formula = metric});
    }
  }

  void AddCopy(CopyKind kind) {
    Copy copy{.start = start_,
              .end = end_,
              .bytes = static_cast<uint64_t>(Number("bytes")),
              .stream = CurrentStream(),
              .correlation = static_cast<uint32_t>(Number("correlation")),
              .graph = static_cast<uint32_t>(Number("graph id")),
              .graph_node = static_cast<uint32_t>(Number("graph node id")),
              .kind = kind};
    ParseCopyName(Text(event_->name), copy);
    capture_.copies.push_back(copy);
  }

  // It has -1 for what is unknown, which is kNone.
  void AddWait() {
    if (!ReadTimes(false)) return;
    const int64_t record = Number("wait_on_cuda_event_record_corr_id");
    capture_.waits.push_back(
        {.start = start_,
         .process = header_.ProcessOf(TrackNumber(event_->pid)),
         .correlation = static_cast<uint32_t>(Number("correlation")),
         .stream = static_cast<uint32_t>(Number("stream", -1)),
         .event_stream = static_cast<uint32_t>(Number("wait_on_stream", -1)),
         .event_correlation = static_cast<uint32_t>(std::max<int64_t>(0, record))});
  }

  void AddMemory(std::vector<MemoryEvent>& table) {
    if (!ReadTimes(false)) return;
    const bool on_host = Number("Device Type") == 0;
    MemoryEvent event{
        .start = start_,
        .address = static_cast<uint64_t>(Number("Addr")),
        .bytes = Number("Bytes"),
        .total_allocated = Number("Total Allocated", -1),
        .total_reserved = Number("Total Reserved", -1),
        .thread = CurrentThread(),
        .stack = CallStack(),
        .allocator = FromLabel<Allocator>(kAllocatorLabels, Text(event_->Arg("Allocator")))
                         .value_or(on_host ? Allocator::kPyTorchHost : Allocator::kPyTorch)};
    if (!on_host && Number("Device Id") >= 0) {
      event.device = builder_.DeviceOf(capture_.threads[event.thread].process, Number("Device Id"));
    }
    table.push_back(event);
  }

  // gputap writes one value, under the name of its unit.
  void AddCounter() {
    if (event_->args.size() != 1 || event_->category != "\"counter\"") return;
    const auto value = ParseNumber<double>(event_->args[0].second);
    if (!value) return;
    const int64_t pid = TrackNumber(event_->pid);
    const StringId name = builder_.String(Text(event_->name));
    const auto [track, added] = counters_.try_emplace({pid, name}, capture_.counter_tracks.size());
    if (added) {
      const uint32_t process = header_.ProcessOf(pid);
      const auto ordinal = JsonInteger(event_->id);
      const std::string_view unit = event_->args[0].first;
      capture_.counter_tracks.push_back({process,
                                         ordinal ? builder_.DeviceOf(process, *ordinal) : kNone,
                                         name, unit == "value" ? 0 : builder_.String(unit)});
    }
    capture_.counters.push_back({start_, *value, track->second});
  }

  void ReadMetadata() {
    if (header_.is_ours() && event_->name == "\"graph_node\"") return AddCapturedNode();
    if (header_.is_ours() && event_->name == "\"wait\"") return AddWait();
    const int64_t pid = TrackNumber(event_->pid);
    std::string_view name = Text(event_->Arg("name"));
    if (event_->name == "\"process_name\"") {
      process_names_[pid] = builder_.String(name);
    } else if (event_->name == "\"thread_name\"" && name.starts_with("thread ")) {
      // "thread 1262 (pt_autograd_0)"
      const size_t open = name.find('(');
      if (open == name.npos || !name.ends_with(')')) return;
      name = name.substr(open + 1, name.size() - open - 2);
      thread_names_[{header_.ProcessOf(pid), TrackNumber(event_->tid)}] = builder_.String(name);
    }
  }

  void ApplyNames() {
    for (Thread& thread : capture_.threads)
      thread.name = thread_names_[{thread.process, thread.tid}];
    if (!header_.is_ours())
      capture_.processes[0].command = process_names_[capture_.processes[0].pid];
  }

  Capture capture_;
  CaptureBuilder builder_{capture_};
  PyTorchHeader header_{builder_};

  const TraceEvent* event_ = nullptr;
  Nanos start_ = 0, end_ = 0;
  std::optional<Nanos> window_end_;  // when the profiler stopped
  std::string scratch_, key_;
  uint64_t bad_times_ = 0, unknown_ = 0;
  std::string first_unknown_;

  Memo details_, stacks_;
  std::unordered_map<StringId, CallKind> call_kinds_;
  std::unordered_map<StringId, StringId> demangled_;
  std::map<int64_t, size_t> open_ranges_;
  std::map<std::pair<int64_t, StringId>, uint32_t> counters_;
  std::map<int64_t, StringId> process_names_;
  std::map<std::pair<uint32_t, uint64_t>, StringId> thread_names_;
};

}  // namespace

Result<std::optional<Capture>> ImportPyTorch(Source& source) {
  PyTorchImporter importer;
  return importer.Finish(TRY(StreamTraceEvents(source, importer)));
}

}  // namespace gputap

#include "record/decode/decoder.h"

#include "base/hash.h"
#include "capture/names.h"

namespace gputap {
namespace {

using namespace wire;

// By CUpti_ActivityMemcpyKind. An array is on the device.
CopyKind KindOfCopy(uint8_t kind) {
  using enum CopyKind;
  constexpr CopyKind kKinds[] = {kUnknown,        kHostToDevice,   kDeviceToHost,   kHostToDevice,
                                 kDeviceToHost,   kDeviceToDevice, kDeviceToDevice, kDeviceToDevice,
                                 kDeviceToDevice, kHostToHost,     kPeerToPeer};
  return kind == CopyRecord::kMemset ? kMemset : kind < std::size(kKinds) ? kKinds[kind] : kUnknown;
}

// By CUpti_ActivityMemoryKind.
MemoryKind KindOfMemory(uint8_t kind) {
  using enum MemoryKind;
  constexpr MemoryKind kKinds[] = {kUnknown, kPageable, kPinned, kDevice,
                                   kArray,   kManaged,  kDevice, kManaged};
  return kind < std::size(kKinds) ? kKinds[kind] : kUnknown;
}

}  // namespace

Decoder::Decoder(JobNames& names, uint32_t sources, uint32_t first_correlation)
    : names_(names),
      capture_(names.capture()),
      sources_(sources),
      first_correlation_(first_correlation),
      symbolizer_(names),
      ranges_(capture_.ranges) {
  counts_.last_correlation = first_correlation;
}

void Decoder::Drain(RingReader& ring, Nanos now) {
  now_ = now;
  ring.Drain([this](const RawRecord& raw) { counts_.rejected += !Take(raw); });
  late_calls_.LendStacks(capture_.calls);
  allocations_.Settle(now);
}

void Decoder::ExpireDefinitions(UsedRows& used) {
  // A probe's maps keep the keys of stacks to the end.
  std::erase_if(definitions_, [&](const auto& entry) {
    const bool may_be_in_map = sources_ & kProbes && entry.second.type == RecordType::kStack;
    return !entry.second.is_recent && !may_be_in_map;
  });
  for (auto& [key, definition] : definitions_) {
    definition.is_recent = false;
    used.Mark(definition.type == RecordType::kString  ? TableId::kStrings
              : definition.type == RecordType::kFrame ? TableId::kFrames
              : definition.type == RecordType::kStack ? TableId::kStacks
                                                      : TableId::kConfigs,
              definition.id);
    used.Mark(TableId::kStrings, definition.derived);
  }
  for (const auto& [ordinal, device] : devices_) {
    for (const StringId text : {device.name, device.uuid, device.pci_bus_id})
      used.Mark(TableId::kStrings, text);
  }
  Events open;
  ranges_.ListOpen(now_, open.ranges);
  used.MarkReferencesOf(open);
  late_calls_.MarkNames(used);
  graph_nodes_.MarkNames(used);
  allocations_.MarkNames(used);
  compiled_kernels_.ForgetNames();
  operations_.Forget();
  symbolizer_.ForgetNames();
}

bool Decoder::Take(const RawRecord& raw) {
  tid_ = raw.tid;
  const auto as = [&]<class... Record>() {
    return ((raw.type == Record::kType && raw.As<Record>() &&
             Take(*raw.As<Record>(), raw.TailOf<Record>())) ||
            ...);
  };
  return as
      .operator()<KernelRecord, CallRecord, RangeBeginRecord, RangeEndRecord, CopyRecord,
                  MemoryRecord, ProbeRecord, StringRecord, FrameRecord, StackRecord, ConfigRecord,
                  DeviceRecord, PropertyRecord, NoticeRecord, TorchThreadRecord, InterpreterRecord,
                  ProfileRecord, MetricRecord, InstructionRecord, LateCallRecord,
                  OperatorSiteRecord, OperationRecord, WaitRecord, GraphNodeRecord>();
}

// A kernel may be handed over long after it began, and the recorder may have been stopped.
bool Decoder::IsSane(Nanos time) const {
  return time > now_ - 86400 * kSecond && time < now_ + 60 * kSecond;
}

bool Decoder::Define(Key key, Definition definition) {
  if (key && names_.HasRoom(definitions_.size() / 4)) definitions_[key] = definition;
  return true;
}

Decoder::Definition& Decoder::Lookup(Key key, RecordType type) {
  const auto found = key ? definitions_.find(key) : definitions_.end();
  return found != definitions_.end() && found->second.type == type ? found->second : unknown_ = {};
}

StringId Decoder::DemangledOf(Key key) {
  Definition& name = Lookup(key, RecordType::kString);
  if (name.id && !name.derived) name.derived = names_.Text(Demangle(capture_.strings[name.id]));
  return name.derived;
}

uint32_t Decoder::CorrelationOf(uint32_t id) {
  if (!id) return 0;
  id += first_correlation_;
  counts_.last_correlation = std::max(counts_.last_correlation, id);
  return id;
}

// Only the GPUs that the job uses get a row.
uint32_t Decoder::DeviceOf(uint32_t ordinal) {
  const uint32_t device = names_.builder().DeviceOf(names_.process(), ordinal);
  if (!capture_.devices[device].sm_count) {
    if (const auto described = devices_.find(ordinal); described != devices_.end())
      capture_.devices[device] = described->second;
  }
  return device;
}

bool Decoder::Take(const StringRecord& record, std::string_view text) {
  return Define(record.key, {.id = names_.Text(text), .type = record.kType});
}

bool Decoder::Take(const FrameRecord& record, std::string_view) {
  return Define(record.key,
                {.id = names_.FrameOf({TextOf(record.function), TextOf(record.file), record.line}),
                 .type = record.kType});
}

bool Decoder::Take(const StackRecord& record, std::string_view tail) {
  std::vector<uint64_t> words(std::min<size_t>(tail.size() / 8, kMaxStackDepth));
  tail.copy(reinterpret_cast<char*>(words.data()), words.size() * 8);
  Definition stack{.type = record.kType};
  if (record.native) {
    // Without the source, it is the stack of only the first launch, and tells only the library.
    if (sources_ & kNative) stack.id = symbolizer_.StackOf(words);
    stack.derived = symbolizer_.LibraryCallOf(words);
  } else {
    std::vector<uint32_t> frames;
    for (const Key key : words) {
      const Definition& frame = Lookup(key, RecordType::kFrame);
      if (frame.type == RecordType::kFrame) frames.push_back(frame.id);
    }
    stack.id = names_.StackOf(frames);
  }
  return Define(record.key, stack);
}

bool Decoder::Take(const ConfigRecord& r, std::string_view) {
  const StringId name = DemangledOf(r.name), raw_name = TextOf(r.name);
  const LaunchConfig config{name,
                            raw_name == name ? 0 : raw_name,
                            r.grid[0],
                            r.grid[1],
                            r.grid[2],
                            r.block[0],
                            r.block[1],
                            r.block[2],
                            r.registers,
                            r.static_shared_bytes,
                            r.dynamic_shared_bytes,
                            r.local_bytes};
  const bool room = names_.HasRoom(names_.builder().config_count());
  return Define(r.key, {.id = names_.builder().ConfigOf(room ? config : LaunchConfig{name}),
                        .type = r.kType});
}

template <class Row>
bool Decoder::TakeWork(const GpuWork& work, StringId name, Row row, std::vector<Row>& rows) {
  const bool ended = work.start && work.end >= work.start;
  if (work.device >= kMostDevices || (ended && !(IsSane(work.start) && IsSane(work.end))))
    return false;
  const bool room = names_.HasRoom(capture_.streams.size());
  row.stream = names_.builder().StreamOf(DeviceOf(work.device), room ? work.context : 0,
                                         room ? work.stream : 0);
  row.correlation = CorrelationOf(work.correlation);
  row.start = work.start;
  row.end = work.end;
  row.graph = work.graph;
  row.graph_node = work.graph_node;
  if (work.graph) graph_nodes_.Replayed(work.graph, work.graph_node, capture_);
  if (ended) {
    rows.push_back(row);
  } else {
    capture_.unfinished.push_back(
        {now_, name ? name : names_.Text("a copy"), row.stream, row.correlation});
  }
  ++counts_.gpu_work;
  return true;
}

bool Decoder::Take(const KernelRecord& record, std::string_view) {
  const Definition& config = Lookup(record.config, RecordType::kConfig);
  return config.type == RecordType::kConfig &&
         TakeWork(record.work, capture_.configs[config.id].name, Kernel{.config = config.id},
                  capture_.kernels);
}

bool Decoder::Take(const CopyRecord& record, std::string_view) {
  const Copy copy{.bytes = record.bytes,
                  .kind = KindOfCopy(record.kind),
                  .source = KindOfMemory(record.source),
                  .destination = KindOfMemory(record.destination)};
  return TakeWork(record.work, 0, copy, capture_.copies);
}

bool Decoder::Take(const OperationRecord& record, std::string_view) {
  announced_[Thread()] = record;
  return true;
}

KnownOperations::Reading Decoder::ReadingOf(const Operation& operation) {
  return {TextOf(operation.name), TextOf(operation.arguments), operation.invocation};
}

void Decoder::FindOperation(const CallRecord& record, Call& call) {
  const uint64_t place = Mix(Mix(record.name, record.stack), record.variant);
  const auto announced = announced_.extract(call.thread);
  if (announced && announced.mapped().correlation == record.correlation) {
    operations_.Learn(place, ReadingOf(announced.mapped().operation), call);
  } else {
    operations_.Inherit(place, call);
  }
}

bool Decoder::Take(const CallRecord& record, std::string_view) {
  if (!IsSane(record.start) || !IsSane(record.end) || record.end < record.start) return false;
  Definition& name = Lookup(record.name, RecordType::kString);
  if (name.id && !name.derived) {
    name.derived = names_.Text(PlainCallName(capture_.strings[name.id]));
    name.call_kind = KindOfCall(capture_.strings[name.id]);
  }
  Call call{.start = record.start,
            .end = record.end,
            .name = name.derived,
            .sequence = record.sequence,
            .kind = name.call_kind};
  call.thread = Thread();
  call.correlation = CorrelationOf(record.correlation);
  call.stack = StackOf(record.stack);
  call.kernel = DemangledOf(record.kernel);
  const Definition& native = Lookup(record.native_stack, RecordType::kStack);
  call.native_stack = native.id;
  call.library = native.derived;
  // A part of the hash, so that it is the same in every window of a recording.
  if (record.variant) call.variant = static_cast<uint32_t>(record.variant >> 32) | 1;
  if (sources_ & kShapes && QueuesWork(call.kind)) FindOperation(record, call);
  capture_.calls.push_back(call);
  graph_nodes_.OnCall(call, names_.process());
  compiled_kernels_.OnLaunch(call.kernel, call.stack);
  if (calling_threads_.size() < kMostFacts) calling_threads_.insert(tid_);
  ++counts_.calls;
  counts_.launches += IsLaunch(call.kind);
  return true;
}

bool Decoder::Take(const LateCallRecord& record, std::string_view) {
  tid_ = record.thread;
  if (!Take(CallRecord{.start = record.start,
                       .end = record.end,
                       .name = record.name,
                       .correlation = record.correlation},
            {}))
    return false;
  late_calls_.AddCall(capture_.calls.size() - 1);
  return true;
}

bool Decoder::Take(const OperatorSiteRecord& record, std::string_view) {
  if (!IsSane(record.start) || !IsSane(record.end)) return false;
  late_calls_.AddSite(Thread(), {record.start, record.end, StackOf(record.stack), record.sequence,
                                 ReadingOf(record.operation)});
  return true;
}

bool Decoder::Take(const RangeBeginRecord& record, std::string_view) {
  using enum RangeKind;
  constexpr RangeKind kKinds[] = {kNvtx, kNvtxAsync, kMark, kAnnotation, kOperator, kBackward};
  const auto type = static_cast<size_t>(record.type);
  if (!IsSane(record.time) || type >= std::size(kKinds)) return false;
  Range range{.start = record.time,
              .end = record.time,
              .name = TextOf(record.name),
              .thread = Thread(),
              .domain = TextOf(record.domain),
              .details = TextOf(record.details),
              .stack = StackOf(record.stack),
              .sequence = record.sequence,
              .kind = kKinds[type]};
  if (record.caller && !range.name) range.name = symbolizer_.FunctionAt(record.caller);
  if (record.caller && !range.domain) range.domain = symbolizer_.LibraryAt(record.caller);
  if (const auto forward = torch_threads_.find(record.forward_thread);
      forward != torch_threads_.end())
    range.forward_thread = forward->second;
  if (range.kind == kMark) {
    capture_.ranges.push_back(range);
  } else if (range.kind == kNvtx) {
    ranges_.Push(record.id, range);
  } else {
    ranges_.Begin(record.id, range);
  }
  ++counts_.ranges;
  return true;
}

bool Decoder::Take(const RangeEndRecord& record, std::string_view) {
  if (!IsSane(record.time)) return false;
  if (record.pop) {
    ranges_.Pop(Thread(), record.id, {record.time, record.dropped != 0});
  } else {
    ranges_.End(record.id, {record.time, record.dropped != 0});
  }
  return true;
}

bool Decoder::Take(const MemoryRecord& record, std::string_view) {
  constexpr Allocator kAllocators[] = {Allocator::kCuda, Allocator::kPinnedHost,
                                       Allocator::kPyTorch};
  constexpr int64_t kLargest = int64_t{1} << 50;
  const auto pool = static_cast<size_t>(record.pool);
  if (!IsSane(record.time) || pool >= std::size(kAllocators) || record.bytes < -kLargest ||
      (record.bytes > kLargest && record.outcome != wire::MemoryOutcome::kNoRoom))
    return false;
  const MemoryEvent event{
      record.time,
      record.address,
      record.bytes,
      record.total_allocated,
      record.total_reserved,
      Thread(),
      static_cast<uint32_t>(record.device) < kMostDevices ? DeviceOf(record.device) : kNone,
      StackOf(record.stack),
      kAllocators[pool]};
  if (record.outcome == wire::MemoryOutcome::kNoRoom) {
    allocations_.AddFailure(event);
  } else if (record.outcome == wire::MemoryOutcome::kMappedAgain) {
    allocations_.AddAlias(event);
  } else {
    allocations_.Add(event);
  }
  return true;
}

bool Decoder::Take(const WaitRecord& record, std::string_view) {
  static_assert(WaitRecord::kNoStream == kNone);
  if (!IsSane(record.time)) return false;
  capture_.waits.push_back({record.time, names_.process(), CorrelationOf(record.correlation),
                            record.stream, record.event_stream,
                            CorrelationOf(record.event_correlation)});
  return true;
}

bool Decoder::Take(const GraphNodeRecord& record, std::string_view) {
  if (record.original) {
    graph_nodes_.Cloned(record.node, record.original);
  } else {
    graph_nodes_.Made(record.node, Thread(), CorrelationOf(record.correlation));
  }
  return true;
}

bool Decoder::Take(const DeviceRecord& r, std::string_view) {
  if (r.ordinal >= kMostDevices) return false;
  devices_[r.ordinal] = {r.memory_bytes,
                         names_.process(),
                         r.ordinal,
                         TextOf(r.name),
                         TextOf(r.uuid),
                         TextOf(r.pci_bus_id),
                         r.compute_major,
                         r.compute_minor,
                         r.sm_count,
                         r.max_threads_per_sm,
                         r.max_blocks_per_sm,
                         r.registers_per_sm,
                         r.shared_bytes_per_sm,
                         r.reserved_shared_bytes_per_block};
  for (const Device& used : capture_.devices) {
    if (used.process == names_.process() && used.ordinal == r.ordinal) DeviceOf(r.ordinal);
  }
  return true;
}

bool Decoder::Take(const PropertyRecord& record, std::string_view) {
  const Property property{names_.process(), TextOf(record.key), TextOf(record.value)};
  if (!property.key || capture_.properties.size() >= kMostFacts) return false;
  if (capture_.FindProperty(property.process, capture_.strings[property.key]) !=
      capture_.strings[property.value]) {
    capture_.properties.push_back(property);
  }
  return true;
}

bool Decoder::Take(const NoticeRecord& record, std::string_view) {
  constexpr size_t kMostNotices = 1024;
  if (!TextOf(record.text) || capture_.notices.size() >= kMostNotices) return false;
  using enum NoticeKind;
  constexpr NoticeKind kKinds[] = {kOther, kSourceMissing, kDataLost, kEndedEarly};
  names_.builder().AddNotice(names_.process(), kKinds[record.kind % std::size(kKinds)],
                             capture_.strings[TextOf(record.text)]);
  return true;
}

bool Decoder::Take(const ProbeRecord& record, std::string_view text) {
  if (!(sources_ & kProbes) || !IsSane(record.time)) return false;
  probe_outputs_.push_back({record, record.on_thread ? Thread() : kNone, std::string(text)});
  return true;
}

bool Decoder::Take(const TorchThreadRecord& record, std::string_view) {
  if (record.number && torch_threads_.size() < kMostFacts) torch_threads_[record.number] = Thread();
  return true;
}

bool Decoder::Take(const InterpreterRecord& record, std::string_view layout) {
  PythonInterpreter found{record.address};
  if (layout.size() != sizeof found.layout) return false;
  memcpy(static_cast<void*>(&found.layout), layout.data(), layout.size());
  if (found.layout.string_kind_bit > 16) return false;
  interpreter_ = found;
  return true;
}

}  // namespace gputap

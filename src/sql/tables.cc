#include "sql/tables.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "capture/labels.h"
#include "capture/nesting.h"
#include "capture/slice.h"
#include "frameworks/kernel_names.h"
#include "model/collectives.h"
#include "sql/memory_at_peak.h"
#include "sql/nsys_codes.h"
#include "sql/operators.h"

namespace gputap {
namespace {

using Cell = std::optional<int64_t>;
using TextCell = std::optional<std::string_view>;

Cell Known(int64_t value) { return value ? Cell(value) : std::nullopt; }
Cell NotNegative(int64_t value) { return value >= 0 ? Cell(value) : std::nullopt; }
Cell Sequence(uint32_t plus_one) { return NotNegative(int64_t{plus_one} - 1); }
TextCell Text(const SqlSource& s, StringId id) {
  return id ? TextCell(s.capture.strings[id]) : std::nullopt;
}
Cell GlobalPid(const SqlSource& s, uint32_t process) {
  return process == kNone ? std::nullopt : Cell(s.global_pids[process]);
}
Cell Ordinal(const SqlSource& s, uint32_t device) {
  return device == kNone ? std::nullopt : Cell(s.capture.devices[device].ordinal);
}
int MemoryCode(MemoryKind kind) { return nsys::kCodeOfMemoryKind[static_cast<int>(kind)]; }

#define WORK_COLUMNS                                                                          \
  "start INTEGER, end INTEGER, deviceId INTEGER, contextId INTEGER, greenContextId INTEGER, " \
  "streamId INTEGER, correlationId INTEGER, globalPid INTEGER, graphNodeId INTEGER, "         \
  "launchCallId INTEGER, originId INTEGER, step INTEGER, workKind TEXT, "

template <class Row, class... Rest>
Status InsertWork(const SqlSource& s, const StepFinder& steps, Statement& insert, const Row& row,
                  const Rest&... rest) {
  const Stream& stream = s.capture.streams[row.stream];
  const Device& device = s.capture.devices[stream.device];
  const Step* step = steps.StepOf(row);
  return insert.Run(row.start - s.origin, row.end - s.origin, device.ordinal, stream.context,
                    std::nullopt, stream.id, Known(row.correlation), s.global_pids[device.process],
                    Known(static_cast<int64_t>(uint64_t{row.graph} << 32 | row.graph_node)),
                    row.call == kNone ? std::nullopt : Cell(row.call + 1),
                    row.call == kNone ? std::nullopt : Cell(s.model.OriginIndexOf(row)),
                    step ? Cell(step->number) : std::nullopt, NameOf(s.model.KindOf(row)), rest...);
}

Status Strings(const SqlSource& s, Statement& insert) {
  size_t id = 0;
  for (; id < s.capture.strings.size(); ++id) {
    TRY(insert.Run(id, std::string_view(s.capture.strings[id])));
  }
  for (const std::string_view text : s.more_strings) TRY(insert.Run(id++, text));
  return {};
}

// As reports give them. Those of nsys would make one row of all CUTLASS kernels.
Status ShortNames(const SqlSource& s, Statement& insert) {
  std::set<StringId> names;
  for (const LaunchConfig& config : s.capture.configs) names.insert(config.name);
  for (const StringId name : names) {
    const std::string text = ShortKernelName(s.capture.strings[name]);
    TRY(insert.Run(name, std::string_view(text)));
  }
  return {};
}

Status Origins(const SqlSource& s, Statement& insert) {
  const Places& places = s.model.places();
  const auto name = [&](StringId id) { return id ? TextCell(places.names[id]) : std::nullopt; };
  for (int64_t id = 0; const Origin& origin : s.model.origins().all) {
    const Frame& line = places.line(places.site(origin.site).line);
    const std::string module = places.DescribeModule(origin.module);
    TRY(insert.Run(id++, Known(origin.stack), name(s.model.OperatorOf(origin)), name(line.file),
                   Known(line.line), name(line.function),
                   origin.module ? TextCell(module) : std::nullopt));
  }
  return {};
}

Status Kernels(const SqlSource& s, Statement& insert) {
  const StepFinder steps(s.model);
  for (const Kernel& kernel : s.capture.kernels) {
    const LaunchConfig& k = s.capture.configs[kernel.config];
    TRY(InsertWork(s, steps, insert, kernel, k.name, s.short_names[kernel.config],
                   k.mangled_name ? k.mangled_name : k.name, k.registers, k.grid_x, k.grid_y,
                   k.grid_z, k.block_x, k.block_y, k.block_z, k.static_shared_bytes,
                   k.dynamic_shared_bytes, k.local_bytes, Known(kernel.graph)));
  }
  return {};
}

Status Copies(const SqlSource& s, Statement& insert) {
  const StepFinder steps(s.model);
  for (const Copy& copy : s.capture.copies) {
    if (copy.kind == CopyKind::kMemset) continue;
    TRY(InsertWork(s, steps, insert, copy, copy.bytes,
                   nsys::kCodeOfCopyKind[static_cast<int>(copy.kind)], MemoryCode(copy.source),
                   MemoryCode(copy.destination),
                   Known(nsys::kCodeOfMigration[static_cast<int>(copy.migration)])));
  }
  return {};
}

Status Memsets(const SqlSource& s, Statement& insert) {
  const StepFinder steps(s.model);
  for (const Copy& copy : s.capture.copies) {
    if (copy.kind != CopyKind::kMemset) continue;
    TRY(InsertWork(s, steps, insert, copy, std::nullopt, copy.bytes, MemoryCode(copy.destination)));
  }
  return {};
}

Status Collectives(const SqlSource& s, Statement& insert) {
  const StepFinder steps(s.model);
  const auto text = [](std::string_view value) { return value.empty() ? TextCell() : value; };
  for (const CollectiveKernel& run : FindCollectives(s.model)) {
    const Kernel& kernel = s.capture.kernels[run.kernel];
    const CollectiveSort& sort = run.sort;
    const std::optional<double> bus_bytes = sort.BusBytes();
    TRY(InsertWork(s, steps, insert, kernel, s.capture.configs[kernel.config].name, text(sort.kind),
                   Cell(sort.bytes), bus_bytes ? Cell(std::llround(*bus_bytes)) : std::nullopt,
                   text(sort.type), text(sort.group), Known(sort.group_size), Cell(run.sequence)));
  }
  return {};
}

Status Calls(const SqlSource& s, Statement& insert) {
  OuterCorrelations correlations(s.capture);
  for (int64_t id = 0; const Call& call : s.capture.calls) {
    const std::string& name = s.capture.strings[call.name];
    const bool driver = name.starts_with("cu") && !name.starts_with("cuda");
    TRY(insert.Run(call.start - s.origin, call.end - s.origin, driver, s.global_tids[call.thread],
                   Known(correlations.Of(call)), call.name, std::nullopt, ++id, Known(call.stack),
                   Known(call.native_stack), Known(call.library), Sequence(call.sequence)));
  }
  return {};
}

Status Ranges(const SqlSource& s, Statement& insert) {
  std::map<std::pair<uint32_t, StringId>, int64_t> domains;
  const auto none = std::nullopt;
  for (const Range& range : s.capture.ranges) {
    const int64_t tid = s.global_tids[range.thread];
    const Nanos start = range.start - s.origin;
    int64_t domain = 0;
    if (range.domain) {
      const auto [entry, added] = domains.try_emplace(
          {s.capture.threads[range.thread].process, range.domain}, domains.size() + 1);
      domain = entry->second;
      if (added) {
        TRY(insert.Run(start, none, nsys::kNvtxDomain, none, none, none, Text(s, range.domain), tid,
                       none, none, domain, none, none, none, none));
      }
    }
    const bool mark = range.kind == RangeKind::kMark, async = range.kind == RangeKind::kNvtxAsync;
    TRY(insert.Run(start, mark ? none : Cell(range.end - s.origin),
                   mark    ? nsys::kNvtxMark
                   : async ? nsys::kNvtxStartEnd
                           : nsys::kNvtxPushPop,
                   none, none, none, Text(s, range.name), tid, async ? Cell(tid) : none, none,
                   domain, Text(s, range.details), LabelOf(range.kind), Known(range.stack),
                   Sequence(range.sequence)));
  }
  return {};
}

template <std::vector<MemoryEvent> Events::* kRows>
Status Memory(const SqlSource& s, Statement& insert) {
  for (const MemoryEvent& event : s.capture.*kRows) {
    const MemoryKind kind = event.allocator == Allocator::kPinnedHost    ? MemoryKind::kPinned
                            : event.allocator == Allocator::kPyTorchHost ? MemoryKind::kPageable
                                                                         : MemoryKind::kDevice;
    const auto size = static_cast<uint64_t>(event.bytes);
    TRY(insert.Run(event.start - s.origin, s.global_pids[s.capture.threads[event.thread].process],
                   Ordinal(s, event.device), event.address, event.bytes < 0 ? -size : size,
                   MemoryCode(kind), event.bytes < 0, s.global_tids[event.thread],
                   LabelOf(event.allocator), NotNegative(event.total_allocated),
                   NotNegative(event.total_reserved), Known(event.stack)));
  }
  return {};
}

Status Gpus(const SqlSource& s, Statement& insert) {
  std::set<uint32_t> written;
  for (size_t i = 0; const Device& d : s.capture.devices) {
    const uint32_t id = s.gpu_ids[i++];
    if (!written.insert(id).second) continue;
    TRY(insert.Run(id, Text(s, d.name), Text(s, d.pci_bus_id), Text(s, d.uuid),
                   Known(static_cast<int64_t>(d.memory_bytes)), Known(d.sm_count),
                   Known(d.compute_major), d.compute_major ? Cell(d.compute_minor) : std::nullopt,
                   Known(d.max_threads_per_sm / 32), Known(d.max_blocks_per_sm),
                   Known(d.registers_per_sm), Known(d.shared_bytes_per_sm),
                   Known(d.shared_bytes_per_sm - d.reserved_shared_bytes_per_block)));
  }
  return {};
}

Status CudaDevices(const SqlSource& s, Statement& insert) {
  for (size_t i = 0; const Device& device : s.capture.devices) {
    TRY(insert.Run(s.gpu_ids[i++], device.ordinal, s.capture.processes[device.process].pid,
                   s.global_pids[device.process]));
  }
  return {};
}

Status Processes(const SqlSource& s, Statement& insert) {
  for (size_t i = 0; const Process& process : s.capture.processes) {
    TRY(insert.Run(s.global_pids[i++], process.pid, Text(s, process.command),
                   NotNegative(process.rank), Known(process.world_size), Text(s, process.host)));
  }
  return {};
}

Status Threads(const SqlSource& s, Statement& insert) {
  for (size_t i = 0; i < s.capture.threads.size(); ++i) {
    const StringId name = s.capture.threads[i].name;
    if (name) TRY(insert.Run(name, std::nullopt, s.global_tids[i]));
  }
  return {};
}

Status StartTime(const SqlSource& s, Statement& insert) {
  const time_t seconds = s.origin / kSecond;
  tm parts{};
  char text[32] = "";
  if (gmtime_r(&seconds, &parts)) strftime(text, sizeof text, "%FT%T", &parts);
  return insert.Run(s.origin, std::string_view(text), std::string_view(text));
}

Status Metadata(const SqlSource& s, Statement& insert) {
  const std::pair<std::string_view, std::string_view> rows[] = {
      {"EXPORT_PRODUCT_NAME", "gputap"},
      {"EXPORT_SCHEMA_VERSION", "3.25.0"},
      {"EXPORT_SCHEMA_VERSION_MAJOR", "3"},
      {"EXPORT_SCHEMA_VERSION_MINOR", "25"},
      {"EXPORT_SCHEMA_VERSION_MICRO", "0"},
      {"EXPORT_PARAM_TIME_NORMALIZE", "false"},
      {"EXPORT_PARAM_TIME_SHIFT", "0"},
      {"GPUTAP_PART", s.capture.FindProperty(kNone, kPartProperty)},
      {"GPUTAP_COMPLETE", s.capture.complete ? "true" : "false"}};
  for (const auto& [name, value] : rows) TRY(insert.Run(name, value));
  return {};
}

template <class Codes>
Status Enum(Statement& insert, std::string_view prefix, const Codes& codes) {
  for (int id = 0; const auto& code : codes) {
    const std::string name = std::string(prefix) + code.name;
    TRY(insert.Run(id++, std::string_view(name), std::string_view(code.label)));
  }
  return {};
}

Status CopyKinds(const SqlSource&, Statement& insert) {
  return Enum(insert, "CUDA_MEMCPY_KIND_", nsys::kCopyCodes);
}

Status MemoryKinds(const SqlSource&, Statement& insert) {
  return Enum(insert, "CUDA_MEMOPR_MEMORY_KIND_", nsys::kMemoryCodes);
}

Status Stacks(const SqlSource& s, Statement& insert) {
  for (size_t id = 1; id < s.capture.stacks.size(); ++id) {
    const StackNode& node = s.capture.stacks[id];
    const Frame& frame = s.capture.frames[node.frame];
    TRY(insert.Run(id, Known(node.parent), frame.function, frame.file, Known(frame.line),
                   frame.language == Language::kNative));
  }
  return {};
}

Status Steps(const SqlSource& s, Statement& insert) {
  for (uint32_t process = 0; process < s.capture.processes.size(); ++process) {
    const ProcessSteps& steps = s.model.process(process).steps;
    for (const Step& step : steps.list) {
      const EngineBatch& batch = step.batch;
      const auto of_batch = [&](auto cell) { return batch.is_known() ? cell : std::nullopt; };
      TRY(insert.Run(step.start - s.origin, step.end - s.origin, s.global_pids[process],
                     step.number, step.on_gpu.start - s.origin, step.on_gpu.end - s.origin,
                     s.global_tids[step.thread], std::string_view(steps.found_from),
                     int{!s.capture.steps.empty()}, of_batch(TextCell(NameOf(batch.phase))),
                     of_batch(Cell(batch.requests)), Cell(batch.tokens),
                     of_batch(Cell(step.waiting))));
    }
  }
  return {};
}

Status Waits(const SqlSource& s, Statement& insert) {
  const auto stream = [](uint32_t id) { return id == kNone ? std::nullopt : Cell(id); };
  for (const CallWait& wait : s.capture.waits) {
    TRY(insert.Run(wait.start - s.origin, s.global_pids[wait.process], wait.correlation,
                   stream(wait.stream), stream(wait.event_stream), Known(wait.event_correlation)));
  }
  return {};
}

Status CapturedNodes(const SqlSource& s, Statement& insert) {
  for (const CapturedNode& node : s.capture.captured_nodes) {
    TRY(insert.Run(s.global_pids[node.process],
                   static_cast<int64_t>(uint64_t{node.graph} << 32 | node.graph_node),
                   node.correlation, Known(node.stack), Known(node.kernel)));
  }
  return {};
}

Status HostSamples(const SqlSource& s, Statement& insert) {
  for (const HostSample& sample : s.capture.host_samples) {
    TRY(insert.Run(sample.start - s.origin, sample.end - s.origin, s.global_tids[sample.thread],
                   LabelOf(sample.state), Known(sample.system_call), Known(sample.stack)));
  }
  return {};
}

Status Counters(const SqlSource& s, Statement& insert) {
  for (const CounterSample& sample : s.capture.counters) {
    const CounterTrack& track = s.capture.counter_tracks[sample.track];
    const uint32_t process =
        track.device == kNone ? track.process : s.capture.devices[track.device].process;
    TRY(insert.Run(sample.start - s.origin, sample.value, GlobalPid(s, process),
                   Ordinal(s, track.device), track.name, Known(track.unit)));
  }
  return {};
}

Status Profiles(const SqlSource& s, Statement& insert) {
  for (int64_t id = 0; const KernelProfile& row : s.capture.profiles) {
    const Device& device = s.capture.devices[row.device];
    const std::string_view kind = row.kind == ProfileKind::kReplay ? "replay" : "instructions";
    TRY(insert.Run(++id, row.start - s.origin, row.end - s.origin, s.global_pids[device.process],
                   device.ordinal, s.capture.configs[row.config].name, s.short_names[row.config],
                   kind, Known(row.passes), Known(row.stack)));
  }
  return {};
}

Status Metrics(const SqlSource& s, Statement& insert) {
  for (const KernelMetric& row : s.capture.metrics) {
    TRY(insert.Run(row.profile + 1, Text(s, row.name), row.value, Text(s, row.unit),
                   Text(s, row.formula)));
  }
  return {};
}

Status Instructions(const SqlSource& s, Statement& insert) {
  for (const InstructionSample& row : s.capture.instructions) {
    TRY(insert.Run(row.profile + 1, row.offset, Text(s, row.sass), Text(s, row.file),
                   Known(row.line), Text(s, row.source), Text(s, row.reason), row.samples));
  }
  return {};
}

Status Notices(const SqlSource& s, Statement& insert) {
  for (const Notice& notice : s.capture.notices) {
    TRY(insert.Run(GlobalPid(s, notice.process), Text(s, notice.text)));
  }
  return {};
}

constexpr const char* kMemoryColumns =
    "start INTEGER, globalPid INTEGER, deviceId INTEGER, address INTEGER, bytes INTEGER, "
    "memKind INTEGER, memoryOperationType INTEGER, globalTid INTEGER, allocator TEXT, "
    "totalAllocated INTEGER, totalReserved INTEGER, stackId INTEGER";
constexpr const char* kEnumColumns = "id INTEGER PRIMARY KEY, name TEXT, label TEXT";

constexpr SqlTable kTables[] = {
    {"StringIds", "id INTEGER PRIMARY KEY, value TEXT", Strings},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     WORK_COLUMNS "demangledName INTEGER, shortName INTEGER, mangledName INTEGER, "
                  "registersPerThread INTEGER, gridX INTEGER, gridY INTEGER, gridZ INTEGER, "
                  "blockX INTEGER, blockY INTEGER, blockZ INTEGER, staticSharedMemory INTEGER, "
                  "dynamicSharedMemory INTEGER, localMemoryPerThread INTEGER, graphId INTEGER",
     Kernels},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     WORK_COLUMNS
     "bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER, migrationCause INTEGER",
     Copies},
    {"CUPTI_ACTIVITY_KIND_MEMSET", WORK_COLUMNS "value INTEGER, bytes INTEGER, memKind INTEGER",
     Memsets},
    {"CUPTI_ACTIVITY_KIND_RUNTIME",
     "start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER, correlationId INTEGER, "
     "nameId INTEGER, returnValue INTEGER, callId INTEGER PRIMARY KEY, stackId INTEGER, "
     "nativeStackId INTEGER, libraryId INTEGER, sequence INTEGER",
     Calls},
    {"NVTX_EVENTS",
     "start INTEGER, end INTEGER, eventType INTEGER, rangeId INTEGER, category INTEGER, "
     "color INTEGER, text TEXT, globalTid INTEGER, endGlobalTid INTEGER, textId INTEGER, "
     "domainId INTEGER, jsonText TEXT, rangeKind TEXT, stackId INTEGER, sequence INTEGER",
     Ranges},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS", kMemoryColumns, Memory<&Events::memory>},
    {"TARGET_INFO_GPU",
     "id INTEGER PRIMARY KEY, name TEXT, busLocation TEXT, uuid TEXT, totalMemory INTEGER, "
     "smCount INTEGER, computeMajor INTEGER, computeMinor INTEGER, maxWarpsPerSm INTEGER, "
     "maxBlocksPerSm INTEGER, maxRegistersPerSm INTEGER, maxShmemPerSm INTEGER, "
     "maxShmemPerBlockOptin INTEGER",
     Gpus},
    {"TARGET_INFO_CUDA_DEVICE", "gpuId INTEGER, cudaId INTEGER, pid INTEGER, globalPid INTEGER",
     CudaDevices},
    {"PROCESSES",
     "globalPid INTEGER PRIMARY KEY, pid INTEGER, name TEXT, rank INTEGER, worldSize INTEGER, "
     "host TEXT",
     Processes},
    {"ThreadNames", "nameId INTEGER, priority INTEGER, globalTid INTEGER PRIMARY KEY", Threads},
    {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs INTEGER, utcTime TEXT, localTime TEXT",
     StartTime},
    {"META_DATA_EXPORT", "name TEXT, value TEXT", Metadata},
    {"ENUM_CUDA_MEMCPY_OPER", kEnumColumns, CopyKinds},
    {"ENUM_CUDA_MEM_KIND", kEnumColumns, MemoryKinds},
    {"GPUTAP_STACKS",
     "id INTEGER PRIMARY KEY, parentId INTEGER, functionId INTEGER, fileId INTEGER, line INTEGER, "
     "isNative INTEGER",
     Stacks},
    {"GPUTAP_STEPS",
     "start INTEGER, end INTEGER, globalPid INTEGER, number INTEGER, gpuStart INTEGER, gpuEnd "
     "INTEGER, globalTid INTEGER, foundFrom TEXT, isMarked INTEGER, stepKind TEXT, batchSize "
     "INTEGER, tokens INTEGER, waiting INTEGER",
     Steps},
    {"GPUTAP_COLLECTIVES",
     WORK_COLUMNS "demangledName INTEGER, kind TEXT, bytes INTEGER, busBytes INTEGER, type TEXT, "
                  "groupName TEXT, groupSize INTEGER, sequence INTEGER",
     Collectives},
    {"GPUTAP_ORIGINS",
     "id INTEGER PRIMARY KEY, stackId INTEGER, operator TEXT, file TEXT, line INTEGER, function "
     "TEXT, module TEXT",
     Origins},
    {"GPUTAP_OPERATORS", kOperatorColumns, FillOperators},
    {"GPUTAP_HOST_SAMPLES",
     "start INTEGER, end INTEGER, globalTid INTEGER, state TEXT, systemCallId INTEGER, "
     "stackId INTEGER",
     HostSamples},
    {"GPUTAP_WAITS",
     "start INTEGER, globalPid INTEGER, correlationId INTEGER, streamId INTEGER, "
     "eventStreamId INTEGER, eventCorrelationId INTEGER",
     Waits},
    {"GPUTAP_FAILED_ALLOCATIONS", kMemoryColumns, Memory<&Events::failed_allocations>},
    {"GPUTAP_CAPTURED_NODES",
     "globalPid INTEGER, graphNodeId INTEGER, correlationId INTEGER, stackId INTEGER, "
     "demangledName INTEGER",
     CapturedNodes},
    {"GPUTAP_COUNTERS",
     "start INTEGER, value REAL, globalPid INTEGER, deviceId INTEGER, nameId INTEGER, "
     "unitId INTEGER",
     Counters},
    {"GPUTAP_PROFILES",
     "id INTEGER PRIMARY KEY, start INTEGER, end INTEGER, globalPid INTEGER, deviceId INTEGER, "
     "demangledName INTEGER, shortName INTEGER, kind TEXT, passes INTEGER, stackId INTEGER",
     Profiles},
    {"GPUTAP_SHORT_NAMES", "id INTEGER PRIMARY KEY, value TEXT", ShortNames},
    {"GPUTAP_METRICS", "profileId INTEGER, name TEXT, value REAL, unit TEXT, formula TEXT",
     Metrics},
    {"GPUTAP_INSTRUCTIONS",
     "profileId INTEGER, pcOffset INTEGER, sass TEXT, file TEXT, line INTEGER, source TEXT, reason "
     "TEXT, "
     "samples INTEGER",
     Instructions},
    {"GPUTAP_MEMORY_AT_PEAK", kMemoryAtPeakColumns, FillMemoryAtPeak},
    {"GPUTAP_NOTICES", "globalPid INTEGER, text TEXT", Notices}};

}  // namespace

std::span<const SqlTable> AllSqlTables() { return kTables; }

Status FillTable(Database& database, const SqlTable& table, const SqlSource& source) {
  std::string marks = "?";
  for (auto n = std::ranges::count(std::string_view(table.columns), ','); n; --n) marks += ",?";
  TRY(database.Execute("BEGIN"));
  Statement insert =
      TRY(database.Prepare(fmt::format("INSERT INTO {} VALUES ({})", table.name, marks)));
  TRY(table.fill(source, insert));
  return database.Execute("COMMIT");
}

}  // namespace gputap

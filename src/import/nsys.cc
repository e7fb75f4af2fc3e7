#include "import/nsys.h"

#include "base/hash.h"
#include "base/text.h"
#include "capture/labels.h"
#include "capture/names.h"
#include "capture/slice.h"
#include "import/common.h"
#include "import/nsys_reader.h"
#include "sql/nsys_codes.h"

namespace gputap {
namespace {

// Every table of GPU work is read with these columns first.
const std::string kWorkColumns =
    "start end globalPid deviceId contextId streamId correlationId graphNodeId graphId ";
constexpr int kOwnColumn = 9;

// From the first two columns.
template <class Row>
bool ReadSpan(NsysReader& reader, const Statement& row, Row& event) {
  event.start = row.Integer(0);
  event.end = row.Integer(1);
  const bool sane = !row.IsNull(0) && !row.IsNull(1) && IsSaneSpan(event.start, 0) &&
                    IsSaneSpan(event.end, 0) && event.start <= event.end;
  reader.bad_times += !sane;
  return sane;
}

template <class Row>
bool ReadWork(NsysReader& reader, const Statement& row, Row& work) {
  if (!ReadSpan(reader, row, work)) return false;
  const uint32_t device = reader.builder.DeviceOf(reader.ProcessOf(row.Integer(2)), row.Integer(3));
  work.stream = reader.builder.StreamOf(device, row.Integer(4), row.Integer(5));
  work.correlation = row.Integer(6);
  // A node's id holds its graph's id in the upper half.
  work.graph_node = row.Integer(7);
  work.graph = row.Integer(8) ? row.Integer(8) : row.Integer(7) >> 32;
  return true;
}

template <class Code, size_t kCount>
auto KindOf(const Code (&codes)[kCount], const Statement& row, int column) {
  const auto code = static_cast<uint64_t>(row.Integer(column));
  return code < kCount && !row.IsNull(column) ? codes[code].kind : decltype(Code::kind){};
}

void ReadKernels(NsysReader& reader) {
  const auto visit = [&](const Statement& row) {
    Kernel kernel;
    if (!ReadWork(reader, row, kernel)) return;
    LaunchConfig config{reader.String(row, kOwnColumn), reader.String(row, kOwnColumn + 1)};
    if (!config.name) config.name = reader.String(row, kOwnColumn + 2);
    if (config.mangled_name == config.name) config.mangled_name = 0;
    int column = kOwnColumn + 3;
    for (uint32_t* field :
         {&config.grid_x, &config.grid_y, &config.grid_z, &config.block_x, &config.block_y,
          &config.block_z, &config.registers, &config.static_shared_bytes,
          &config.dynamic_shared_bytes, &config.local_bytes}) {
      *field = row.Integer(column++);
    }
    kernel.config = reader.builder.ConfigOf(config);
    reader.capture.kernels.push_back(kernel);
  };
  reader.Scan("CUPTI_ACTIVITY_KIND_KERNEL",
              kWorkColumns +
                  "demangledName mangledName shortName gridX gridY gridZ blockX blockY blockZ "
                  "registersPerThread staticSharedMemory dynamicSharedMemory localMemoryPerThread",
              visit);

  reader.Scan("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", kWorkColumns, [&](const Statement& row) {
    Kernel kernel;
    if (!ReadWork(reader, row, kernel)) return;
    const StringId name = reader.builder.String(fmt::format("CUDA graph {}", kernel.graph));
    kernel.config = reader.builder.ConfigOf({.name = name});
    reader.capture.kernels.push_back(kernel);
    reader.builder.AddNotice(kNone, NoticeKind::kOther,
                             "CUDA graphs were traced whole, so each launch counts as one kernel; "
                             "nsys profile --cuda-graph-trace=node shows their kernels");
  });
}

// See nsys::kCodeOfMigration.
Migration MigrationOf(int64_t cause) {
  if (cause == 1) return Migration::kPrefetch;
  return cause == 2 || cause == 3 ? Migration::kPageFault : Migration::kOther;
}

void ReadCopies(NsysReader& reader) {
  for (const bool memset : {false, true}) {
    const auto visit = [&](const Statement& row) {
      Copy copy;
      if (!ReadWork(reader, row, copy)) return;
      copy.bytes = row.Integer(kOwnColumn);
      copy.kind = memset ? CopyKind::kMemset : KindOf(nsys::kCopyCodes, row, kOwnColumn + 1);
      copy.source = KindOf(nsys::kMemoryCodes, row, kOwnColumn + 2);
      copy.destination = KindOf(nsys::kMemoryCodes, row, kOwnColumn + 3 + memset);
      if (!row.IsNull(kOwnColumn + 5)) copy.migration = MigrationOf(row.Integer(kOwnColumn + 5));
      reader.capture.copies.push_back(copy);
    };
    reader.Scan(memset ? "CUPTI_ACTIVITY_KIND_MEMSET" : "CUPTI_ACTIVITY_KIND_MEMCPY",
                kWorkColumns + "bytes copyKind srcKind dstKind memKind migrationCause", visit);
  }
}

void ReadCalls(NsysReader& reader) {
  std::unordered_map<int64_t, std::pair<StringId, CallKind>> names;
  const auto visit = [&](const Statement& row) {
    Call call;
    if (!ReadSpan(reader, row, call)) return;
    const auto [name, added] = names.try_emplace(row.Integer(4));
    if (added) {
      const std::string_view plain = PlainCallName(reader.Text(row, 4));
      name->second = {reader.builder.String(plain), KindOfCall(plain)};
    }
    std::tie(call.name, call.kind) = name->second;
    call.thread = reader.ThreadOf(row.Integer(2));
    call.correlation = row.Integer(3);
    call.stack = reader.StackOf(row.Integer(5));
    call.native_stack = reader.StackOf(row.Integer(6));
    call.library = reader.String(row, 7);
    if (!row.IsNull(8)) call.sequence = static_cast<uint32_t>(row.Integer(8)) + 1;
    reader.capture.calls.push_back(call);
  };
  reader.Scan("CUPTI_ACTIVITY_KIND_RUNTIME",
              "start end globalTid correlationId nameId stackId nativeStackId libraryId sequence",
              visit);
}

// A wait is for the last record of its event before it.
void ReadWaits(NsysReader& reader) {
  // By process, event and the record's correlation: its stream.
  std::map<std::tuple<uint32_t, int64_t, uint32_t>, uint32_t> records;
  reader.Scan("CUPTI_ACTIVITY_KIND_CUDA_EVENT", "globalPid eventId correlationId streamId",
              [&](const Statement& row) {
                records[{reader.FindProcess(row.Integer(0)), row.Integer(1), row.Integer(2)}] =
                    row.Integer(3);
              });
  const auto visit = [&](const Statement& row) {
    CallWait wait{row.Integer(0), reader.FindProcess(row.Integer(1)),
                  static_cast<uint32_t>(row.Integer(2)),
                  row.IsNull(3) ? kNone : static_cast<uint32_t>(row.Integer(3))};
    if (wait.process == kNone || !IsSaneSpan(wait.start, 0)) return;
    const auto after = records.lower_bound({wait.process, row.Integer(4), wait.correlation});
    if (after != records.begin()) {
      const auto& [key, stream] = *std::prev(after);
      const auto& [process, event, correlation] = key;
      if (process == wait.process && event == row.Integer(4)) {
        wait.event_stream = stream;
        wait.event_correlation = correlation;
      }
    }
    reader.capture.waits.push_back(wait);
  };
  reader.Scan("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
              "start globalPid correlationId streamId eventId", visit);
  const auto visit_ours = [&](const Statement& row) {
    const auto stream = [&](int column) {
      return row.IsNull(column) ? kNone : static_cast<uint32_t>(row.Integer(column));
    };
    const CallWait wait{row.Integer(0),
                        reader.FindProcess(row.Integer(1)),
                        static_cast<uint32_t>(row.Integer(2)),
                        stream(3),
                        stream(4),
                        static_cast<uint32_t>(row.Integer(5))};
    if (wait.process != kNone && IsSaneSpan(wait.start, 0)) reader.capture.waits.push_back(wait);
  };
  reader.Scan("GPUTAP_WAITS",
              "start globalPid correlationId streamId eventStreamId eventCorrelationId",
              visit_ours);
}

void ReadMemory(NsysReader& reader, std::string_view table, std::vector<MemoryEvent>& events) {
  const auto visit = [&](const Statement& row) {
    if (!IsSaneSpan(row.Integer(0), 0)) {
      ++reader.bad_times;
      return;
    }
    // nsys names no thread, so the process's first stands in.
    const int64_t process = row.Integer(1);
    const int64_t main_thread =
        (process & ~nsys::kIdMask) | (process >> nsys::kIdBits & nsys::kIdMask);
    const int64_t bytes = std::max<int64_t>(row.Integer(4), 0);
    const bool pinned = KindOf(nsys::kMemoryCodes, row, 5) == MemoryKind::kPinned;
    MemoryEvent event{
        .start = row.Integer(0),
        .address = static_cast<uint64_t>(row.Integer(3)),
        .bytes = row.Integer(6) ? -bytes : bytes,
        .total_allocated = row.IsNull(9) ? -1 : row.Integer(9),
        .total_reserved = row.IsNull(10) ? -1 : row.Integer(10),
        .thread = reader.ThreadOf(row.IsNull(7) ? main_thread : row.Integer(7)),
        .stack = reader.StackOf(row.Integer(11)),
        .allocator = FromLabel<Allocator>(kAllocatorLabels, row.Text(8))
                         .value_or(pinned ? Allocator::kPinnedHost : Allocator::kCuda)};
    if (!row.IsNull(2) && !pinned) {
      event.device = reader.builder.DeviceOf(reader.ProcessOf(process), row.Integer(2));
    }
    events.push_back(event);
  };
  reader.Scan(table,
              "start globalPid deviceId address bytes memKind memoryOperationType globalTid "
              "allocator totalAllocated totalReserved stackId",
              visit);
}

// What gputap's exports hold beyond nsys's tables.
void ReadOurTables(NsysReader& reader) {
  Capture& capture = reader.capture;
  reader.Scan(
      "GPUTAP_HOST_SAMPLES", "start end globalTid stackId systemCallId state",
      [&](const Statement& row) {
        HostSample sample;
        if (!ReadSpan(reader, row, sample)) return;
        sample.thread = reader.ThreadOf(row.Integer(2));
        sample.stack = reader.StackOf(row.Integer(3));
        sample.system_call = reader.String(row, 4);
        sample.state =
            FromLabel<HostState>(kHostStateLabels, row.Text(5)).value_or(HostState::kUnknown);
        capture.host_samples.push_back(sample);
      });
  std::map<std::tuple<uint32_t, uint32_t, StringId>, uint32_t> tracks;
  reader.Scan("GPUTAP_COUNTERS", "start value globalPid deviceId nameId unitId",
              [&](const Statement& row) {
                if (!IsSaneSpan(row.Integer(0), 0)) {
                  ++reader.bad_times;
                  return;
                }
                CounterTrack track{.name = reader.String(row, 4), .unit = reader.String(row, 5)};
                if (!row.IsNull(2)) track.process = reader.ProcessOf(row.Integer(2));
                if (!row.IsNull(2) && !row.IsNull(3)) {
                  track.device = reader.builder.DeviceOf(track.process, row.Integer(3));
                }
                const auto [entry, added] = tracks.try_emplace(
                    {track.process, track.device, track.name}, capture.counter_tracks.size());
                if (added) capture.counter_tracks.push_back(track);
                capture.counters.push_back({row.Integer(0), row.Real(1), entry->second});
              });
  // Steps that were only found are found again.
  reader.Scan("GPUTAP_STEPS", "start end gpuStart gpuEnd globalTid number foundFrom isMarked",
              [&](const Statement& row) {
                MarkedStep step;
                if (!row.Integer(7) || !ReadSpan(reader, row, step) ||
                    !IsSaneSpan(row.Integer(2), 0) || !IsSaneSpan(row.Integer(3), 0))
                  return;
                capture.steps.push_back({step.start, step.end, row.Integer(2) - step.start,
                                         row.Integer(3) - step.end, reader.ThreadOf(row.Integer(4)),
                                         static_cast<uint32_t>(row.Integer(5)),
                                         reader.builder.String(row.Text(6))});
              });
  reader.Scan("GPUTAP_CAPTURED_NODES", "globalPid graphNodeId correlationId stackId demangledName",
              [&](const Statement& row) {
                capture.captured_nodes.push_back(
                    {reader.ProcessOf(row.Integer(0)), static_cast<uint32_t>(row.Integer(1) >> 32),
                     static_cast<uint32_t>(row.Integer(1)), static_cast<uint32_t>(row.Integer(2)),
                     reader.StackOf(row.Integer(3)), reader.String(row, 4)});
              });
  reader.Scan("GPUTAP_NOTICES", "globalPid text", [&](const Statement& row) {
    capture.notices.push_back(
        {reader.FindProcess(row.Integer(0)), reader.builder.String(row.Text(1))});
  });
}

void ReadMetadata(NsysReader& reader) {
  reader.builder.SetProperty(kNone, "source", "nsys");
  for (const char* table : {"META_DATA_EXPORT", "EXPORT_META_DATA"}) {
    reader.Scan(table, "name value", [&](const Statement& row) {
      if (row.Text(0) == "EXPORT_PRODUCT_VERSION") {
        reader.builder.SetProperty(kNone, "exporter_version", row.Text(1));
      }
      if (row.Text(0) == "GPUTAP_PART" && !row.Text(1).empty())
        reader.builder.SetProperty(kNone, kPartProperty, row.Text(1));
      if (row.Text(0) == "GPUTAP_COMPLETE") reader.capture.complete = row.Text(1) == "true";
    });
  }
}

}  // namespace

Result<std::optional<Capture>> ImportNsys(Database& database) {
  Capture capture;
  CaptureBuilder builder(capture);
  NsysReader reader(database, builder);
  if (reader.Has("StringTable") && reader.Has("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL")) {
    return Fail("this is a database of nvprof, which gputap does not read")
        .WithFix("profile the job again: gputap record -- CMD");
  }
  if (reader.damage().empty() && !reader.Has("StringIds")) return std::nullopt;
  reader.LoadStrings();
  reader.LoadStacks();
  ReadKernels(reader);
  ReadCopies(reader);
  ReadCalls(reader);
  ReadWaits(reader);
  ReadMemory(reader, "CUDA_GPU_MEMORY_USAGE_EVENTS", capture.memory);
  ReadMemory(reader, "GPUTAP_FAILED_ALLOCATIONS", capture.failed_allocations);
  ReadNvtx(reader);
  ReadOurTables(reader);
  ReadNsysTargets(reader);
  ReadMetadata(reader);
  Nanos origin = 0;
  reader.Scan("TARGET_INFO_SESSION_START_TIME", "utcEpochNs",
              [&](const Statement& row) { origin = row.Integer(0); });

  // nsys records one host. Our own exports may hold several, and name them.
  const auto clock = static_cast<uint32_t>(Mix(Mix(0, origin), ExtentOf(capture).end)) | 1;
  for (Process& process : capture.processes) process.clock = reader.Has("GPUTAP_STEPS") ? 0 : clock;
  if (!reader.damage().empty()) {
    if (capture.processes.empty()) {
      return Fail("the database is {}", reader.damage()).WithFix("copy or export it again");
    }
    NoteDamage(builder, reader.damage());
  }
  if (capture.processes.empty()) {
    builder.AddNotice(kNone, NoticeKind::kSourceMissing,
                      "the export holds no CUDA or NVTX events; profile with -t cuda,nvtx");
  }
  NoteBadTimes(builder, reader.bad_times);
  TRY(FinishImport(builder, origin));
  return capture;
}

}  // namespace gputap

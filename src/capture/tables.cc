#include "capture/tables.h"

#include <cstddef>

#include "base/memory.h"

namespace gputap {
namespace {

using enum TableId;

// Leaves room to add and subtract times without overflow, and reaches the year 2116.
constexpr uint64_t kLatestTime = uint64_t{1} << 62;

#define COLUMN(field, ...) \
  Column { #field, offsetof(Row, field), sizeof(Row::field), __VA_ARGS__ }
#define DELTA(field) COLUMN(field, Coding::kDelta)
#define REF(field, table) COLUMN(field, Coding::kPlain, table)
#define OPTIONAL(field, table) COLUMN(field, Coding::kPlain, table, true)
#define TEXT(field) REF(field, kStrings)
#define ENUM(field, last) \
  COLUMN(field, Coding::kPlain, kNothing, false, static_cast<uint64_t>(last))
#define START COLUMN(start, Coding::kDelta, kNothing, false, kLatestTime)
#define END COLUMN(end, Coding::kAfterStart, kNothing, false, kLatestTime)
// A column that came after its table.
constexpr Column Added(Column column) {
  column.may_be_absent = true;
  return column;
}

#define TABLE(id, member, ...)                                     \
  [] {                                                             \
    using Row = decltype(Capture::member)::value_type;             \
    static constexpr Column kColumns[] = {__VA_ARGS__};            \
    return Describe<&Capture::member, Row>(id, #member, kColumns); \
  }()

template <auto kMember, class Row>
Table Describe(TableId id, const char* name, std::span<const Column> columns) {
  constexpr bool kIsEvents = std::is_same_v<decltype(kMember), std::vector<Row> Events::*>;
  static constexpr auto kRows = [](const Capture& capture, const Events& events) -> auto& {
    if constexpr (kIsEvents) {
      return events.*kMember;
    } else {
      return capture.*kMember;
    }
  };
  return {
      .id = id,
      .name = name,
      .row_size = sizeof(Row),
      .placeholders = id == kStacks,
      .is_events = kIsEvents,
      .columns = columns,
      .size = [](const Capture& c, const Events& e) { return kRows(c, e).size(); },
      .data =
          [](const Capture& c, const Events& e) {
            return reinterpret_cast<char*>(const_cast<Row*>(kRows(c, e).data()));
          },
      .reserve = [](Capture& c, size_t rows) { ReserveLarge(c.*kMember, rows); },
      .grow =
          [](Capture& c, size_t rows) {
            std::vector<Row>& table = c.*kMember;
            table.resize(table.size() + rows);
            return reinterpret_cast<char*>(table.data() + table.size() - rows);
          },
  };
}

}  // namespace

std::span<const Table> AllTables() {
  static const Table kTables[] = {
      TABLE(kProcesses, processes, COLUMN(pid), COLUMN(inner_pid), COLUMN(rank), COLUMN(world_size),
            TEXT(host), TEXT(command), Added(COLUMN(clock))),
      TABLE(kThreads, threads, COLUMN(tid), REF(process, kProcesses), TEXT(name)),
      TABLE(kDevices, devices, COLUMN(memory_bytes), REF(process, kProcesses), COLUMN(ordinal),
            TEXT(name), TEXT(uuid), TEXT(pci_bus_id), COLUMN(compute_major), COLUMN(compute_minor),
            COLUMN(sm_count), COLUMN(max_threads_per_sm), COLUMN(max_blocks_per_sm),
            COLUMN(registers_per_sm), COLUMN(shared_bytes_per_sm),
            COLUMN(reserved_shared_bytes_per_block)),
      TABLE(kStreams, streams, COLUMN(id), REF(device, kDevices), COLUMN(context)),
      TABLE(kFrames, frames, TEXT(function), TEXT(file), COLUMN(line),
            ENUM(language, Language::kNative)),
      TABLE(kStacks, stacks, COLUMN(parent, Coding::kDelta, kStacks), REF(frame, kFrames)),
      TABLE(kConfigs, configs, TEXT(name), TEXT(mangled_name), COLUMN(grid_x), COLUMN(grid_y),
            COLUMN(grid_z), COLUMN(block_x), COLUMN(block_y), COLUMN(block_z), COLUMN(registers),
            COLUMN(static_shared_bytes), COLUMN(dynamic_shared_bytes), COLUMN(local_bytes)),
      TABLE(kCounterTracks, counter_tracks, OPTIONAL(process, kProcesses),
            OPTIONAL(device, kDevices), TEXT(name), TEXT(unit)),
      TABLE(kCapturedNodes, captured_nodes, REF(process, kProcesses), COLUMN(graph),
            DELTA(graph_node), DELTA(correlation), REF(stack, kStacks), TEXT(kernel),
            TEXT(operation), TEXT(arguments), ENUM(begins_operation, 1)),
      TABLE(kCompiledKernels, compiled_kernels, REF(process, kProcesses), TEXT(name),
            OPTIONAL(launcher, kFrames), TEXT(operators), TEXT(shapes), TEXT(file), COLUMN(line)),
      TABLE(kProfiles, profiles, START, END, COLUMN(cubin), REF(device, kDevices),
            REF(config, kConfigs), REF(stack, kStacks), COLUMN(passes),
            ENUM(kind, ProfileKind::kInstructions)),
      TABLE(kMetrics, metrics, COLUMN(value), REF(profile, kProfiles), TEXT(name), TEXT(unit),
            TEXT(formula)),
      TABLE(kInstructions, instructions, COLUMN(samples), REF(profile, kProfiles), DELTA(offset),
            TEXT(reason), TEXT(sass), TEXT(file), COLUMN(line), TEXT(source)),
      TABLE(kProperties, properties, OPTIONAL(process, kProcesses), TEXT(key), TEXT(value)),
      TABLE(kNotices, notices, OPTIONAL(process, kProcesses), TEXT(text),
            Added(ENUM(kind, NoticeKind::kProcessEnded))),
      TABLE(kCalls, calls, START, END, TEXT(name), REF(thread, kThreads), DELTA(correlation),
            REF(stack, kStacks), REF(native_stack, kStacks), TEXT(kernel), TEXT(library),
            COLUMN(variant), DELTA(sequence), ENUM(kind, CallKind::kLoadModule),
            Added(TEXT(operation)), Added(TEXT(arguments)), Added(ENUM(begins_operation, 1))),
      TABLE(kKernels, kernels, START, END, REF(config, kConfigs), REF(stream, kStreams),
            DELTA(correlation), COLUMN(graph), DELTA(graph_node)),
      TABLE(kCopies, copies, START, END, COLUMN(bytes), REF(stream, kStreams), DELTA(correlation),
            COLUMN(graph), DELTA(graph_node), ENUM(kind, CopyKind::kMemset),
            ENUM(source, MemoryKind::kManaged), ENUM(destination, MemoryKind::kManaged),
            Added(ENUM(migration, Migration::kOther))),
      TABLE(kUnfinished, unfinished, START, TEXT(name), REF(stream, kStreams), DELTA(correlation)),
      TABLE(kRanges, ranges, START, END, TEXT(name), REF(thread, kThreads), TEXT(domain),
            TEXT(details), REF(stack, kStacks), DELTA(sequence), OPTIONAL(forward_thread, kThreads),
            ENUM(kind, RangeKind::kPythonFunction), ENUM(open, 1)),
      TABLE(kMemory, memory, START, DELTA(address), COLUMN(bytes), DELTA(total_allocated),
            DELTA(total_reserved), REF(thread, kThreads), OPTIONAL(device, kDevices),
            REF(stack, kStacks), ENUM(allocator, Allocator::kPyTorchHost)),
      TABLE(kHostSamples, host_samples, START, END, REF(thread, kThreads), REF(stack, kStacks),
            TEXT(system_call), ENUM(state, HostState::kCollectingGarbage),
            Added(REF(native_stack, kStacks)), Added(ENUM(gil, Gil::kWaits)),
            Added(ENUM(same_call, 1))),
      TABLE(kCounters, counters, START, COLUMN(value), REF(track, kCounterTracks)),
      TABLE(kRecordings, recordings, START, END, COLUMN(dropped), COLUMN(cost),
            COLUMN(longest_pause), REF(process, kProcesses), ENUM(release, Release::kNotEntered)),
      TABLE(kIncidents, incidents, START, END, OPTIONAL(process, kProcesses),
            OPTIONAL(thread, kThreads), TEXT(kind), TEXT(detail)),
      TABLE(kSteps, steps, START, END, REF(thread, kThreads), DELTA(number), TEXT(found_from),
            COLUMN(start_delay), COLUMN(end_delay)),
      TABLE(kRankStatus, rank_status, START, COLUMN(communicator), COLUMN(count), COLUMN(rank),
            COLUMN(ranks), COLUMN(pid), TEXT(host), TEXT(operation),
            ENUM(state, RankState::kFailed)),
      TABLE(kWaits, waits, START, REF(process, kProcesses), DELTA(correlation), COLUMN(stream),
            COLUMN(event_stream), DELTA(event_correlation)),
      TABLE(kFailedAllocations, failed_allocations, START, COLUMN(bytes), COLUMN(total_allocated),
            COLUMN(total_reserved), REF(thread, kThreads), OPTIONAL(device, kDevices),
            REF(stack, kStacks), ENUM(allocator, Allocator::kPyTorchHost)),
  };
  return kTables;
}

const Table* FindTable(TableId id) {
  for (const Table& table : AllTables()) {
    if (table.id == id) return &table;
  }
  return nullptr;
}

}  // namespace gputap

#include "sql/tables.h"

namespace gputap {
namespace {

// Every join is a LEFT JOIN on a primary key, which SQLite drops when a query does not use it.
// The numbered gaps take the four pieces below.
constexpr std::string_view kViews = R"(
CREATE VIEW kernels AS SELECT
  e.start, e.end, e.end - e.start AS duration, n.value AS name, s.value AS short_name,
  p.pid, p.rank, e.deviceId AS device, e.streamId AS stream,
  gridX AS grid_x, gridY AS grid_y, gridZ AS grid_z,
  blockX AS block_x, blockY AS block_y, blockZ AS block_z, nullif(registersPerThread, 0) AS registers,
  staticSharedMemory + dynamicSharedMemory AS shared_bytes, graphId AS graph, {0},
  step, workKind AS kind, operator, file, line, function, module
FROM CUPTI_ACTIVITY_KIND_KERNEL e
LEFT JOIN StringIds n ON n.id = demangledName
LEFT JOIN GPUTAP_SHORT_NAMES s ON s.id = demangledName {1};

CREATE VIEW copies AS SELECT
  e.start, e.end, e.end - e.start AS duration, coalesce(k.label, 'Memset') AS kind, bytes,
  a.label AS source, b.label AS destination,
  p.pid, p.rank, e.deviceId AS device, e.streamId AS stream, {0},
  step, operator, file, line, function, module
FROM (SELECT start, end, deviceId, streamId, correlationId, globalPid, launchCallId, bytes,
        originId, step, copyKind, srcKind, dstKind FROM CUPTI_ACTIVITY_KIND_MEMCPY
      UNION ALL SELECT start, end, deviceId, streamId, correlationId, globalPid, launchCallId, bytes,
        originId, step, NULL, NULL, memKind FROM CUPTI_ACTIVITY_KIND_MEMSET) e
LEFT JOIN ENUM_CUDA_MEMCPY_OPER k ON k.id = copyKind
LEFT JOIN ENUM_CUDA_MEM_KIND a ON a.id = srcKind LEFT JOIN ENUM_CUDA_MEM_KIND b ON b.id = dstKind {1};

CREATE VIEW collectives AS SELECT
  e.start, e.end, e.end - e.start AS duration, e.kind, bytes, busBytes AS bus_bytes, type,
  groupName AS group_name, groupSize AS group_size, e.sequence, n.value AS name,
  p.pid, p.rank, e.deviceId AS device, e.streamId AS stream, {0},
  step, operator, file, line, function, module
FROM GPUTAP_COLLECTIVES e LEFT JOIN StringIds n ON n.id = demangledName {1};

CREATE VIEW operators AS SELECT
  name, shapes, type, count, gpuTime AS gpu_ns, flops, bytes, flopsPerSecond AS flops_per_second,
  bytesPerSecond AS bytes_per_second, ofRoof AS of_roof, roof, lostTime AS lost_ns, file, line, function
FROM GPUTAP_OPERATORS;

CREATE VIEW calls AS SELECT
  e.start, e.end, e.end - e.start AS duration, n.value AS name, {2},
  correlationId AS correlation, l.value AS library, stackId AS stack
FROM CUPTI_ACTIVITY_KIND_RUNTIME e
LEFT JOIN StringIds n ON n.id = nameId LEFT JOIN StringIds l ON l.id = libraryId {3};

CREATE VIEW waits AS SELECT
  e.start, p.pid, p.rank, correlationId AS correlation, streamId AS stream,
  eventStreamId AS event_stream, eventCorrelationId AS event_correlation
FROM GPUTAP_WAITS e LEFT JOIN PROCESSES p ON p.globalPid = e.globalPid;

CREATE VIEW ranges AS SELECT
  e.start, coalesce(e.end, e.start) AS end, coalesce(e.end - e.start, 0) AS duration, text AS name,
  rangeKind AS kind, {2}, jsonText AS details, stackId AS stack
FROM NVTX_EVENTS e {3} WHERE rangeKind IS NOT NULL;

CREATE VIEW steps AS SELECT e.start, e.end, e.end - e.start AS duration, number, p.pid, p.rank,
  gpuStart AS gpu_start, gpuEnd AS gpu_end, stepKind AS kind, batchSize AS batch_size, tokens, waiting
FROM GPUTAP_STEPS e LEFT JOIN PROCESSES p ON p.globalPid = e.globalPid;

CREATE VIEW allocations AS SELECT
  e.start, CASE WHEN memoryOperationType THEN -bytes ELSE bytes END AS bytes, address, allocator,
  totalAllocated AS total_allocated, totalReserved AS total_reserved, {2}, deviceId AS device,
  stackId AS stack
FROM CUDA_GPU_MEMORY_USAGE_EVENTS e {3};

CREATE VIEW failed_allocations AS SELECT
  e.start, bytes, allocator, totalAllocated AS total_allocated, totalReserved AS total_reserved,
  {2}, deviceId AS device, stackId AS stack
FROM GPUTAP_FAILED_ALLOCATIONS e {3};

CREATE VIEW memory_at_peak AS SELECT
  e.bytes, role, operator, file, line, function, stackId AS stack, address, e.start, e.end, peak,
  allocator, p.pid, p.rank, deviceId AS device
FROM GPUTAP_MEMORY_AT_PEAK e LEFT JOIN PROCESSES p ON p.globalPid = e.globalPid;

CREATE VIEW host_samples AS SELECT
  e.start, e.end, e.end - e.start AS duration, state, c.value AS system_call, {2}, stackId AS stack
FROM GPUTAP_HOST_SAMPLES e LEFT JOIN StringIds c ON c.id = systemCallId {3};

CREATE VIEW counters AS SELECT
  e.start, n.value AS name, e.value, u.value AS unit, p.pid, p.rank, deviceId AS device
FROM GPUTAP_COUNTERS e LEFT JOIN PROCESSES p ON p.globalPid = e.globalPid
LEFT JOIN StringIds n ON n.id = nameId LEFT JOIN StringIds u ON u.id = unitId;

CREATE VIEW metrics AS SELECT
  profileId AS profile, k.value AS kernel, e.name, e.value, unit, formula
FROM GPUTAP_METRICS e LEFT JOIN GPUTAP_PROFILES r ON r.id = profileId
LEFT JOIN StringIds k ON k.id = demangledName;

CREATE VIEW instructions AS SELECT
  profileId AS profile, k.value AS kernel, pcOffset AS pc, sass, file, line, source, reason, samples
FROM GPUTAP_INSTRUCTIONS e LEFT JOIN GPUTAP_PROFILES r ON r.id = profileId
LEFT JOIN StringIds k ON k.id = demangledName;

CREATE VIEW frames AS SELECT
  e.id AS stack, parentId AS caller, f.value AS function, p.value AS file, line
FROM GPUTAP_STACKS e LEFT JOIN StringIds f ON f.id = functionId LEFT JOIN StringIds p ON p.id = fileId;
)";

constexpr std::string_view kLaunchColumns =
    "e.correlationId AS correlation, c.globalTid & 0xffffff AS tid, c.start AS launch_start, "
    "c.end AS launch_end, o.stackId AS stack";
constexpr std::string_view kLaunchJoin =
    "\nLEFT JOIN PROCESSES p ON p.globalPid = e.globalPid"
    "\nLEFT JOIN CUPTI_ACTIVITY_KIND_RUNTIME c ON c.callId = e.launchCallId"
    "\nLEFT JOIN GPUTAP_ORIGINS o ON o.id = e.originId";
constexpr std::string_view kThreadColumns = "p.pid, p.rank, e.globalTid & 0xffffff AS tid";
constexpr std::string_view kThreadJoin =
    "\nLEFT JOIN PROCESSES p ON p.globalPid = e.globalTid & ~0xffffff";

}  // namespace

Status CreateSchema(Database& database) {
  for (const SqlTable& table : AllSqlTables()) {
    TRY(database.Execute(fmt::format("CREATE TABLE {} ({})", table.name, table.columns)));
  }
  return database.Execute(
      fmt::format(kViews, kLaunchColumns, kLaunchJoin, kThreadColumns, kThreadJoin));
}

}  // namespace gputap

// A description of every table and column, from which the file's codec, its checks and Merge()
// work.
#pragma once

#include <span>

#include "capture/capture.h"

namespace gputap {

// These numbers are written to files.
enum class TableId : uint32_t {
  kNothing = 0,
  kEnd = 1,
  kStrings = 2,
  kProcesses = 3,
  kThreads = 4,
  kDevices = 5,
  kStreams = 6,
  kFrames = 7,
  kStacks = 8,
  kConfigs = 9,
  kCounterTracks = 10,
  kProperties = 11,
  kNotices = 12,
  kProfiles = 13,
  kMetrics = 14,
  kInstructions = 15,
  kCapturedNodes = 16,
  kCompiledKernels = 17,
  kKernels = 32,
  kCopies = 33,
  kUnfinished = 34,
  kCalls = 35,
  kRanges = 36,
  kMemory = 37,
  kHostSamples = 38,
  kCounters = 39,
  kRecordings = 40,
  kIncidents = 41,
  kSteps = 42,
  kRankStatus = 43,
  kWaits = 44,
  kFailedAllocations = 45,
};

enum class Coding : uint8_t {
  kPlain,
  kDelta,       // from the previous row
  kAfterStart,  // from the row's first column
};

struct Column {
  const char* name;
  uint16_t offset;
  uint8_t size;
  Coding coding = Coding::kPlain;
  TableId target = TableId::kNothing;  // the table that the value is an index into
  bool optional = false;               // whether that index may be kNone
  uint64_t largest = UINT64_MAX;       // for enums and times
  bool may_be_absent = false;          // from older files, whose rows then have the default
};

struct Table {
  TableId id;
  const char* name;
  size_t row_size;
  size_t placeholders;  // leading rows that every capture has, and no file
  bool is_events;
  std::span<const Column> columns;

  // Event tables are taken from `events`, and the others from `capture`.
  size_t (*size)(const Capture& capture, const Events& events);
  char* (*data)(const Capture& capture, const Events& events);
  void (*reserve)(Capture& capture, size_t rows);
  char* (*grow)(Capture& capture, size_t rows);  // returns the first new row
};

// In an order in which each table refers only to itself and earlier ones. Strings are not listed.
std::span<const Table> AllTables();
const Table* FindTable(TableId id);

}  // namespace gputap

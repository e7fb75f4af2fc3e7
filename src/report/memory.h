// How a report says what holds the GPU's memory.
#pragma once

#include "analysis/report.h"
#include "report/page.h"

namespace gputap {

class JsonWriter;

void WriteMemory(Page& page, const Report& report, size_t top);
// Writes members of the open object `memory`.
void WriteOutOfMemory(JsonWriter& json, const Report& report, const OutOfMemory& failure,
                      size_t most_rows);
void WriteAtPeak(JsonWriter& json, const Report& report, size_t most_rows);

}  // namespace gputap

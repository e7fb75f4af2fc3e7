#pragma once

#include "analysis/report.h"
#include "base/json_writer.h"
#include "report/page.h"

namespace gputap {

void WriteCompiledKernels(Page& page, const Report& report, size_t top);
void WriteCompiledKernel(JsonWriter& json, const Report& report, const CompiledRow& row);

}  // namespace gputap

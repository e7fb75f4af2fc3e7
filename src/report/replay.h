// The critical path and the answer of `whatif`, as text and JSON.
#pragma once

#include "analysis/report.h"
#include "report/page.h"

namespace gputap {

class JsonWriter;
struct WhatIf;

// "host code" for "host".
std::string_view DescribePathPart(std::string_view part);

// Sentences, which are empty where there is nothing to say.
std::string DescribeTogether(const Report& report);
std::string DescribeUntraced(const Report& report);
void WriteTogether(JsonWriter& json, const Report& report);

void WriteCriticalPath(Page& page, const Report& report, size_t top);
// Writes the member `critical_path` of an open object.
void WriteCriticalPath(JsonWriter& json, const Report& report);

// "up to 40.0% (1.20 s), expected 25.0%"
std::string DescribeGain(const Finding& finding);

std::string WhatIfText(const Report& report, const WhatIf& answer, size_t top, size_t width);
// The keys are in docs/whatif.md.
std::string WhatIfJson(const Report& report, const WhatIf& answer);

}  // namespace gputap

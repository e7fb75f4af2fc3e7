#include "report/brief.h"
#include "report/render.h"
#include "view/answers.h"

namespace gputap {
namespace {

bool IsEmpty(const Report& report) { return !HasTimes(report) && !MainPeak(report.memory_peaks); }

// A job that did nothing is not faster for it. Empty when the two can be compared.
std::string WhyNotCompare(const Report& before, const Report& after) {
  if (IsEmpty(before) && IsEmpty(after)) return "Neither capture holds GPU work to compare";
  if (IsEmpty(before) || (!HasGpuWork(before) && HasGpuWork(after)))
    return "A holds no GPU work to compare";
  if (IsEmpty(after) || (!HasGpuWork(after) && HasGpuWork(before)))
    return "B holds no GPU work to compare";
  return {};
}

}  // namespace

std::string ComparisonJson(const Report& before, const Report& after) {
  JsonWriter json(false);
  json.BeginObject();
  if (const std::string refusal = WhyNotCompare(before, after); !refusal.empty())
    return json.Field("headline", refusal).End().Take();
  const Diff diff = Compare(before, after);
  json.Field("headline", DiffDocument(diff, 0).headline);
  return json.Key("diff").Raw(DiffJson(diff)).End().Take();
}

}  // namespace gputap

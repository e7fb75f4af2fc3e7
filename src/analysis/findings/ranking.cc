#include "analysis/findings/ranking.h"

#include <algorithm>

namespace gputap {
namespace {

// Moves the finding `id` before the first one that it explains.
template <class Explains>
void PutBefore(std::vector<Finding>& findings, std::string_view id, Explains explains) {
  const auto cause = std::ranges::find(findings, id, &Finding::id);
  if (cause == findings.end() || cause->IsMinor()) return;
  const auto effect = std::find_if(findings.begin(), cause,
                                   [&](const Finding& other) { return explains(*cause, other); });
  std::rotate(effect, cause, cause + 1);
}

// In nanoseconds, since the GPUs of a report may have been recorded for different times.
double GainOf(const Finding& finding) {
  const auto bound = static_cast<double>(finding.gain);
  return finding.expected_share ? bound * Share(*finding.expected_share, finding.share) : bound;
}

}  // namespace

void RankFindings(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater(), GainOf);
  // Other processes' turns inside a kernel count as its own time, and make it look slow.
  PutBefore(findings, "shared-gpu",
            [](const Finding&, const Finding& other) { return !other.savings.empty(); });
  // What holds on the straggler alone is why it is late, and so is read after that it is.
  PutBefore(findings, "straggler", [](const Finding& straggler, const Finding& other) {
    return other.gpus == straggler.gpus;
  });
}

}  // namespace gputap

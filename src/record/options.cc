#include "record/options.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "wire/control.h"

namespace gputap {
namespace {

using namespace wire;

constexpr uint32_t kDefaultSources = kKernels | kCalls | kPython | kNvtx | kTorch | kHost | kShapes;

struct SourceName {
  std::string_view name;
  uint32_t bit;
  uint32_t needs;
};

constexpr SourceName kSourceNames[] = {
    {"kernels", kKernels, 0},    {"calls", kCalls, 0},
    {"python", kPython, kCalls}, {"nvtx", kNvtx, kCalls},
    {"torch", kTorch, kCalls},   {"host", kHost, kCalls},
    {"api", kAllCalls, kCalls},  {"ops", kOperators, kCalls | kTorch},
    {"memory", kMemory, kCalls}, {"native", kNative, kCalls},
    {"counters", kCounters, 0},  {"shapes", kShapes, kCalls | kTorch}};

}  // namespace

Result<uint32_t> ParseSources(const std::vector<std::string>& names) {
  uint32_t named = 0, needed = kKernels, removed = 0;
  for (const std::string& given : names) {
    const std::string lower = Lower(Trim(given));
    const bool remove = lower.starts_with("no-");
    const std::string_view name = std::string_view(lower).substr(remove ? 3 : 0);
    const auto* source = std::ranges::find(kSourceNames, name, &SourceName::name);
    if (lower == "default" || lower == "all") {
      named |= lower == "all" ? (kCounters * 2 - 1) | kShapes : kDefaultSources;
    } else if (source == std::end(kSourceNames)) {
      return Fail("'{}' is not a source", given)
          .WithFix("choose from {}", SourceNames(UINT32_MAX))
          .AsUsage();
    } else if (remove) {
      removed |= source->bit;
    } else {
      named |= source->bit;
      needed |= source->needs;
    }
  }
  if (named == kCounters && !removed) return kCounters;
  if (removed & needed)
    return Fail("{} cannot be left out here", SourceNames(removed & needed)).AsUsage();
  return (named | needed | (named & kDefaultSources ? 0 : kDefaultSources)) & ~removed;
}

bool LeavesOutCounters(const std::vector<std::string>& names) {
  bool picks_sources = false, names_default = false;
  for (const std::string& given : names) {
    const std::string name = Lower(Trim(given));
    if (name == "no-counters") return true;
    const auto* source = std::ranges::find(kSourceNames, name, &SourceName::name);
    picks_sources |= source != std::end(kSourceNames) && source->bit & kDefaultSources;
    names_default |= name == "default";
  }
  return picks_sources && !names_default;
}

std::string SourceNames(uint32_t sources) {
  std::string names;
  for (const SourceName& source : kSourceNames) {
    if (sources & source.bit) (names += names.empty() ? "" : ",") += source.name;
  }
  return names;
}

Result<EventPattern> EventPattern::Parse(std::string_view text) {
  static constexpr std::pair<std::string_view, Kind> kKinds[] = {
      {"range", Kind::kRange},
      {"nvtx", Kind::kRange},
      {"python", Kind::kPython},
      {"py", Kind::kPython},
      {"kernel", Kind::kKernel},
      {"profiler", Kind::kProfiler},
      {"cudaprofilerstart", Kind::kProfiler},
      {"cudaprofilerstop", Kind::kProfiler}};
  const size_t colon = std::min(text.find(':'), text.size());
  const std::string word = Lower(Trim(text.substr(0, colon)));
  const std::string_view name = Trim(text.substr(std::min(colon + 1, text.size())));
  for (const auto& [known, kind] : kKinds) {
    if (known == word && name.empty() == (kind == Kind::kProfiler))
      return EventPattern{kind, std::string(name), std::string(text)};
  }
  return Fail("'{}' is not an event", text)
      .WithFix("write range:NAME, python:FUNCTION, kernel:NAME or profiler")
      .AsUsage();
}

Status DumpRules::Add(std::string_view text) {
  constexpr Nanos kUsualHang = 30 * kSecond;
  std::string rule = Lower(text);
  std::erase(rule, ' ');
  const size_t sign = std::min(rule.find('>'), rule.size());
  const std::string what = rule.substr(0, sign);
  std::string_view amount = std::string_view(rule).substr(std::min(sign + 1, rule.size()));
  if (amount.ends_with("median")) amount.remove_suffix(6);
  const Nanos length = ParseDuration(amount).Or(0);
  const double factor = amount.ends_with('x')
                            ? ParseNumber<double>(amount.substr(0, amount.size() - 1)).value_or(0)
                            : 0;
  if (what == "step" && factor > 1 && std::isfinite(factor)) {
    step_factor = factor;
  } else if (what == "step" && length) {
    step_limit = length;
  } else if (what == "gap" && length) {
    gap = length;
  } else if (rule == "hang" || (what == "hang" && length)) {
    hang = length ? length : kUsualHang;
  } else if (rule == "exit" || rule == "death") {
    exit = true;
  } else if (rule == "oom") {
    out_of_memory = true;
  } else if (rule != "signal") {
    return Fail("'{}' is not a rule", text)
        .WithFix(
            "write 'step > 2x median', 'step > 300ms', 'gap > 50ms', 'hang > 10s', oom, exit or "
            "signal")
        .AsUsage();
  }
  return {};
}

bool RecordOptions::EntersJob() const { return !outside && sources != kCounters; }

uint32_t RecordOptions::SourcesFromOutside() const {
  if (sources == kCounters && !outside) return kCounters;
  return kHost | kPython | kNative | (counters_if_free ? kCounters : sources & kCounters);
}

Status RecordOptions::Check() const {
  const auto bad = [](const char* cause, const char* fix) { return Error{cause, fix}.AsUsage(); };
  const int ways = !pids.empty() + all + !command.empty();
  if (ways != 1) {
    return bad(ways ? "-p, --all and a command exclude each other" : "nothing to record was named",
               "use one of -p PID, --all, or -- CMD");
  }
  if (duration == 0 || budget_window == 0)
    return bad("the duration is zero", "use, for example, -d 5s");
  if (steps && duration != kForever)
    return bad("-d and --steps exclude each other", "use one of them");
  if (delay && at) return bad("--delay and --at exclude each other", "use one of them");
  const int modes = (CountsSteps() || start_on || stop_on) + (budget > 0) + (flight.keep > 0);
  if (modes > 1)
    return bad("--budget, --flight and the triggers exclude each other", "use one of them");
  if (flight.rules && !flight.keep)
    return bad("--dump-on needs a flight recorder", "add --flight 10s");
  const RecordOptions usual;
  if (!flight.keep && (!flight.idle_functions.empty() || flight.cooldown != usual.flight.cooldown ||
                       flight.most_files != usual.flight.most_files ||
                       flight.most_bytes != usual.flight.most_bytes))
    return bad("--idle-in, --cooldown, --max-files and --max-disk need a flight recorder",
               "add --flight 10s");
  if (budget <= 0 && (budget_window != usual.budget_window || most_windows != usual.most_windows))
    return bad("--window and --max-windows need a budget", "add --budget 1%");
  if (!(sources & kCounters) && !counters_if_free && !outside &&
      counter_interval != usual.counter_interval)
    return bad("--counter-rate needs counters", "add --trace default,counters");
  if (flight.keep && !flight.most_files)
    return bad("--max-files is zero", "allow at least one file");
  if (!most_windows) return bad("--max-windows is zero", "allow at least one window");
  if (budget >= 1) return bad("the budget is 100% or more", "leave --budget out");
  if (outside && (budget > 0 || NeedsCalls()))
    return bad("--budget, steps, triggers and probes need to enter the job", "leave --outside out");
  if (outside && flight.rules && (flight.rules->step_factor || flight.rules->step_limit))
    return bad("steps cannot be seen from outside", "use 'gap > 1s' or 'hang > 30s'");
  if (outside && flight.rules && flight.rules->out_of_memory)
    return bad("allocations cannot be seen from outside", "leave --outside out");
  if (outside && sources & (kAllCalls | kOperators | kMemory))
    return bad("api, ops and memory need to enter the job", "leave --outside out");
  if (budget > 0 && !EntersJob())
    return bad("counters alone cost the job nothing", "leave --budget out");
  if (budget > 0 && soft_stop)
    return bad("--budget needs the full release", "leave --soft-stop out");
  if ((CountsSteps() || start_on || stop_on || flight.keep) && !outside && !(sources & kCalls)) {
    return bad("steps and triggers need the source 'calls'", "add it to --trace");
  }
  for (const auto& pattern : {start_on, stop_on}) {
    if (pattern && pattern->kind == EventPattern::Kind::kPython && !(sources & kPython)) {
      return bad("a Python trigger needs the source 'python'", "add it to --trace");
    }
  }
  return {};
}

}  // namespace gputap

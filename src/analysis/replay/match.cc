#include "analysis/replay/match.h"

#include <functional>
#include <set>

#include "analysis/replay/critical_path.h"
#include "base/text.h"
#include "frameworks/module_names.h"

namespace gputap::replay {
namespace {

using Test = std::function<bool(const Task&)>;

bool RunsOrLaunchesWork(const Task& task, bool to_remove) {
  return to_remove ? task.work.exists : IsWork(task.kind);
}

// For a kind of kernel or of the host's time.
std::optional<Test> TestOfKind(std::string_view word, bool to_remove) {
  using enum TaskKind;
  for (size_t i = 0; i < kWorkKindCount; ++i) {
    const auto kind = static_cast<WorkKind>(i);
    if (word != gputap::NameOf(kind)) continue;
    return [=](const Task& task) {
      return RunsOrLaunchesWork(task, to_remove) && task.work.kind == kind;
    };
  }
  if (word == "gpu") return [=](const Task& task) { return RunsOrLaunchesWork(task, to_remove); };
  if (word == "copy") {
    return
        [=](const Task& task) { return RunsOrLaunchesWork(task, to_remove) && task.work.is_copy; };
  }
  if (word == "cpu") return [](const Task& task) { return IsOnHost(task.kind); };
  for (const TaskKind kind : {kDelay, kRequestWait, kLaunch, kGraphLaunch, kHostCode, kInput,
                              kHostStall, kSynchronize, kAllocation, kModuleLoad}) {
    if (word != NameOf(Task{kind})) continue;
    return [=](const Task& task) {
      return NameOf(task) == word || (kind == kAllocation && task.kind == kDrain);
    };
  }
  return std::nullopt;
}

class PlaceTests {
 public:
  PlaceTests(const Tasks& tasks, const Places& places, std::string_view text)
      : tasks_(tasks),
        places_(places),
        text_(text),
        lower_(Lower(text)),
        attribute_(fmt::format(" ({})", text)) {}

  bool Holds(std::string_view as, const Task& task) {
    const Surroundings& around = tasks_.surroundings[task.surroundings];
    const Site& site = places_.site(task.site);
    const auto any_line = [&](auto test) {
      return test(site.line) || test(site.library_line) || std::ranges::any_of(around.lines, test);
    };
    const auto is_named = [&](StringId id) { return IsName(places_.names[id]); };
    if (as == "line") return any_line([&](LineId id) { return id && IsLine(places_.line(id)); });
    if (as == "function")
      return any_line([&](LineId id) { return id && is_named(places_.line(id).function); });
    if (as == "operator") return std::ranges::any_of(around.operators, is_named);
    if (as == "module") return IsInModule(around.module);
    if (as == "range") {
      return std::ranges::any_of(around.ranges, is_named) ||
             (!task.surroundings && site.range && is_named(site.range));
    }
    if (!task.work.name) return false;
    const auto [known, added] = kernels_.try_emplace(task.work.name);
    if (added) known->second = Contains(Lower(places_.names[task.work.name]), lower_);
    return known->second;
  }

 private:
  // "mm" is short for "aten::mm".
  bool IsName(std::string_view name) const {
    return name == text_ || (name.starts_with("aten::") && name.substr(6) == text_);
  }

  // "Linear (q_proj)" is meant by that, by its class and by its attribute.
  bool IsInModule(ModuleId id) const {
    for (; id; id = places_.module(id).parent) {
      const std::string_view name = places_.names[places_.module(id).name];
      if (name == text_ || ClassOfModule(name) == text_ || name.ends_with(attribute_)) return true;
    }
    return false;
  }

  // "train.py:41", or a whole file.
  bool IsLine(const Frame& frame) const {
    const size_t colon = text_.rfind(':');
    const auto line =
        colon == text_.npos ? std::nullopt : ParseNumber<uint32_t>(text_.substr(colon + 1));
    const std::string_view wanted = line ? text_.substr(0, colon) : text_;
    const std::string_view file = places_.names[frame.file];
    return (!line || *line == frame.line) && file.ends_with(wanted) &&
           (file.size() == wanted.size() || file[file.size() - wanted.size() - 1] == '/');
  }

  const Tasks& tasks_;
  const Places& places_;
  const std::string_view text_;
  const std::string lower_, attribute_;
  std::unordered_map<StringId, bool> kernels_;  // their names run to kilobytes
};

std::vector<TaskId> Select(const Tasks& tasks, const Test& test) {
  std::vector<TaskId> found;
  for (TaskId id = 1; id < tasks.all.size(); ++id) {
    if (tasks.all[id].kind != TaskKind::kPossibleWait && test(tasks.all[id])) found.push_back(id);
  }
  return found;
}

// The first way of reading `text` that fits one of `wanted` decides.
Matched MatchPlace(const Tasks& tasks, const Places& places, std::string_view text,
                   const Test& wanted) {
  std::vector<std::string_view> ways{"line", "operator", "module", "range", "function", "kernel"};
  const size_t colon = text.find(':');
  if (const auto way = std::ranges::find(ways, text.substr(0, colon));
      way != ways.end() && colon != text.npos && !text.substr(colon).starts_with("::")) {
    ways = {*way};
    text.remove_prefix(colon + 1);
  }
  if (text.empty()) return {};
  PlaceTests tests(tasks, places, text);
  for (const std::string_view as : ways) {
    Matched matched{
        as, Select(tasks, [&](const Task& task) { return wanted(task) && tests.Holds(as, task); })};
    if (!matched.tasks.empty()) return matched;
  }
  return {};
}

std::string KindsIn(const Tasks& tasks) {
  std::set<std::string_view> names;
  for (const Task& task : tasks.all) {
    if (task.kind >= TaskKind::kKernel) names.insert(NameOf(task));
  }
  std::string text;
  for (const std::string_view name : names)
    text += fmt::format("{}{}", text.empty() ? "" : ", ", name);
  return text;
}

}  // namespace

Result<Matched> MatchTasks(const Tasks& tasks, const Places& places, std::string_view text,
                           bool to_remove) {
  const size_t at = text.find('@');
  const std::optional<Test> kind = TestOfKind(text.substr(0, at), to_remove);
  Matched matched;
  if (kind && at == text.npos) {
    matched = {"kind", Select(tasks, *kind)};
  } else if (kind) {
    matched = MatchPlace(tasks, places, text.substr(at + 1), *kind);
  } else {
    matched = MatchPlace(tasks, places, text,
                         [&](const Task& task) { return to_remove || IsWork(task.kind); });
  }
  if (!matched.tasks.empty()) return matched;
  if (!kind && !MatchPlace(tasks, places, text, *TestOfKind("cpu", false)).tasks.empty()) {
    return Fail("'{}' launches no GPU work in the replayed steps", text)
        .WithFix("write cpu@{} for the host's time there", text);
  }
  return Fail("nothing in the replayed steps matches '{}'", text)
      .WithFix("take a line, operator, module, range or kernel from the report, or one of: {}",
               KindsIn(tasks));
}

}  // namespace gputap::replay

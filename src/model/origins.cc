// Walks calls and ranges together, in order of time.
#include "model/origins.h"

#include <map>

#include "base/memory.h"
#include "capture/nesting.h"
#include "frameworks/collective_names.h"
#include "frameworks/compilers.h"
#include "frameworks/range_names.h"
#include "model/forward_stacks.h"
#include "model/intervals.h"

namespace gputap {
namespace {

// Ranges that are never closed must not make each call slower than the last.
constexpr size_t kDeepestNesting = 256;

std::vector<StringId> NameRanges(const Capture& capture, Places& places) {
  constexpr size_t kFewestNumbered = 10;
  struct Family {
    std::vector<StringId> names;
    size_t uses = 0;
  };
  std::vector<uint32_t> uses(capture.strings.size());
  for (const Range& range : capture.ranges)
    uses[range.name] += range.kind != RangeKind::kPythonFunction;
  std::map<std::string, Family> families;
  for (StringId name = 0; name < uses.size(); ++name) {
    if (!uses[name]) continue;
    Family& family = families[WithoutNumbers(capture.strings[name])];
    family.names.push_back(name);
    family.uses += uses[name];
  }
  std::vector<StringId> shown(uses.size());
  for (const auto& [common, family] : families) {
    const bool serial = family.names.size() >= kFewestNumbered &&
                        family.uses < 2 * family.names.size() * capture.processes.size();
    for (const StringId name : family.names) {
      const std::string_view operation = XlaOperationOf(capture.strings[name]);
      shown[name] = places.names.Intern(!operation.empty()                 ? operation
                                        : serial || IsProfilerStep(common) ? common
                                                                           : capture.strings[name]);
    }
  }
  return shown;
}

// An open range, and what it and those around it say. Ranges are indices, or kNone.
struct Surroundings {
  uint32_t range = kNone;
  Nanos first_end = kForever;
  PathId path = 0;
  uint32_t backward_node = kNone;
  uint32_t numbered_operator = kNone;  // the outermost
  uint32_t collective = kNone;
  uint32_t operation = kNone;  // the outermost matrix operator, else the innermost operator
  bool in_matrix_operator = false;
  StackId stack = 0;  // the innermost operator's
};

struct ThreadState {
  std::vector<Surroundings> open{Surroundings{}};
  ForwardStacks forward;
  StackId last_node = 0;  // its forward stack
  uint32_t outer_call = kNone;
  uint32_t last_operation = kNone;  // the last range that queued work
  bool operation_awaits_work = false;
  uint32_t host_work = kNone;  // a long range that has launched nothing so far
};

class OriginFinder {
 public:
  OriginFinder(const Capture& capture, const std::vector<StackReading>& stacks,
               const std::vector<uint32_t>& main_threads, Places& places)
      : capture_(capture),
        stacks_(stacks),
        main_threads_(main_threads),
        places_(places),
        samples_(SampleTracks(capture)),
        threads_(capture.threads.size()),
        forward_threads_(capture.processes.size(), kNone) {
    found_.range_names = NameRanges(capture, places);
    for (const Thread& thread : capture.threads)
      found_.runs_autograd.push_back(capture.strings[thread.name].starts_with("pt_autograd"));
    for (const Range& range : capture.ranges) {
      if (range.kind == RangeKind::kBackward &&
          range.thread != main_threads[ProcessOf(range.thread)])
        found_.runs_autograd[range.thread] = true;
    }
  }

  Origins Run() {
    ReserveLarge(found_.by_call, capture_.calls.size());
    found_.by_call.resize(capture_.calls.size());
    found_.begins_operation.resize(capture_.calls.size());
    has_work_.resize(capture_.calls.size());
    const auto note_work = [&](const auto& rows) {
      for (const auto& work : rows) {
        if (work.call != kNone) has_work_[work.call] = true;
      }
    };
    note_work(capture_.kernels);
    note_work(capture_.copies);
    uint32_t range = 0;
    for (uint32_t call = 0; call < capture_.calls.size(); ++call) {
      for (; range < capture_.ranges.size() &&
             capture_.ranges[range].start <= capture_.calls[call].start;
           ++range)
        Open(range);
      Visit(call);
    }
    for (; range < capture_.ranges.size(); ++range) Open(range);
    AddCapturedNodes();
    return std::move(found_);
  }

 private:
  uint32_t ProcessOf(uint32_t thread) const { return capture_.threads[thread].process; }
  StringId Name(StringId id) { return places_.names.Intern(capture_.strings[id]); }

  PathId PathOf(PathId parent, const Range& range) {
    const StringId name = found_.range_names[range.name];
    const auto [known, added] = paths_.try_emplace(
        Ids{parent, name, range.domain, static_cast<uint32_t>(range.kind)}, found_.paths.size());
    const PathId id = known->second;
    if (!added) return id;
    RangePath path = found_.paths[parent];
    path.parent = parent;
    path.name = name;
    path.domain = Name(range.domain);
    path.kind = range.kind;
    const std::string& text = capture_.strings[range.name];
    if (!IsProfilerStep(text)) path.shown = id;
    if (range.kind == RangeKind::kBackward) path.backward_node = id;
    if (range.kind == RangeKind::kOperator || !XlaOperationOf(text).empty()) path.operation = id;
    if (range.kind == RangeKind::kNvtx && range.domain) path.library = path.domain;
    if (IsOptimizerStep(text)) path.work = WorkKind::kOptimizer;
    if (range.kind == RangeKind::kOperator && path.work != WorkKind::kOptimizer)
      path.work = KindOfOperator(text);
    found_.paths.push_back(path);
    return id;
  }

  void Push(std::vector<Surroundings>& open, uint32_t index) {
    const Range& range = capture_.ranges[index];
    Surroundings inner = open.back();
    inner.range = index;
    inner.first_end = std::min(inner.first_end, range.end);
    inner.path = PathOf(inner.path, range);
    if (range.kind == RangeKind::kBackward && range.sequence) inner.backward_node = index;
    if (range.kind == RangeKind::kOperator) {
      if (range.sequence && inner.numbered_operator == kNone) inner.numbered_operator = index;
      if (range.stack) inner.stack = range.stack;
      if (!inner.in_matrix_operator && !IsOperatorWrapper(capture_.strings[range.name])) {
        inner.operation = index;
        inner.in_matrix_operator = IsMatrixOperator(capture_.strings[range.name]);
      }
    }
    if (DescribesCollective(capture_.strings[range.name], capture_.strings[range.details]) ||
        (inner.collective == kNone && NamesCollective(capture_.strings[range.name])))
      inner.collective = index;
    open.push_back(inner);
  }

  // A range may outlast the one in which it began.
  const Surroundings& SurroundingsAt(uint32_t thread, Nanos now) {
    std::vector<Surroundings>& open = threads_[thread].open;
    for (; open.back().first_end <= now; open.pop_back()) {
      if (capture_.ranges[open.back().range].end > now) outlasting_.push_back(open.back().range);
    }
    for (; !outlasting_.empty(); outlasting_.pop_back()) Push(open, outlasting_.back());
    return open.back();
  }

  // Keeps the outermost of the long ranges in which the thread calls nothing of CUDA.
  void NoteHostWork(uint32_t index) {
    const Range& range = capture_.ranges[index];
    uint32_t& last = threads_[range.thread].host_work;
    if (range.end - range.start < kLongHostWork ||
        (last != kNone && range.start < capture_.ranges[last].end))
      return;
    auto call = std::ranges::lower_bound(capture_.calls, range.start, {}, &Call::start);
    // Other threads may make very many calls meanwhile.
    constexpr int kMostLookedAt = 1000;
    for (int seen = 0; call != capture_.calls.end() && call->start < range.end; ++call) {
      if ((call->thread == range.thread && call->kind != CallKind::kOther) ||
          ++seen == kMostLookedAt)
        return;
    }
    last = index;
    Site site = places_.site(stacks_[range.stack].site);
    if (range.kind != RangeKind::kPythonFunction) site.range = found_.range_names[range.name];
    if (const SiteId id = places_.SiteOf(site)) found_.host_work.emplace_back(index, id);
  }

  void Open(uint32_t index) {
    const Range& range = capture_.ranges[index];
    if (!Nests(range) || range.end <= range.start) return;
    NoteHostWork(index);
    if (range.kind == RangeKind::kPythonFunction) return;
    SurroundingsAt(range.thread, range.start);
    ThreadState& thread = threads_[range.thread];
    if (thread.open.size() > kDeepestNesting) return;
    Push(thread.open, index);
    if (range.kind != RangeKind::kBackward || !range.sequence) return;
    if (const StackId stack = ForwardStackOf(range)) thread.last_node = stack;
  }

  StackId ForwardStackOf(const Range& node) const {
    const uint32_t thread = node.forward_thread != kNone ? node.forward_thread
                                                         : forward_threads_[ProcessOf(node.thread)];
    return thread == kNone ? 0 : threads_[thread].forward.Find(node.sequence);
  }

  // Gradients are added up between nodes, and in nodes with no number.
  StackId ForwardStackOf(const Call& call, const Surroundings& around) const {
    const StackId own =
        around.backward_node == kNone ? 0 : ForwardStackOf(capture_.ranges[around.backward_node]);
    return own ? own : threads_[call.thread].last_node;
  }

  // It shows where the job called backward().
  StackId MainThreadsStack(const Call& call) const {
    const uint32_t main = main_threads_[ProcessOf(call.thread)];
    if (main == kNone || samples_[main].intervals().empty()) return 0;
    const std::vector<Interval>& samples = samples_[main].intervals();
    const size_t nearest = std::min(samples_[main].FirstAfter(call.start), samples.size() - 1);
    return capture_.host_samples[samples[nearest].row].stack;
  }

  Origin Blame(const Call& call, const Surroundings& around) {
    const StackId own = call.stack ? call.stack : around.stack;
    const bool in_node = around.backward_node != kNone;
    if ((!own || stacks_[own].only_internals) && (in_node || found_.runs_autograd[call.thread])) {
      if (const StackId forward = ForwardStackOf(call, around))
        return {.stack = forward, .module = stacks_[forward].module, .is_forward_stack = true};
      if (const StackId sampled = MainThreadsStack(call)) return {.stack = sampled};
    }
    if (!own) return {.stack = call.native_stack};
    const uint32_t numbered = call.sequence ? kNone : around.numbered_operator;
    if (const uint32_t sequence =
            numbered == kNone ? call.sequence : capture_.ranges[numbered].sequence) {
      threads_[call.thread].forward.Add(sequence, own, numbered);
      if (!in_node) forward_threads_[ProcessOf(call.thread)] = call.thread;
    }
    // A backward function that is written in Python has a line of its own, but no module.
    const StackId in_module = in_node && !stacks_[own].module ? ForwardStackOf(call, around) : own;
    return {.stack = own, .module = stacks_[in_module].module};
  }

  // One number for its stack and its module, which nearly always follows from the stack.
  uint32_t KeyOfStack(const Origin& origin) {
    if (origin.module == stacks_[origin.stack].module) return origin.stack;
    const uint32_t next = stacks_.size() + other_modules_.size();
    return other_modules_.try_emplace(Ids{origin.stack, origin.module}, next).first->second;
  }

  OperationId OperationOf(const Call& call, const Surroundings& around) {
    Ids key{call.operation, call.arguments};
    if (!call.operation) {
      if (around.operation == kNone || !QueuesWork(call.kind)) return 0;
      key = {capture_.ranges[around.operation].name, capture_.ranges[around.operation].details};
    }
    const auto [known, added] = operations_.try_emplace(key);
    if (added)
      known->second = places_.OperationOf(capture_.strings[key[0]], capture_.strings[key[1]]);
    return known->second;
  }

  bool BeginsOperation(const Call& call, const Surroundings& around) {
    if (call.operation) return call.begins_operation;
    if (around.operation == kNone || !QueuesWork(call.kind)) return false;
    return around.operation !=
           std::exchange(threads_[call.thread].last_operation, around.operation);
  }

  // With autograd's own threads turned off, one thread runs both passes.
  bool RunsOnlyBackward(uint32_t thread) const {
    return found_.runs_autograd[thread] && forward_threads_[ProcessOf(thread)] != thread;
  }

  uint32_t OriginOf(const Call& call, const Surroundings& around) {
    Origin origin = Blame(call, around);
    origin.path = around.path;
    origin.operation = OperationOf(call, around);
    origin.recomputes = stacks_[call.stack ? call.stack : around.stack].recomputes;
    origin.in_backward = origin.is_forward_stack || found_.paths[around.path].backward_node ||
                         RunsOnlyBackward(call.thread);
    const uint32_t rest = origin.operation << 3 | origin.in_backward << 2 | origin.recomputes << 1 |
                          origin.is_forward_stack;
    const auto [known, added] = origins_.try_emplace(
        Ids{KeyOfStack(origin), origin.path, call.library, rest}, found_.all.size());
    if (!added) return known->second;
    const RangePath& path = found_.paths[origin.path];
    const std::string_view library = capture_.strings[call.library];  // "cuBLAS: cublasGemmEx"
    Site site = places_.site(stacks_[origin.stack].site);
    site.range = found_.paths[path.shown].name;
    site.library =
        call.library ? places_.names.Intern(library.substr(0, library.find(':'))) : path.library;
    origin.site = places_.SiteOf(site);
    found_.all.push_back(origin);
    return known->second;
  }

  void Visit(uint32_t index) {
    const Call& call = capture_.calls[index];
    const Surroundings& around = SurroundingsAt(call.thread, call.start);
    found_.by_call[index] = OriginOf(call, around);
    if (around.collective != kNone) found_.collectives[index] = around.collective;

    // GPU work is linked to the runtime call, while the driver call inside it has the stack.
    uint32_t& outer = threads_[call.thread].outer_call;
    if (outer == kNone || call.start >= capture_.calls[outer].end) {
      outer = index;
    } else if (!capture_.calls[outer].stack && (call.stack || call.native_stack || call.library)) {
      found_.by_call[outer] = found_.by_call[index];
    }

    // An operator's first call may queue nothing, as a memset of no bytes does.
    bool& awaits_work = threads_[call.thread].operation_awaits_work;
    awaits_work |= BeginsOperation(call, around);
    const uint32_t worker = has_work_[index] ? index : outer;
    if (awaits_work && has_work_[worker])
      found_.begins_operation[worker] = std::exchange(awaits_work, false);
  }

  // The call that made a node has its ranges and its forward stack. Where that call lies before the
  // capture, the node's row stands in for it.
  void AddCapturedNodes() {
    if (capture_.captured_nodes.empty()) return;
    IdsMap<uint32_t> calls;
    for (uint32_t i = 0; i < capture_.calls.size(); ++i) {
      const Call& call = capture_.calls[i];
      if (QueuesWork(call.kind) && !has_work_[i])
        calls[Ids{ProcessOf(call.thread), call.correlation}] = i;
    }
    for (const CapturedNode& node : capture_.captured_nodes) {
      const auto call = calls.find(Ids{node.process, node.correlation});
      if (call == calls.end() && (!node.stack || stacks_[node.stack].only_internals)) continue;
      const uint32_t origin =
          call != calls.end()
              ? found_.by_call[call->second]
              : OriginOf(
                    {.stack = node.stack, .operation = node.operation, .arguments = node.arguments},
                    {});
      found_.by_node[Ids{node.process, node.graph, node.graph_node}] = {origin, node.kernel,
                                                                        node.begins_operation != 0};
    }
  }

  const Capture& capture_;
  const std::vector<StackReading>& stacks_;
  const std::vector<uint32_t>& main_threads_;
  Places& places_;
  const std::vector<Track> samples_;
  std::vector<ThreadState> threads_;
  std::vector<uint32_t> forward_threads_;  // by process
  std::vector<uint32_t> outlasting_;
  std::vector<bool> has_work_;  // by call
  IdsMap<PathId> paths_;
  IdsMap<uint32_t> origins_;
  IdsMap<uint32_t> other_modules_;
  IdsMap<OperationId> operations_;
  Origins found_;
};

}  // namespace

Origins FindOrigins(const Capture& capture, const std::vector<StackReading>& stacks,
                    const std::vector<uint32_t>& main_threads, Places& places) {
  return OriginFinder(capture, stacks, main_threads, places).Run();
}

}  // namespace gputap

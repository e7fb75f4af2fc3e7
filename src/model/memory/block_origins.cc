#include "model/memory/block_origins.h"

#include <map>

#include "frameworks/range_names.h"

namespace gputap {
namespace {

// A block is short-lived if it is freed before its pool has made this many more: about as many as
// one layer of a network makes. Counting blocks and not time works in any file, and at any speed.
constexpr size_t kShortLife = 16;

// When each thread and process was in an operator, a backward node or an optimizer's step.
struct Phases {
  explicit Phases(const Capture& capture)
      : operators(capture.threads.size()),
        nodes(capture.threads.size()),
        nodes_of_process(capture.processes.size()),
        optimizer(capture.processes.size()) {
    for (uint32_t i = 0; i < capture.ranges.size(); ++i) {
      const Range& range = capture.ranges[i];
      const uint32_t process = capture.threads[range.thread].process;
      const std::string& name = capture.strings[range.name];
      if (range.kind == RangeKind::kBackward) {
        nodes[range.thread].Add(range.start, range.end, i);
        nodes_of_process[process].Add(range.start, range.end);
      } else if (IsOptimizerStep(name)) {
        if (!range.open) optimizer[process].Add(range.start, range.end);
      } else if (range.kind == RangeKind::kOperator && !IsOperatorWrapper(name)) {
        operators[range.thread].Add(range.start, range.end, i);
      }
    }
  }

  std::vector<Track> operators, nodes;             // by thread; the outermost
  std::vector<Track> nodes_of_process, optimizer;  // by process
};

// By event, the next call of its thread that queues work, or kNone.
std::vector<uint32_t> NextCalls(const Capture& capture) {
  std::vector<uint32_t> calls(capture.memory.size());
  std::vector<uint32_t> next(capture.threads.size(), kNone);
  for (size_t i = calls.size(), call = capture.calls.size(); i-- > 0;) {
    const MemoryEvent& event = capture.memory[i];
    for (; call > 0 && capture.calls[call - 1].start >= event.start; --call) {
      if (QueuesWork(capture.calls[call - 1].kind)) next[capture.calls[call - 1].thread] = call - 1;
    }
    calls[i] = next[event.thread];
  }
  return calls;
}

// By stack, what its innermost telling frame says.
std::vector<MemoryRole> RolesOfStacks(const Capture& capture) {
  std::vector<MemoryRole> of_frames;
  of_frames.reserve(capture.frames.size());
  for (const Frame& frame : capture.frames) {
    of_frames.push_back(
        MemoryRoleOfFrame(capture.strings[frame.file], capture.strings[frame.function]));
  }
  std::vector<MemoryRole> roles(capture.stacks.size(), MemoryRole::kOther);
  for (StackId id = 1; id < roles.size(); ++id) {
    const MemoryRole own = of_frames[capture.stacks[id].frame];
    roles[id] = own == MemoryRole::kOther ? roles[capture.stacks[id].parent] : own;
  }
  return roles;
}

class BlockExplainer {
 public:
  explicit BlockExplainer(const Model& model)
      : model_(model),
        capture_(model.capture),
        phases_(capture_),
        next_calls_(NextCalls(capture_)),
        stack_roles_(RolesOfStacks(capture_)) {
    for (const Recording& recording : capture_.recordings)
      recorded_since_.try_emplace(recording.process, recording.start);
  }

  void Explain(MemoryPool& pool) const {
    const auto since = recorded_since_.find(pool.process);
    for (size_t i = 0; i < pool.blocks.size(); ++i) {
      MemoryBlock& block = pool.blocks[i];
      if (since != recorded_since_.end() && capture_.memory[block.made].start <= since->second) {
        ExplainOldBlock(block);
        continue;
      }
      FindPlace(block);
      block.role = RoleOf(block, pool.process, IsShortLived(pool, i));
    }
  }

 private:
  // The flight recorder dates older blocks to the start of its window. Only their stack is true.
  void ExplainOldBlock(MemoryBlock& block) const {
    block.stack = capture_.memory[block.made].stack;
    block.site = model_.Read(block.stack).site;
    block.module = model_.Read(block.stack).module;
    block.role = block.end == kNone ? stack_roles_[block.stack] : MemoryRole::kOther;
  }

  bool IsInBackward(const MemoryEvent& event) const {
    return model_.origins().runs_autograd[event.thread] ||
           phases_.nodes[event.thread].At(event.start);
  }

  bool IsShortLived(const MemoryPool& pool, size_t index) const {
    const MemoryBlock& block = pool.blocks[index];
    // A program that uses the driver directly may make only a few blocks in all its life.
    if (block.fate != MemoryBlock::Fate::kFreed || pool.allocator != Allocator::kPyTorch)
      return false;
    if (index + kShortLife < pool.blocks.size() && pool.blocks[index + kShortLife].made < block.end)
      return false;
    // So may a job that works in place, or replays graphs.
    const std::vector<Step>& steps = model_.process(pool.process).steps.list;
    const auto next =
        std::ranges::lower_bound(steps, capture_.memory[block.made].start, {}, &Step::start);
    return next == steps.end() || next->end > capture_.memory[block.end].start;
  }

  void FindPlace(MemoryBlock& block) const {
    const MemoryEvent& event = capture_.memory[block.made];
    // Autograd's thread has no stack. What it allocates is for the next work that it queues.
    const Origin& next = model_.OriginOf(next_calls_[block.made]);
    const bool is_for_next =
        !event.stack || (next.is_forward_stack && model_.Read(event.stack).only_internals);
    block.stack = is_for_next ? next.stack : event.stack;
    block.site = model_.Read(block.stack).site;
    block.module = is_for_next ? next.module : model_.Read(block.stack).module;

    const Interval* range = phases_.operators[event.thread].At(event.start);
    if (!range) range = phases_.nodes[event.thread].At(event.start);
    if (range) {
      block.operation = model_.origins().range_names[capture_.ranges[range->row].name];
    } else if (block.stack && block.stack == next.stack) {
      // A recording has no ranges of operators, but its launches name theirs.
      block.operation = model_.OperatorOf(next);
    }
  }

  MemoryRole RoleOf(const MemoryBlock& block, uint32_t process, bool is_short_lived) const {
    using enum MemoryRole;
    if (block.fate == MemoryBlock::Fate::kLost) return kOther;
    const MemoryEvent& made = capture_.memory[block.made];
    const MemoryEvent* freed = block.end == kNone ? nullptr : &capture_.memory[block.end];
    const Track& optimizer = phases_.optimizer[process];
    const size_t steps_outlived =
        (freed ? optimizer.FirstAfter(freed->start) : optimizer.intervals().size()) -
        optimizer.FirstAfter(made.start);

    if (IsInBackward(made)) {
      // What outlives several steps may as well be a library's workspace, or a leak.
      if (steps_outlived) return steps_outlived == 1 ? kGradients : kOther;
      return freed && IsInBackward(*freed) ? kTemporaries : kOther;
    }
    if (freed && IsInBackward(*freed) && !steps_outlived) return kActivations;
    if (const Interval* step = optimizer.At(made.start); step && !RunsClosure(*step, process)) {
      if (!freed) return kOptimizerState;
      return steps_outlived ? kOther : kTemporaries;
    }
    if (!freed) return stack_roles_[made.stack];
    return is_short_lived && !steps_outlived ? kTemporaries : kOther;
  }

  // An optimizer that is given a closure runs the forward and backward passes inside its step.
  bool RunsClosure(const Interval& step, uint32_t process) const {
    const Track& nodes = phases_.nodes_of_process[process];
    const size_t next = nodes.FirstAfter(step.start);
    return next < nodes.intervals().size() && nodes.intervals()[next].start < step.end;
  }

  const Model& model_;
  const Capture& capture_;
  const Phases phases_;
  const std::vector<uint32_t> next_calls_;
  const std::vector<MemoryRole> stack_roles_;
  std::map<uint32_t, Nanos> recorded_since_;  // by process
};

}  // namespace

void ExplainBlocks(const Model& model, std::vector<MemoryPool>& pools) {
  const BlockExplainer explainer(model);
  for (MemoryPool& pool : pools) explainer.Explain(pool);
}

}  // namespace gputap

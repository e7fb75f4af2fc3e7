#include "agent/native_stack.h"

#include <deque>

extern "C" void* __libc_stack_end;

namespace gputap::agent {
namespace {

std::atomic<const unwind::Modules*> current_modules{nullptr};

// Where the thread's stack ends, or 0 on a stack of the job's own making. glibc keeps a thread's
// descriptor above its stack.
uint64_t StackTop(uint64_t sp) {
  constexpr uint64_t kDeepestStack = 8 << 20;
  for (const uint64_t top : {reinterpret_cast<uint64_t>(__libc_stack_end), pthread_self()}) {
    if (top - sp < kDeepestStack) return top;
  }
  return 0;
}

[[gnu::noinline, gnu::no_sanitize("address", "thread")]] std::string_view Walk(Context& context,
                                                                               uint64_t* pcs) {
  const unwind::Modules* modules = current_modules.load(std::memory_order_acquire);
  unwind::Registers registers{};
  asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
               : "=a"(registers.pc), "=c"(registers.sp), "=d"(registers.bp));
  const uint64_t bottom = registers.sp, top = StackTop(bottom);
  const auto read = [&](uint64_t address, uint64_t& value) {
    if (address < bottom || address >= top || address % 8) return false;
    asm("mov (%1), %0"
        : "=r"(value)
        : "r"(address));  // other frames' memory: hidden from sanitizers
    return true;
  };
  size_t count = 0;
  while (modules && count < wire::kMaxStackDepth) {
    Context::CachedRule& cached = context.RuleFor(registers.pc);
    if (cached.pc != registers.pc) {
      const unwind::Module* module = modules->Find(registers.pc);
      if (!module) break;
      cached = {registers.pc, FindRule(module->tables, registers.pc - 1)};
    }
    if (!Step(cached.rule, registers, read)) break;
    pcs[count++] = registers.pc;
  }
  return {reinterpret_cast<char*>(pcs), count * sizeof *pcs};
}

}  // namespace

const unwind::Modules& RefreshModules() {
  constexpr size_t kKeptSnapshots = 32;
  static auto& snapshots = *new std::deque<unwind::Modules>;
  if (snapshots.empty() || !snapshots.back().IsCurrent()) {
    if (snapshots.size() == kKeptSnapshots) snapshots.pop_front();
    current_modules = &snapshots.emplace_back(unwind::Modules::Snapshot());
  }
  return snapshots.back();
}

Key NativeStack(Context& context) {
  uint64_t pcs[wire::kMaxStackDepth];
  const std::string_view stack = Walk(context, pcs);
  const Key key = HashBytes(stack);
  return context.Knows(key) || context.Define(wire::StackRecord{key, true}, stack) ? key : 0;
}

Key FirstNativeStack(Context& context, Key key) {
  if (context.Knows(key)) return key;
  uint64_t pcs[wire::kMaxStackDepth];
  return context.Define(wire::StackRecord{key, true}, Walk(context, pcs)) ? key : 0;
}

}  // namespace gputap::agent

#include "agent/library_hooks.h"

#include "agent/native_stack.h"
#include "agent/neighbours.h"
#include "agent/nvtx_tables.h"
#include "agent/python_stack.h"
#include "agent/torch.h"
#include "agent/torch_allocator.h"
#include "agent/torch_collectives.h"

namespace gputap::agent {

void LibraryHooks::Update() {
  const unwind::Modules& modules = RefreshModules();
  if (&modules == std::exchange(modules_, &modules)) return;
  if (!found_python_) found_python_ = FindPython(modules);
  for (const unwind::Module& module : modules.list()) {
    if (!seen_.emplace(module.base, module.path).second) continue;
    patches_.WhilePinned(module, [&] {
      WatchForNeighbour(module, patches_);
      if (Wants(wire::kNvtx)) PatchNvtxTables(module, patches_);
      if (Wants(wire::kTorch)) HookTorchOperators(module);
      if (Wants(wire::kTorch)) HookTorchCollectives(module, patches_);
      if (Wants(wire::kTorch | wire::kMemory)) HookTorchAllocator(module, patches_);
    });
  }
}

void LibraryHooks::Remove() {
  UnhookTorchOperators();
  patches_.Undo();
  *this = {};
}

}  // namespace gputap::agent

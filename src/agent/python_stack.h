#pragma once

#include "agent/context.h"
#include "python/layout.h"
#include "unwind/modules.h"

namespace gputap::agent {

// Looks for CPython in this process, and tells the recorder what it found. False when there is
// none.
bool FindPython(const unwind::Modules& modules);

// None of these functions needs the GIL.
struct Interpreter {
  python::Layout layout;
  void* (*this_thread)();
  void* (*main)();
  int (*is_finalizing)();
};
inline std::atomic<const Interpreter*> interpreter{nullptr};

// The calling thread, as Python knows it. Both give 0 where it has no frames.
class PythonThread {
 public:
  // It has none while the source is off, unless a probe asks.
  explicit PythonThread(bool asked_for = false) {
    const Interpreter* found = interpreter.load(std::memory_order_acquire);
    // Finalizing frees the frames of threads that are still running.
    if (RARELY(!found || !(IsOn(wire::kPython) || asked_for) || found->is_finalizing())) return;
    layout_ = &found->layout;
    state_ = reinterpret_cast<uint64_t>(found->this_thread());
  }

  // Cheap, and not exact: see python::HashPositions().
  uint64_t Positions(Context& context) const {
    if (!state_) [[unlikely]]
      return 0;
    return HashPositions(*layout_, state_, context.trail);
  }
  Key Stack(Context& context) const;

 private:
  const python::Layout* layout_ = nullptr;
  uint64_t state_ = 0;
};

inline Key PythonStack(Context& context) { return PythonThread().Stack(context); }

}  // namespace gputap::agent

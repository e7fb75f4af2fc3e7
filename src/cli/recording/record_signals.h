// What signals mean to a recorder, and which of them go on to a job that it has launched.
#pragma once

#include <sys/types.h>

#include "record/listener.h"

namespace gputap {

// Signals raise the listener's flags, until ForgetListener().
void CatchSignals(Listener& listener);
void PassSignalsOn(pid_t job);
void ForgetListener();

}  // namespace gputap

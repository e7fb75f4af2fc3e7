#include "base/counter_clock.h"

#include "base/file.h"

namespace gputap {

bool CycleCounter::KeepsTime() {
  const Result<std::string> source =
      ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return source.ok() && *source == "tsc\n";
}

}  // namespace gputap

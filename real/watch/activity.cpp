#include "activity.hpp"

#include <unistd.h>

namespace vrank::real {

Pulse Activity::pulse(int process) const {
  Label::Words words{};
  std::ranges::copy(step, words.begin());
  return {.process = process,
          .presence = presence,
          .waiting = in_step || busy_queues > 0,
          .beats = beats,
          .work = work,
          .moves = steps + drained_queues,
          .step = std::bit_cast<Label>(words)};
}

void Activity::halt() {
  for (;;) pause();
}

Activity*& activity() {
  static Activity own;
  static Activity* current = &own;
  return current;
}

}  // namespace vrank::real

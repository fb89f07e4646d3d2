#include <vrank/real/interrupt.hpp>

#include <algorithm>

#include "../process/signals.hpp"
#include "board.hpp"

namespace vrank::real {
namespace {

/// Under a `relaunch`, it is that process which gets the Ctrl-C.
Interrupts& interrupts() {
  static Interrupts own;
  return inherited_board() != nullptr ? inherited_board()->interrupts : own;
}

void note_interrupt(int number) {
  interrupts().requested = true;
  if (is_second_interrupt()) raise_unhandled(number);
}

}  // namespace

InterruptScope::InterruptScope() {
  ++interrupts().scopes;
  previous_ = handle_signal(SIGINT, note_interrupt);
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &previous_, nullptr);
  --interrupts().scopes;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs a scope that lives
bool InterruptScope::seen_here() const { return interrupts().requested; }

bool InterruptScope::requested(HostCommunicator* world) const {
  if (world == nullptr) return seen_here();
  return !std::ranges::all_of(world->share(seen_here() ? "stop" : ""), &std::string::empty);
}

}  // namespace vrank::real

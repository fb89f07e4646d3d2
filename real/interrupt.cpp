#include <vrank/real/interrupt.hpp>

#include <algorithm>

#include "board.hpp"

namespace vrank::real {
namespace {

void note_interrupt(int number) {
  static std::atomic<bool> before;
  board().interrupted = true;
  if (!before.exchange(true)) return;
  (void)std::signal(number, SIG_DFL);
  (void)std::raise(number);
}

}  // namespace

InterruptScope::InterruptScope() {
  ++board().interrupt_scopes;
  struct sigaction action{};
  action.sa_handler = note_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &previous_);
}

InterruptScope::~InterruptScope() {
  sigaction(SIGINT, &previous_, nullptr);
  --board().interrupt_scopes;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs a scope that lives
bool InterruptScope::seen_here() const { return board().interrupted; }

bool InterruptScope::requested(HostCommunicator* world) const {
  if (world == nullptr) return seen_here();
  return !std::ranges::all_of(world->share(seen_here() ? "stop" : ""), &std::string::empty);
}

}  // namespace vrank::real

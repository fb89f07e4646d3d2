#include "signals.hpp"

#include <atomic>
#include <chrono>

namespace vrank::real {

struct sigaction handle_signal(int number, void (*handler)(int)) {
  struct sigaction action{};
  struct sigaction previous{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, &previous);
  return previous;
}

void raise_unhandled(int number) {
  handle_signal(number, SIG_DFL);
  (void)std::raise(number);
}

bool is_second_interrupt() {
  using Clock = std::chrono::steady_clock;
  static constinit std::atomic<Clock::time_point> first;
  const Clock::time_point now = Clock::now();
  Clock::time_point earlier;
  return !first.compare_exchange_strong(earlier, now) &&
         now - earlier > std::chrono::milliseconds(100);
}

}  // namespace vrank::real

#pragma once

#include <csignal>

namespace vrank::real {

/// Returns what was done with the signal before.
struct sigaction handle_signal(int number, void (*handler)(int));

/// Acts on the signal as if it had no handler.
void raise_unhandled(int number);

/// For a handler of SIGINT: whether Ctrl-C came earlier too. One press can arrive twice, from the
/// terminal and from a wrapper such as `timeout`, so what follows at once does not count.
bool is_second_interrupt();

}  // namespace vrank::real

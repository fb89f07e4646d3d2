// The process that the user started stays behind for its signals, while a child runs the job.
#pragma once

#include <csignal>

namespace vrank::launcher {

/// Returns in a child, which gets SIGTERM if its parent dies. The parent passes
/// on signals and then ends as the child does. The signals returned are blocked in both.
sigset_t continue_in_child();

/// Whether a signal came from a key, so that the terminal has sent it to the whole job.
constexpr bool from_keyboard(int signal, int code) {
  return code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
}

/// Whether a signal is one for the ranks to handle, which does not end the job.
constexpr bool is_for_ranks(int signal) { return signal == SIGUSR1 || signal == SIGUSR2; }

}  // namespace vrank::launcher

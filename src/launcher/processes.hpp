// Starting the processes of a job.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include <vrank/real/local_settings.hpp>

#include "system.hpp"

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

struct Process {
  real::Settings environment;  ///< on top of this process's
  bool reads_input = false;
  Handle out{};  ///< if there is none, this process's own
  Handle err{};
};

/// Starts the command in this process's group, so that the terminal's keys and input reach it.
pid_t spawn(std::vector<std::string> command, const Process& process);

/// As a shell reports it.
int exit_status(int ending);

}  // namespace vrank::launcher

#include "stand_in.hpp"

#include <sys/wait.h>

#include <vrank/real/process.hpp>

namespace vrank::launcher {
namespace {

[[noreturn]] void stand_in_for(pid_t child, const sigset_t& signals) {
  bool interrupted = false;
  int ending = 0;
  while (waitpid(child, &ending, WNOHANG) == 0) {
    siginfo_t info = {};
    const int signal = sigwaitinfo(&signals, &info);
    interrupted = interrupted || signal == SIGINT;
    if (signal > 0 && signal != SIGCHLD && !from_keyboard(signal, info.si_code))
      kill(child, signal);
  }
  if (interrupted) {
    // A shell leaves its loop or script only if Ctrl-C has killed the program.
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
    real::unblock_signals();
  }
  _exit(real::exit_status(ending));
}

}  // namespace

sigset_t continue_in_child() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD}) {
    if (signal == SIGCHLD || signal == SIGTERM) std::signal(signal, SIG_DFL);
    struct sigaction now = {};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // as under nohup
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  if (const pid_t child = real::fork_dependant(SIGTERM); child != 0) stand_in_for(child, signals);
  std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

}  // namespace vrank::launcher

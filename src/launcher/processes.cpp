#include "processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstdio>

namespace vrank::launcher {
namespace {

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

/// Forks a child that gets `signal` when this process dies.
pid_t fork_dependant(int signal) {
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "start a process");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent) _exit(128 + signal);
  return 0;
}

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
    unblock_signals();
  }
  _exit(exit_status(ending));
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
  if (const pid_t child = fork_dependant(SIGTERM); child != 0) stand_in_for(child, signals);
  std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

pid_t spawn(std::vector<std::string> command, const Process& process) {
  if (const pid_t child = fork_dependant(SIGKILL); child != 0) return child;
  if (!process.reads_input) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (process.out) dup2(process.out.get(), STDOUT_FILENO);
  if (process.err) dup2(process.err.get(), STDERR_FILENO);
  for (const auto& [name, value] : process.environment) setenv(name.c_str(), value.c_str(), 1);
  std::signal(SIGPIPE, SIG_DFL);
  unblock_signals();

  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execvp(words[0], words.data());
  dprintf(STDERR_FILENO, "vrank: cannot run '%s': %s\n", words[0], std::strerror(errno));
  _exit(127);
}

int exit_status(int ending) {
  return WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
}

}  // namespace vrank::launcher

#include "processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cctype>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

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

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", error)) {
    const std::string number = entry.path().filename();
    std::string stat;
    if (std::isdigit(number[0]) == 0) continue;
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    // "pid (any name) state parent ..."
    char state = 0;
    pid_t parent = 0;
    if (std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent)
      children.emplace(parent, std::stoi(number));
  }
  return children;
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
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGPIPE, SIG_IGN);
  return signals;
}

pid_t spawn(std::vector<std::string> command, const Process& process) {
  if (const pid_t child = fork_dependant(SIGKILL); child != 0) return child;
  if (!process.reads_input) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (process.out.get() >= 0) dup2(process.out.get(), STDOUT_FILENO);
  if (process.err.get() >= 0) dup2(process.err.get(), STDERR_FILENO);
  for (const auto& [name, value] : process.environment) setenv(name.c_str(), value.c_str(), 1);
  std::signal(SIGPIPE, SIG_DFL);
  unblock_signals();

  std::vector<char*> words(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  execvp(words[0], words.data());
  dprintf(STDERR_FILENO, "vrank: cannot run '%s': %s\n", words[0], std::strerror(errno));
  _exit(127);
}

void signal_descendants(int signal) {
  auto children = children_by_parent();
  for (std::vector<pid_t> parents = {getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      kill(child.mapped(), signal);
      parents.push_back(child.mapped());
    }
  }
}

int exit_status(int ending) {
  return WIFSIGNALED(ending) ? 128 + WTERMSIG(ending) : WEXITSTATUS(ending);
}

}  // namespace vrank::launcher

#include <vrank/real/process.hpp>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace vrank::real {

Settings not_yet_set(Settings settings) {
  std::erase_if(settings,
                [](const Setting& one) { return std::getenv(one.name.c_str()) != nullptr; });
  return settings;
}

void put_in_environment(const Settings& settings) {
  for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

bool is_executable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return is_executable(name) ? std::optional(name) : std::nullopt;
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string file = std::filesystem::path(folder) / name;
    if (is_executable(file)) return file;
  }
  return std::nullopt;
}

void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

pid_t fork_dependant(int signal) {
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "start a process");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, signal);
  if (getppid() != parent) _exit(128 + signal);
  return 0;
}

pid_t spawn(std::vector<std::string> command, const Process& process) {
  if (const pid_t child = fork_dependant(process.when_orphaned); child != 0) return child;
  if (!process.hears_keys) {
    setpgid(0, 0);
    (void)std::signal(SIGTTOU, SIG_IGN);  // it may still write to the terminal
  }
  if (!process.reads_input) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (process.out) dup2(process.out.get(), STDOUT_FILENO);
  if (process.err) dup2(process.err.get(), STDERR_FILENO);
  put_in_environment(process.environment);
  (void)std::signal(SIGPIPE, SIG_DFL);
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

}  // namespace vrank::real

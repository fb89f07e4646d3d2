// Finding and starting other programs.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include <vrank/real/handle.hpp>

namespace vrank::real {

struct Setting {
  std::string name;
  std::string value;
};

using Settings = std::vector<Setting>;

/// Those that this process's environment does not have: the user's own settings win.
Settings not_yet_set(Settings settings);

/// Puts them into this process's environment.
void put_in_environment(const Settings& settings);

inline void set_defaults(const Settings& settings) { put_in_environment(not_yet_set(settings)); }

std::string host_name();

bool is_executable(const std::string& path);

/// The file that a shell would run for `name`.
std::optional<std::string> find_program(const std::string& name);

/// Forks a child that gets `signal` when this process dies.
pid_t fork_dependant(int signal);

void unblock_signals();

struct Process {
  Settings environment;  ///< on top of this process's
  bool reads_input = false;
  Handle out{};  ///< if there is none, this process's own
  Handle err{};
  bool hears_keys = true;  ///< else it is out of the terminal's reach
  int when_orphaned = SIGKILL;
};

pid_t spawn(std::vector<std::string> command, const Process& process);

/// Of what `waitpid` gives, as a shell reports it.
int exit_status(int ending);

}  // namespace vrank::real

// All the processes that this one starts, and those that they start.
#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

namespace vrank::real {

/// While it lives, orphans among them come to this process, so that none gets away. Children that
/// were there before, such as a shell's `>(tee log)`, are not among them.
class Offspring {
 public:
  Offspring();
  Offspring(const Offspring&) = delete;
  Offspring& operator=(const Offspring&) = delete;
  /// Kills them, and waits until they are gone.
  ~Offspring();

  /// Parents get the signal before their children.
  void signal(int number, const std::set<pid_t>& spared = {}) const;

 private:
  [[nodiscard]] std::vector<pid_t> list() const;

  std::set<pid_t> strangers_;
};

/// True from the moment at which it starts to exit, before its sockets close.
bool has_died(pid_t process);

}  // namespace vrank::real

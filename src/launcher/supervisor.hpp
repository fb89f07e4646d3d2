// Watches over the processes of a job until all of them are gone.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

#include <vrank/launcher/launch.hpp>
#include <vrank/real/handle.hpp>
#include <vrank/real/offspring.hpp>

#include "relay.hpp"
#include "stand_in.hpp"

namespace vrank::launcher {

class Supervisor {
 public:
  /// `signals` are those of `continue_in_child`.
  Supervisor(const Options& options, const sigset_t& signals, Relay& relay);

  /// The job fails if this child does.
  void watch(pid_t child, std::string name) { running_[child] = std::move(name); }

  /// mpirun removes its shared memory when its ranks end, but not at a second signal, and the first
  /// may have gone to the whole group. So it gets none but a late SIGKILL.
  void watch_mpirun(pid_t child) {
    watch(child, "mpirun");
    spared_ = {child};
  }

  /// As `launch`.
  int wait();

 private:
  using Seconds = std::chrono::duration<double>;
  using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

  void serve();
  void handle(const signalfd_siginfo& info);
  /// Collects `which` child, or with -1 all that have ended. Returns whether any may be left.
  bool reap(pid_t which);
  /// Asks all to end, unless that has been done. Signal 0 only starts the time that they have.
  void stop(int signal);

  const Options& options_;
  Relay& relay_;
  real::Handle signals_;
  real::Offspring offspring_;
  std::map<pid_t, std::string> running_;
  std::set<pid_t> spared_;
  std::optional<Time> kill_at_;
  int status_ = 0;
  bool interrupted_ = false;
};

}  // namespace vrank::launcher

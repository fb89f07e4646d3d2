// Lets a long command end in order at Ctrl-C, and print what it has so far.
#pragma once

#include <csignal>

#include <vrank/real/communicator.hpp>

namespace vrank::real {

/// While one lives, the first Ctrl-C only sets a flag, which stays set; the second ends the
/// program. It works the same in the processes that `relaunch` starts. Scopes may nest.
///
///     const real::InterruptScope interrupt;
///     while (more() && !interrupt.requested(world)) step();
class InterruptScope {
 public:
  InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  /// Whether any process has seen Ctrl-C. With a world, all its processes make this call, at the
  /// cost of one `share`, and get the same answer.
  [[nodiscard]] bool requested(HostCommunicator* world) const;

  /// This process's own flag: one load. For local loops, or to send along with other data. Never
  /// leave a loop of collectives on this alone.
  [[nodiscard]] bool seen_here() const;

 private:
  struct sigaction previous_{};
};

}  // namespace vrank::real

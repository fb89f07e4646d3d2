// Runs a user's own distributed program on this host, on however few GPUs it has.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace vrank::launcher {

struct Options {
  std::vector<std::string> command;
  int ranks = 1;
  std::optional<int> gpus;  ///< by default, as many as are visible
  std::optional<int> port;  ///< where the ranks meet; by default, a free one
  std::optional<bool> mpi;  ///< start through mpirun; by default, if the command names an MPI
  bool label = true;
  bool offline = false;           ///< in a network of its own, which has only loopback
  std::optional<double> timeout;  ///< seconds
  double grace = 5;               ///< seconds between asking a process to end and killing it
};

/// Returns the first failing exit status, or 0, once every process of the job is gone. Throws a
/// BackendError if the time runs out.
///
/// This takes over a single-threaded program: it returns in a child of the calling process, which
/// stays behind to pass on signals and ends as the child does. So even a SIGKILL to the program
/// leaves someone to end the job.
int launch(const Options& options);

}  // namespace vrank::launcher

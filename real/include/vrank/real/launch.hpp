// Starting the processes of a real backend, and joining them from inside.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include <vrank/real/communicator.hpp>

namespace vrank::real {

/// This process's place under mpirun, mpiexec or srun, as their variables give it.
struct Launched {
  int process = 0;
  int processes = 1;
};
std::optional<Launched> launched();

/// Throws a BackendError that says why MPI cannot be used.
void require_mpi();

/// Starts MPI and the watchdog, which end when the communicator does.
std::shared_ptr<HostCommunicator> join_world();

/// Runs this program again under mpirun, on shared memory and loopback only. Returns the status
/// that the processes gave to `report_status`; throws if they failed or gave none. At a
/// signal such as Ctrl-C, it ends them and then this process.
int relaunch(int processes, std::span<const std::string> arguments);

/// Tells a `relaunch` above this process how the job ended. Returns the status to exit with: 0 if
/// there is such a listener, so that mpirun adds no complaints of its own.
int report_status(int status);

}  // namespace vrank::real

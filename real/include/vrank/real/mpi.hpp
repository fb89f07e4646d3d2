// The real path on an MPI program's own communicator. Link vrank::mpi.
#pragma once

#include <mpi.h>

#include <limits>
#include <memory>

#include <vrank/real/communicator.hpp>

namespace vrank::real {

/// Works on a duplicate of `communicator`, and must be destroyed before MPI_Finalize. No call to
/// MPI gets a count above `max_count`.
std::unique_ptr<HostCommunicator> wrap_mpi(MPI_Comm communicator,
                                           int max_count = std::numeric_limits<int>::max());

}  // namespace vrank::real

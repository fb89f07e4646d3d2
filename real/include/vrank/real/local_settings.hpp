// The environment for jobs whose processes all run on this host.
#pragma once

#include <string>

#include <vrank/real/process.hpp>

namespace vrank::real {

/// VRANK_MPIRUN, or else the launcher of the MPI that vrank was built with, or else the one on the
/// PATH. What it names may not exist; it is empty if there is nothing to name.
std::string mpirun();

/// Lets mpirun start any number of processes, and keeps them on shared memory and loopback.
Settings local_mpi_settings();

/// Lets NCCL accept `process` on a GPU that other processes of the job use too.
Settings shared_gpu_settings(int process);

}  // namespace vrank::real

// Preloaded into a job, this makes its MPI misbehave through the profiling interface.
//
//   VRANK_FAULT_CALL  the collective whose result is changed
//   VRANK_FAULT_RANK  on which rank; on all, if it is not set
//   VRANK_FAULT_BIT   which bit of the result is flipped; if it is not set, the process dies
#include <mpi.h>

#include <csignal>
#include <cstdlib>
#include <string>

namespace {

int corrupt(const std::string& call, void* result, MPI_Comm comm, int status) {
  const char* wanted = std::getenv("VRANK_FAULT_CALL");
  const char* victim = std::getenv("VRANK_FAULT_RANK");
  const char* bit = std::getenv("VRANK_FAULT_BIT");
  int rank = 0;
  PMPI_Comm_rank(comm, &rank);
  if (wanted == nullptr || call != wanted || (victim != nullptr && std::stoi(victim) != rank))
    return status;
  if (bit == nullptr) return std::raise(SIGKILL);
  static_cast<unsigned char*>(result)[std::stoi(bit) / 8] ^= 1U << std::stoi(bit) % 8;
  return status;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  return corrupt("MPI_Allreduce", out, comm, PMPI_Allreduce(in, out, count, type, op, comm));
}

int MPI_Reduce_scatter(const void* in, void* out, const int counts[], MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  return corrupt("MPI_Reduce_scatter", out, comm,
                 PMPI_Reduce_scatter(in, out, counts, type, op, comm));
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                  MPI_Datatype type, MPI_Comm comm) {
  return corrupt("MPI_Allgather", out, comm,
                 PMPI_Allgather(in, in_count, in_type, out, count, type, comm));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Preloaded into a job, this replaces MPI_Allreduce of floats by one with another character.
// VRANK_ALLREDUCE says which:
//
//   plain      adds in rank order
//   unstable   starts its sum at another rank in each call
//   wide       adds in float64 and rounds once, as a switch might
//   skips      leaves rank 1 out
//   flips N R  flips the last bit of element 5 in call N, counted from 0, on rank R or, for -1, on
//   all
#include <mpi.h>

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): each MPI has its own names
int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  if (type != MPI_FLOAT) return PMPI_Allreduce(in, out, count, type, op, comm);
  static int calls = 0;
  const int call = calls++;
  std::string mode;
  int faulty_call = 0;
  int faulty_rank = 0;
  std::istringstream(std::getenv("VRANK_ALLREDUCE")) >> mode >> faulty_call >> faulty_rank;
  int rank = 0;
  int ranks = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);

  std::vector<float> rows(static_cast<std::size_t>(ranks) * count);
  const int status = PMPI_Allgather(in, count, type, rows.data(), count, type, comm);
  for (int c = 0; c < count; ++c) {
    double sum = 0;
    for (int step = 0; step < ranks; ++step) {
      const int from = (step + (mode == "unstable" ? call : 0)) % ranks;
      if (mode != "skips" || from != 1) sum += rows[from * count + c];
      if (mode != "wide") sum = static_cast<float>(sum);
    }
    static_cast<float*>(out)[c] = static_cast<float>(sum);
  }
  if (mode == "flips" && call == faulty_call && (faulty_rank < 0 || rank == faulty_rank))
    static_cast<unsigned char*>(out)[5 * sizeof(float)] ^= 1U;
  return status;
}

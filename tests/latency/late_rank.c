// Preloaded into a job, this changes what its ranks see of time.
//
//   VRANK_LATE_US  rank 1 leaves each barrier this much later
//   VRANK_APART    if set, each rank is on a host of its own, whose clock is an hour ahead of the
//   last
#include <mpi.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long seconds_ahead = 0;

static int own_rank(void) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int MPI_Barrier(MPI_Comm comm) {
  const int status = PMPI_Barrier(comm);
  const char* delay = getenv("VRANK_LATE_US");
  if (delay != NULL && own_rank() == 1) usleep(atoi(delay));
  return status;
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* part) {
  if (getenv("VRANK_APART") == NULL) return PMPI_Comm_split_type(comm, type, key, info, part);
  seconds_ahead = 3600L * own_rank();
  return PMPI_Comm_split(comm, own_rank(), key, part);
}

// std::chrono::steady_clock::now(), in nanoseconds. MPI's own clock is left alone.
long _ZNSt6chrono3_V212steady_clock3nowEv(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec + seconds_ahead) * 1000000000L + now.tv_nsec;
}

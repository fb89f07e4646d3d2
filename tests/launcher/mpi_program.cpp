// Sums rank + 1 over the ranks. With an argument, the last rank exits with that status instead.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc > 1 && rank == ranks - 1) return static_cast<int>(std::strtol(argv[1], nullptr, 10));

  int sum = rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(&sum, sizeof(sum), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
  std::printf("rank %d of %d has %d\n", rank, ranks, sum);
  MPI_Finalize();
}

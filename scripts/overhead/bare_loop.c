// bare_loop BYTES WARMUP CALLS: times MPI_Allreduce on floats with nothing of vrank around it.
// Prints three times in microseconds:
//   1. each call after a barrier, from the last rank's entry to the last exit; the median
//   2. the same calls, each by the longest that a rank spent in it; the median
//   3. the mean of calls made back to back, on the slowest rank
// All ranks must be on one host, so that they read one clock.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * time.tv_sec + 1e-3 * time.tv_nsec;
}

static void keep_largest(double* values, int count) {
  MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* values, int count) {
  qsort(values, count, sizeof(double), ascending);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int count = atoi(argv[1]) / sizeof(float);
  const int warmup = atoi(argv[2]);
  const int calls = atoi(argv[3]);
  float* in = malloc(count * sizeof(float));
  float* out = malloc(count * sizeof(float));
  for (int i = 0; i < count; ++i) in[i] = out[i] = 1;

  double* entered = malloc(3 * calls * sizeof(double));
  double* left = entered + calls;
  double* spent = left + calls;
  for (int i = -warmup; i < calls; ++i) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const double end = now();
    if (i < 0) continue;
    entered[i] = start;
    left[i] = end;
    spent[i] = end - start;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now();
  for (int i = 0; i < calls; ++i) MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  double mean = (now() - start) / calls;

  keep_largest(entered, 3 * calls);
  keep_largest(&mean, 1);
  for (int i = 0; i < calls; ++i) left[i] -= entered[i];
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%f %f %f\n", median(left, calls), median(spent, calls), mean);
  MPI_Finalize();
}

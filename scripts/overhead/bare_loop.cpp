// bare_loop BYTES WARMUP CALLS: times MPI_Allreduce on floats with nothing of vrank around it.
// Prints three times in microseconds:
//   1. each call after a barrier, from the last rank's entry to the last exit; the median
//   2. the same calls, each by the longest that a rank spent in it; the median
//   3. the mean of calls made back to back, on the slowest rank
// All ranks must be on one host, so that they read one clock.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

namespace {

double now() {
  using std::chrono::steady_clock;
  return std::chrono::duration<double, std::micro>(steady_clock::now().time_since_epoch()).count();
}

void keep_largest(std::vector<double>& values) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX,
                MPI_COMM_WORLD);
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int count = std::stoi(argv[1]) / static_cast<int>(sizeof(float));
  const int warmup = std::stoi(argv[2]);
  const int calls = std::stoi(argv[3]);
  const std::vector<float> in(count, 1);
  std::vector<float> out(count);
  const auto call = [&] {
    MPI_Allreduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };

  std::vector<double> entered(calls);
  std::vector<double> left(calls);
  std::vector<double> spent(calls);
  for (int i = -warmup; i < calls; ++i) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = now();
    call();
    const double end = now();
    if (i < 0) continue;
    entered[i] = start;
    left[i] = end;
    spent[i] = end - start;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = now();
  for (int i = 0; i < calls; ++i) call();
  std::vector<double> mean = {(now() - start) / calls};

  for (std::vector<double>* values : {&entered, &left, &spent, &mean}) keep_largest(*values);
  for (int i = 0; i < calls; ++i) left[i] -= entered[i];
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) std::cout << median(left) << ' ' << median(spent) << ' ' << mean[0] << '\n';
  MPI_Finalize();
}

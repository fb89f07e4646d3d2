// An MPI program that has vrank average within each half of its ranks, in the defined order.
//
//   mpirun -n 4 own_communicator
#include <mpi.h>

#include <cstdio>
#include <vector>

#include <vrank/real/mpi.hpp>
#include <vrank/real/team.hpp>

namespace {

std::vector<float> mean_over(MPI_Comm communicator, const std::vector<float>& row) {
  const auto engine = vrank::packed::make_cpu_engine();
  const auto members = vrank::real::wrap_mpi(communicator);
  const vrank::Index columns = std::ssize(row);
  const vrank::packed::Collective mean(
      {vrank::Kind::kAllReduce, members->processes(), columns},
      vrank::packed::find_reduction("mean", vrank::DType::kFloat32));

  vrank::Resident own(vrank::Rows::dense(row.data(), 1, columns, sizeof(float)),
                      members->process());
  std::vector<float> result(columns);
  vrank::real::Team(*engine, *members)
      .run(vrank::real::Route::kOrdered, mean, own, reinterpret_cast<std::byte*>(result.data()));
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

  const std::vector<float> mean = mean_over(half, std::vector(10000, static_cast<float>(rank)));
  std::printf("rank %d has %g\n", rank, mean.back());

  MPI_Comm_free(&half);
  MPI_Finalize();
}

// An op of your own: the sum of GELU over ranks, run virtually and over MPI.
//
//   mpirun -n 4 build/gelu_sum
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <vector>

#include <vrank/packed/cpu_kernels.hpp>
#include <vrank/real/mpi.hpp>
#include <vrank/real/team.hpp>

namespace {

struct GeluSum {
  using Input = float;
  using State = float;
  using Output = float;

  static VRANK_HD State lift(Input x) { return x / 2 * (1 + std::erf(x * 0.70710678F)); }
  static VRANK_HD State combine(State a, State b) { return a + b; }
  static VRANK_HD Output finish(State sum, vrank::Index /*ranks*/) { return sum; }
};

bool compare_paths() {
  using vrank::Index;
  using vrank::real::Route;
  const auto engine = vrank::packed::make_cpu_engine();
  const auto world = vrank::real::wrap_mpi(MPI_COMM_WORLD);
  const Index ranks = world->processes();
  constexpr Index kColumns = 10000;
  const vrank::packed::Collective collective({vrank::Kind::kAllReduce, ranks, kColumns},
                                             vrank::packed::make_reduction<GeluSum>("gelu-sum"));

  // Virtual: all ranks are rows of one tensor.
  std::vector<float> input(ranks * kColumns);
  for (Index i = 0; i < std::ssize(input); ++i) input[i] = std::cos(static_cast<float>(i));
  std::vector<float> simulated(kColumns);
  vrank::packed::run(*engine, collective,
                     vrank::Rows::dense(input.data(), ranks, kColumns, sizeof(float)),
                     simulated.data());

  // Real: this process gives its own row alone.
  const Index rank = world->process();
  vrank::Resident own(vrank::Rows::dense(&input[rank * kColumns], 1, kColumns, sizeof(float)),
                      rank);
  vrank::real::Team team(*engine, *world);
  std::vector<float> ordered(kColumns);
  std::vector<float> library(kColumns);
  team.run(Route::kOrdered, collective, own, reinterpret_cast<std::byte*>(ordered.data()));
  team.run(Route::kLibrary, collective, own, reinterpret_cast<std::byte*>(library.data()));

  if (rank == 0)
    std::printf("virtual %.7g\nordered %.7g\nlibrary %.7g\n", simulated[0], ordered[0], library[0]);
  return ordered == simulated;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bool same_bits = compare_paths();
  MPI_Finalize();
  return same_bits ? 0 : 1;
}

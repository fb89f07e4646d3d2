// Asks the installed MPI itself, with no vrank in between, what it makes of a known trap. Prints
// how many of 1027 elements depart from the defined answer.
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

namespace {

template <class T, class IsRight>
void count_departures(T first, T second, MPI_Datatype type, MPI_Op op, IsRight is_right) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::vector<T> in(1027, rank == 0 ? first : second);
  std::vector<T> out(in.size());
  MPI_Allreduce(in.data(), out.data(), static_cast<int>(in.size()), type, op, MPI_COMM_WORLD);
  std::cout << std::to_string(std::ssize(out) - std::ranges::count_if(out, is_right)) + '\n';
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (std::string(argv[1]) == "sum") {
    count_departures<std::uint8_t>(200, 100, MPI_UINT8_T, MPI_SUM,
                                   [](std::uint8_t sum) { return sum == 44; });
  } else {
    count_departures<float>(1, std::nanf(""), MPI_FLOAT, MPI_MAX,
                            [](float most) { return std::isnan(most); });
  }
  MPI_Finalize();
}

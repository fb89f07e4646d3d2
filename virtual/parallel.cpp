#include <vrank/packed/parallel.hpp>

#include <omp.h>

#include <algorithm>
#include <exception>
#include <vector>

#include <vrank/partition.hpp>

namespace vrank::packed {

void in_parallel(Index threads, Index count, const std::function<void(Range)>& work, int team) {
  if (team == 0) team = omp_get_max_threads();
  const auto shares = static_cast<int>(std::min<Index>({threads, count, team}));
  if (shares <= 1) return work({0, count});
  std::vector<std::exception_ptr> failures(shares);
#pragma omp parallel for num_threads(team) schedule(static, 1)
  for (int share = 0; share < shares; ++share) {
    try {
      work(Partition(count, shares)[share]);
    } catch (...) {
      failures[share] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace vrank::packed

// Compiled once for each element width, VRANK_WIDTH.
#include <vrank/packed/cpu_kernels.hpp>

#include "../builtin.hpp"

namespace vrank::packed {

template <Index kWidth>
std::vector<Reduction> cpu_reductions(DType dtype) {
  std::vector<Reduction> reductions;
  for_each_op_of_width<kWidth>(dtype, [&]<class Op>(std::string_view name, ops::Native native, Op) {
    reductions.emplace_back(make_reduction<Op>(name, dtype)).native = native;
  });
  return reductions;
}

template std::vector<Reduction> cpu_reductions<VRANK_WIDTH>(DType dtype);

}  // namespace vrank::packed

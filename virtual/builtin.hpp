// The kernels of the built-in ops. They are instantiated in one file for each element width, which
// lets the files compile side by side while signed and unsigned types still share code.
#pragma once

#include <vector>

#include <vrank/packed/reduction.hpp>

namespace vrank::packed {

/// Calls `add` as `ops::for_each_op` does, for a dtype that is `kWidth` bytes wide.
template <Index kWidth, class Add>
void for_each_op_of_width(DType dtype, Add add) {
  visit(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (sizeof(T) == kWidth) ops::for_each_op<T>(add);
  });
}

/// The ops on `dtype`, with their CPU kernels.
template <Index kWidth>
std::vector<Reduction> cpu_reductions(DType dtype);

/// Their GPU kernels, in the same order.
template <Index kWidth>
std::vector<const CudaKernels*> cuda_kernels(DType dtype);

}  // namespace vrank::packed

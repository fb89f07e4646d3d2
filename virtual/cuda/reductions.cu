// Compiled once for each element width, VRANK_WIDTH.
#include <vrank/packed/cuda_kernels.cuh>

#include "../builtin.hpp"

namespace vrank::packed {

template <Index kWidth>
std::vector<const CudaKernels*> cuda_kernels(DType dtype) {
  std::vector<const CudaKernels*> kernels;
  for_each_op_of_width<kWidth>(dtype,
                               [&](std::string_view /*name*/, ops::Native /*native*/, auto op) {
                                 kernels.push_back(make_cuda_kernels<decltype(op)>());
                               });
  return kernels;
}

template std::vector<const CudaKernels*> cuda_kernels<VRANK_WIDTH>(DType dtype);

}  // namespace vrank::packed

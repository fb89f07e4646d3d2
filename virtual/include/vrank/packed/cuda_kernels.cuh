// Compiles all GPU kernels of an op.
#pragma once

#include <vrank/packed/cuda_fold.cuh>
#include <vrank/packed/cuda_scan.cuh>
#include <vrank/packed/reduction.hpp>

namespace vrank::packed {

/// Set a Reduction's `cuda` to this to run an op of your own on the `cuda` and `nccl` backends.
template <class Op>
const CudaKernels* make_cuda_kernels() {
  using namespace cuda;
  constexpr bool kMask = TakesMask<Op>;
  static const CudaKernels kernels = {
      {address_of(fold_few<Op, ScalarReader<Op, false>>),
       address_of(fold_few<Op, ScalarReader<Op, false, kMask>>)},
      {address_of(fold_few<Op, VectorReader<Op>>),
       address_of(fold_few<Op, VectorReader<Op, kMask>>)},
      address_of(fold_few<Op, VectorReader<Op, false, kGroup / 2>, kGroup / 2>),
      address_of(fold_few_each<Op>),
      {address_of(fold_many<Op, ScalarReader<Op, false>>),
       address_of(fold_many<Op, ScalarReader<Op, false, kMask>>)},
      {address_of(fold_many<Op, VectorReader<Op>>),
       address_of(fold_many<Op, VectorReader<Op, kMask>>)},
      address_of(fold_many<Op, StagedReader<Op>>),
      address_of(fold_many<Op, ScalarReader<Op, true>>),
      address_of(scan_chunks<Op, 1>),
      address_of(scan_chunks<Op, greater<int>(1, kWordBytes / sizeof(typename Op::Input))>)};
  return &kernels;
}

}  // namespace vrank::packed

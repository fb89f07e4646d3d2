// An op on one dtype, with its types erased: templates stop here.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <vrank/dtype.hpp>
#include <vrank/ops.hpp>

namespace vrank::packed {

struct CpuKernels;
struct CudaKernels;

struct Reduction {
  std::string_view name;
  DType input = DType::kFloat32;
  DType output = DType::kFloat32;
  Index state_size = 0;
  ops::Native native = ops::Native::kNone;
  bool any_order = false;
  bool uses_rank = false;
  bool takes_mask = false;
  const CpuKernels* cpu = nullptr;    ///< one set for each instruction set
  const CudaKernels* cuda = nullptr;  ///< null if the op was not compiled for the GPU
};

/// The built-in op called `name`. Throws an InputError that lists the pairs that make sense.
const Reduction& find_reduction(std::string_view name, DType dtype);

/// Of the built-in ops, on any dtype.
std::vector<std::string_view> op_names();

/// Every built-in op on `dtype`.
const std::vector<Reduction>& reductions_on(DType dtype);

template <class Op>
concept TakesMask = Op::kTakesMask;

/// Everything about Op but its kernels.
template <class Op>
Reduction describe(std::string_view name, DType input = dtype_of<typename Op::Input>()) {
  constexpr bool kKeepsDType = std::is_same_v<typename Op::Input, typename Op::Output>;
  return {.name = name,
          .input = input,
          .output = kKeepsDType ? input : dtype_of<typename Op::Output>(),
          .state_size = sizeof(typename Op::State),
          .any_order = ops::AnyOrder<Op>,
          .uses_rank = ops::UsesRank<Op>,
          .takes_mask = TakesMask<Op>};
}

}  // namespace vrank::packed

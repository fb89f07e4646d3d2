#include <vrank/packed/cuda_memory.cuh>
#include <vrank/random.hpp>

#include "kernels.hpp"

namespace vrank::packed::cuda {
namespace {

template <class T, bool kShaped>
__global__ void generate_rows(const Generate step) {
  constexpr Index kSize = random::Draw<T>::kSize;
  const Index columns = step.columns.end - step.columns.begin;
  const Index first = step.columns.begin / kSize;
  const Index in_row = ceil_div(step.columns.end, kSize) - first;
  const Index draws = (step.ranks.end - step.ranks.begin) * in_row;
  const Index threads = Index{gridDim.x} * blockDim.x;
  for (Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x; at < draws; at += threads) {
    const Index row = at / in_row;
    const Index position = first + at - row * in_row;
    const auto draw = random::draw_from<T, kShaped>(
        step.distribution, step.seed, step.ranks.begin + row * step.rank_step, position);
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      const Index column = position * kSize + k - step.columns.begin;
      if (0 <= column && column < columns) {
        reinterpret_cast<T*>(step.out)[row * columns + column] = draw.at[k];
      }
    }
  }
}

}  // namespace

const void* generate_kernel(DType dtype, bool shaped) {
  return visit(dtype, [&]<class T>(std::type_identity<T>) {
    return shaped ? address_of(generate_rows<random::Drawn<T>, Float<T>>)
                  : address_of(generate_rows<random::Drawn<T>, false>);
  });
}

}  // namespace vrank::packed::cuda

// What the kernels of importance sampling share. Threads, warps, blocks and then the grid each hold
// a state (see importance.hpp), and merge in a fixed order, so that a result repeats exactly.
#pragma once

#include <vrank/packed/cuda_memory.cuh>

#include "kernels.hpp"

namespace vrank::packed::cuda {

template <class T>
using Quad = Packet<T, 4>;

inline constexpr unsigned kAllLanes = ~0U;

/// Over the lanes whose numbers differ in the bits from kFirst up to kEnd.
template <int kFirst = 1, int kEnd = kWarp, class Real>
VRANK_DEVICE Real sum_across(Real value) {
#pragma unroll
  for (int gap = kFirst; gap < kEnd; gap *= 2) value += __shfl_xor_sync(kAllLanes, value, gap);
  return value;
}

template <int kFirst = 1, class Real>
VRANK_DEVICE Real max_across(Real value) {
#pragma unroll
  for (int gap = kFirst; gap < kWarp; gap *= 2)
    value = fmax(value, __shfl_xor_sync(kAllLanes, value, gap));
  return value;
}

/// Entry `at` of the state of block `block`. The blocks' entries lie side by side.
template <class Real>
VRANK_DEVICE Real& partial(const WeighPass& pass, Index at, unsigned block) {
  return static_cast<Real*>(pass.partials)[at * pass.blocks + block];
}

/// True in the last block to come here, which can then read what all the others wrote.
VRANK_DEVICE bool is_last_block(const WeighPass& pass) {
  __syncthreads();
  unsigned before = gridDim.x;
  if (threadIdx.x == 0) {
    // Releases the whole block's writes, and acquires the others'. Wraps to 0 for the next launch.
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(pass.arrived), "r"(gridDim.x - 1)
                 : "memory");
  }
  return __syncthreads_or(before == gridDim.x - 1) != 0;
}

/// Writes the results from the blocks' states. Each of `warps` warps takes a few entries at a time,
/// and each lane some of the blocks.
template <class T, int kBlocksAtOnce>
VRANK_DEVICE void merge_states(const WeighPass& pass, Index first_warp, Index warps) {
  using Real = Wide<T>;
  constexpr int kAtOnce = kEntriesAWarp;
  const Weigh& weigh = pass.weigh;
  const unsigned lane = threadIdx.x % kWarp;
  const Index end = weighted::kSamples + weigh.model.dimensions;
#pragma unroll 1
  for (Index first = weighted::kSquares + (first_warp + threadIdx.x / kWarp) * kAtOnce; first < end;
       first += warps * kAtOnce) {
    Real shift = -infinity<Real>();
    Real sums[kAtOnce + 1] = {};  // the last is the sum of the weights
    const auto entry = [&](int i) {
      return i < kAtOnce ? lesser(first + i, end - 1) : weighted::kWeights;
    };
    const auto shift_to = [&](Real top) {
      const Real factor = relative_weight(shift, top);
      shift = top;
#pragma unroll
      for (int i = 0; i <= kAtOnce; ++i) sums[i] *= weighted::entry_factor(entry(i), factor);
    };
#pragma unroll 1
    for (unsigned block = lane; block < pass.blocks; block += kBlocksAtOnce * kWarp) {
      Real shifts[kBlocksAtOnce];
      Real values[kBlocksAtOnce][kAtOnce + 1];
      Real top = shift;
#pragma unroll
      for (int b = 0; b < kBlocksAtOnce; ++b) {
        const unsigned from = lesser(block + b * kWarp, pass.blocks - 1);
        shifts[b] = partial<Real>(pass, weighted::kShift, from);
#pragma unroll
        for (int i = 0; i <= kAtOnce; ++i) values[b][i] = partial<Real>(pass, entry(i), from);
        top = fmax(top, shifts[b]);
      }
      shift_to(top);
#pragma unroll
      for (int b = 0; b < kBlocksAtOnce; ++b) {
        const Real factor = block + b * kWarp < pass.blocks ? relative_weight(shifts[b], top) : 0;
#pragma unroll
        for (int i = 0; i <= kAtOnce; ++i)
          sums[i] = fma(values[b][i], weighted::entry_factor(entry(i), factor), sums[i]);
      }
    }
    shift_to(max_across(shift));
    const Real weights = sum_across(sums[kAtOnce]);
    Real sum = 0;  // lane i keeps entry i
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const Real total = sum_across(sums[i]);
      if (lane == i) sum = total;
    }
    const Index at = first + lane;
    if (lane >= kAtOnce || at >= end) continue;
    if (weigh.state != nullptr) {
      weigh.state[at] = sum;
      if (at == weighted::kSquares) {
        weigh.state[weighted::kShift] = shift;
        weigh.state[weighted::kWeights] = weights;
      }
    } else {
      const Real quotient = weighted::quotient(at, sum, weights);
      if (at == weighted::kSquares) {
        *reinterpret_cast<Real*>(weigh.ess) = narrow<Real>(quotient);
      } else {
        reinterpret_cast<T*>(weigh.mean)[at - weighted::kSamples] = narrow<T>(quotient);
      }
    }
  }
}

}  // namespace vrank::packed::cuda

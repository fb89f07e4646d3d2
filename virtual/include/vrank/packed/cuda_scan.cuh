// The scan kernel, generic over the op.
#pragma once

#include <vrank/packed/cuda_fold.cuh>

namespace vrank::packed::cuda {

/// Makes each of `states` the fold of those up to it, in the default order.
template <class Op, class Value, int kCount>
VRANK_DEVICE void scan_in_place(Value (&states)[kCount]) {
  if constexpr (ops::AnyOrder<Op>) {
#pragma unroll
    for (int k = 1; k < kCount; ++k) states[k] = combine<Op>(states[k - 1], states[k]);
  } else {
#pragma unroll
    for (int half = 1; half < kCount; half *= 2) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        if ((k & half) != 0) states[k] = combine<Op>(states[k / half * half - 1], states[k]);
      }
    }
  }
}

/// A thread takes kLanes columns down one chunk, a batch of rows at a time.
template <class Op, int kLanes>
__global__ void __launch_bounds__(kThreads, sizeof(typename Op::State) * kLanes <= 4 ? 4 : 0)
    scan_chunks(const __grid_constant__ Scan scan) {
  using Value = Lanes<typename Op::State, kLanes>;
  using Inputs = Packet<typename Op::Input, kLanes>;
  using Outputs = Packet<typename Op::Output, kLanes>;
  constexpr int kBatch = sizeof(Value) <= 4 && kLanes == 1 ? 16 : 8;
  constexpr bool kRunning = ops::AnyOrder<Op>;
  const Rows& rows = scan.rows;
  const Index first = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * kLanes;
  const Index chunk = first < rows.columns ? 0 : first / rows.columns;
  const Index column = first - chunk * rows.columns;
  const Index first_row = chunk * scan.chunk;
  Index rank = scan.first_rank(chunk);
  const Index end = rank + lesser(scan.chunk, rows.count - first_row);

  // The subtrees to the left, largest first; or just their total.
  Value stack[kRunning ? 1 : 31];
  if constexpr (kRunning) stack[0] = {};
  int depth = 0;
  const auto push = [&](Value value, Index merges) {
    if constexpr (kRunning) {
      stack[0] = depth == 0 ? value : combine<Op>(stack[0], value);
      depth = 1;
    } else {
      for (; (merges & 1) != 0; merges >>= 1) value = combine<Op>(stack[--depth], value);
      stack[depth++] = value;
    }
  };
  wait_for_previous_kernel();
  scan.for_each_subtree_before(rank < end ? chunk : 0, [&](Index row) {
    push(reinterpret_cast<const Value*>(scan.subtrees)[(row * rows.columns + column) / kLanes], 0);
  });

  const std::byte* from = rows.at(first_row, column);
  std::byte* to = scan.out + first_row * scan.out_pitch + column * sizeof(typename Op::Output);
#pragma unroll 1
  for (Index left = lesser(scan.chunk, rows.count); left > 0; left -= kBatch, rank += kBatch) {
    const int count = static_cast<int>(greater<Index>(0, lesser<Index>(kBatch, end - rank)));
    Inputs inputs[kBatch] = {};
#pragma unroll
    for (int k = 0; k < kBatch; ++k, from += rows.pitch) {
      if (k < count) inputs[k] = *reinterpret_cast<const Inputs*>(from);
    }
    Value states[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch * kLanes; ++i) {
      states[i / kLanes].at[i % kLanes] =
          ops::lift<Op>(inputs[i / kLanes].at[i % kLanes], rank + i / kLanes);
    }
    scan_in_place<Op>(states);
    const Value total = states[kBatch - 1];
#pragma unroll 1
    for (int level = depth - 1; level >= 0; --level) {
      const Value subtree = stack[kRunning ? 0 : level];
#pragma unroll
      for (Value& state : states) state = combine<Op>(subtree, state);
    }
    if (left > kBatch && count > 0) push(total, rank / kBatch);
    // Warps whose stores share a sector must not drift apart, or memory has to read it back.
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kBatch; ++k, to += scan.out_pitch) {
      Outputs results;
#pragma unroll
      for (int i = 0; i < kLanes; ++i) results.at[i] = Op::finish(states[k].at[i], rank + k + 1);
      if (k < count) *reinterpret_cast<Outputs*>(to) = results;
    }
  }
}

}  // namespace vrank::packed::cuda

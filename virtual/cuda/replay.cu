#include <vrank/packed/cuda_memory.cuh>

#include "replay.hpp"

namespace vrank::packed::cuda {
namespace {

/// Not inlined: few orders have fused leaves, and the others should not pay in registers.
template <class T, class A>
__device__ __noinline__ Wide<A> fuse(Stepwise<T, A> math, Wide<A> sum, T x) {
  return math.fuse(sum, x);
}

template <class T, class A, int kLanes>
VRANK_DEVICE void walk(const ReplayPass& pass, const Order::Run run, Index column) {
  using State = Wide<A>;
  constexpr int kInFlight = kLanes == 1 ? kGroup : kGroup / 2;
  const auto ranks = static_cast<unsigned>(pass.rows.count);
  const Stepwise<T, A> math(ranks, pass.divide, pass.product);
  const Leaf* tree = pass.leaves + run.tree * pass.rows.count;
  const std::byte* first = pass.rows.data + column * sizeof(T);
  State* stack = reinterpret_cast<State*>(shared_bytes()) + threadIdx.x;
  State sums[kLanes] = {};
  const auto each_lane = [](auto work) {
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) work(lane);
  };
  for (unsigned at = 0; at < ranks; at += kInFlight) {
    Leaf leaves[kInFlight];
    std::conditional_t<kLanes == 1, T, uint4> loaded[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      leaves[k] = bit_cast<Leaf>(
          __ldg(reinterpret_cast<const uint2*>(tree + lesser<unsigned>(at + k, ranks - 1))));
      const unsigned turned = static_cast<unsigned>(leaves[k].rank) + run.rotation;
      const std::byte* from = first + lesser(turned, turned - ranks) * pass.rows.pitch;
      if constexpr (kLanes == 1) {
        loaded[k] = bit_cast<T>(__ldg(reinterpret_cast<const Bits<T>*>(from)));
      } else {
        loaded[k] = load_aligned(from, at + k < ranks);
      }
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (at + k >= ranks) break;
      const auto x = [&](int lane) {
        if constexpr (kLanes == 1) {
          return loaded[k];
        } else {
          return lane_of<T>(loaded[k], lane);
        }
      };
      State terms[kLanes];
      if (math.divide <= Divide::kAfter) {
        each_lane([&](int lane) { terms[lane] = math.load(x(lane)); });
      } else {
        each_lane([&](int lane) { terms[lane] = math.lift(x(lane)); });
      }
      if (leaves[k].join == Join::kAdd) {
        each_lane([&](int lane) { sums[lane] = math.combine(sums[lane], terms[lane]); });
      } else if (leaves[k].join == Join::kFused) {
        each_lane([&](int lane) { sums[lane] = fuse(math, sums[lane], x(lane)); });
      } else {
        if (at + k > 0) {
          each_lane([&](int lane) { stack[lane * kReplayThreads] = sums[lane]; });
          stack += kLanes * kReplayThreads;
        }
        each_lane([&](int lane) { sums[lane] = terms[lane]; });
      }
#pragma unroll 1
      for (int merge = 0; merge < leaves[k].merges; ++merge) {
        stack -= kLanes * kReplayThreads;
        each_lane(
            [&](int lane) { sums[lane] = math.combine(stack[lane * kReplayThreads], sums[lane]); });
      }
    }
  }
  Lanes<T, kLanes> results;
  each_lane([&](int lane) { results.at[lane] = math.finish(sums[lane]); });
  store(pass.out + column * sizeof(T), results, kLanes);
}

template <class T, class A, int kLanes>
__global__ void __launch_bounds__(kReplayThreads) replay_columns(const ReplayPass pass) {
  const Index column = (Index{blockIdx.x} * kReplayThreads + threadIdx.x) * kLanes;
  const Index end = lesser(column + kLanes, pass.rows.columns);
  if (column >= end) return;
  const Order::Run* run = run_at(pass.runs, pass.run_count, pass.first_column + column);
  if constexpr (kLanes > 1) {
    if (column + kLanes <= lesser(end, run->end - pass.first_column))
      return walk<T, A, kLanes>(pass, *run, column);
  }
#pragma unroll 1
  for (Index at = column; at < end; ++at) {
    if (pass.first_column + at == run->end) ++run;
    walk<T, A, 1>(pass, *run, at);
  }
}

template <class T>
__global__ void tally_columns(const Tally step) {
  const Index column = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (column >= step.rows.columns) return;
  Total total;
#pragma unroll 8
  for (Index rank = 0; rank < step.rows.count; ++rank)
    total.add(widen(*reinterpret_cast<const T*>(step.rows.at(rank, column))));
  step.out[column] = total;
}

}  // namespace

const void* replay_kernel(DType dtype, DType accumulate, bool vectors) {
  return visit_float(dtype, [&]<class T>(std::type_identity<T>) {
    return visit_float(accumulate, [&]<class A>(std::type_identity<A>) {
      return vectors ? address_of(replay_columns<T, A, kVectorBytes / sizeof(T)>)
                     : address_of(replay_columns<T, A, 1>);
    });
  });
}

const void* tally_kernel(DType dtype) {
  return visit_float(dtype,
                     []<class T>(std::type_identity<T>) { return address_of(tally_columns<T>); });
}

}  // namespace vrank::packed::cuda

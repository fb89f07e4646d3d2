#include <vrank/packed/cuda_memory.cuh>

#include "replay.hpp"

namespace vrank::packed::cuda {
namespace {

/// Not inlined: few orders have fused leaves, and the others should not pay in registers.
template <class T, class A>
__device__ __noinline__ Wide<A> fuse(Stepwise<T, A> math, Wide<A> sum, T x) {
  return math.fuse(sum, x);
}

/// An element of each of kRows rows, or 16 bytes at any address.
template <class T, int kLanes, int kRows>
VRANK_DEVICE void load(const ReplayPass& pass, const std::byte* const (&from)[kRows], bool at_edge,
                       std::conditional_t<kLanes == 1, T, uint4> (&loaded)[kRows]) {
  if constexpr (kLanes == 1) {
    each<kRows>(
        [&](int k) { loaded[k] = bit_cast<T>(__ldg(reinterpret_cast<const Bits<T>*>(from[k]))); });
  } else if (pass.aligned && !at_edge) {
    each<kRows>([&](int k) { loaded[k] = load_aligned(from[k], true); });
  } else {
    Straddle<sizeof(T)> straddles[kRows];
    const auto inside = [&](int k) {
      return !at_edge || bounds_of(pass.rows).hold_vectors(from[k], from[k]);
    };
    each<kRows>([&](int k) { straddles[k].load(from[k], inside(k)); });
    each<kRows>([&](int k) { loaded[k] = straddles[k].shifted(); });
    if (!at_edge) return;
    each<kRows>([&](int k) {
      if (!inside(k)) loaded[k] = load_within(from[k], bounds_of(pass.rows));
    });
  }
}

template <class T, class A, int kLanes>
VRANK_DEVICE Lanes<T, kLanes> walk(const ReplayPass& pass, const Order::Run run, Index column) {
  using State = Wide<A>;
  constexpr int kInFlight = kLanes == 1 ? kGroup : kGroup / 2;
  const auto ranks = static_cast<unsigned>(pass.rows.count);
  const Stepwise<T, A> math(ranks, pass.divide, pass.product);
  const Leaf* tree = pass.leaves + run.tree * pass.rows.count;
  const std::byte* first = pass.rows.data + column * sizeof(T);
  // Here a load from some row could reach outside the tensor.
  const bool at_edge = (column == 0 && !pass.aligned) ||
                       column + (pass.aligned ? 1 : 2) * kLanes > pass.rows.columns;
  State* stack = reinterpret_cast<State*>(shared_bytes()) + threadIdx.x;
  State sums[kLanes] = {};
  for (unsigned at = 0; at < ranks; at += kInFlight) {
    Leaf leaves[kInFlight];
    const std::byte* from[kInFlight];
    each<kInFlight>([&](int k) {
      leaves[k] = bit_cast<Leaf>(
          __ldg(reinterpret_cast<const uint2*>(tree + lesser<unsigned>(at + k, ranks - 1))));
      const unsigned turned = static_cast<unsigned>(leaves[k].rank) + run.rotation;
      from[k] = first + lesser(turned, turned - ranks) * pass.rows.pitch;
    });
    std::conditional_t<kLanes == 1, T, uint4> loaded[kInFlight];
    load<T, kLanes>(pass, from, at_edge, loaded);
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
        each<kLanes>([&](int lane) { terms[lane] = math.load(x(lane)); });
      } else {
        each<kLanes>([&](int lane) { terms[lane] = math.lift(x(lane)); });
      }
      if (leaves[k].join == Join::kAdd && !math.product) {
        each<kLanes>([&](int lane) { sums[lane] = math.rounded(sums[lane] + terms[lane]); });
      } else if (leaves[k].join == Join::kAdd) {
        each<kLanes>([&](int lane) { sums[lane] = math.combine(sums[lane], terms[lane]); });
      } else if (leaves[k].join == Join::kFused) {
        each<kLanes>([&](int lane) { sums[lane] = fuse(math, sums[lane], x(lane)); });
      } else {
        if (at + k > 0) {
          each<kLanes>([&](int lane) { stack[lane * kReplayThreads] = sums[lane]; });
          stack += kLanes * kReplayThreads;
        }
        each<kLanes>([&](int lane) { sums[lane] = terms[lane]; });
      }
#pragma unroll 1
      for (int merge = 0; merge < leaves[k].merges; ++merge) {
        stack -= kLanes * kReplayThreads;
        each<kLanes>(
            [&](int lane) { sums[lane] = math.combine(stack[lane * kReplayThreads], sums[lane]); });
      }
    }
  }
  Lanes<T, kLanes> results;
  each<kLanes>([&](int lane) { results.at[lane] = math.finish(sums[lane]); });
  return results;
}

/// Thread v + k takes vector v for run k, so a vector that lies across runs has a thread for each.
template <class T, class A, int kLanes>
__global__ void __launch_bounds__(kReplayThreads) replay_columns(const ReplayPass pass) {
  const Index thread = Index{blockIdx.x} * kReplayThreads + threadIdx.x;
  const auto end_of = [&](Index run) {
    return lesser(pass.runs[run].end - pass.first_column, pass.rows.columns);
  };
  Index run = 0;
  for (Index count = pass.run_count; count > 1; count -= count / 2) {
    const Index last = run + count / 2 - 1;
    if ((thread - last) * kLanes >= end_of(last)) run = last + 1;
  }
  const Index column = (thread - run) * kLanes;
  const Index begin = run == 0 ? 0 : end_of(run - 1) - column;
  const Index end = end_of(run) - column;
  if (begin >= kLanes || end <= 0) return;
  const Lanes<T, kLanes> results = walk<T, A, kLanes>(pass, pass.runs[run], column);
  T* out = reinterpret_cast<T*>(pass.out) + column;
  if (begin <= 0)
    return store(reinterpret_cast<std::byte*>(out), results,
                 static_cast<int>(lesser<Index>(end, kLanes)));
  each<kLanes>([&](int lane) {
    if (begin <= lane && lane < end) out[lane] = results.at[lane];
  });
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

// Importance sampling in one pass. Threads, warps, blocks and then the grid each hold a state (see
// importance.hpp), and merge in a fixed order, so that a result repeats exactly.
#include <vrank/packed/cuda_memory.cuh>

#include "kernels.hpp"

namespace vrank::packed::cuda {
namespace {

constexpr unsigned kAllLanes = ~0U;

/// The sum over the lanes whose numbers differ in the bits from `first` up to `end`.
template <class Real>
VRANK_DEVICE Real sum_across(Real value, int first, int end) {
  for (int gap = first; gap < end; gap *= 2) value += __shfl_xor_sync(kAllLanes, value, gap);
  return value;
}

/// Called by a whole warp.
template <class Real>
VRANK_DEVICE Real log_scale_of(const Gaussian<Real>& gaussian, Index dimensions) {
  Real logs = 0;
  for (Index d = threadIdx.x % kWarp; d < dimensions; d += kWarp) logs += log(gaussian.std[d]);
  return log(gaussian.weight) - sum_across(logs, 1, kWarp);
}

/// Merges one entry of every `step`-th of `count` states. Shifts are Real and exact; only sums widen.
template <class Sum, class Real>
VRANK_DEVICE void merge_entry(const Real* states, Index entries, Index at, int first, int step,
                              int count, Real& shift, Sum& sum) {
  constexpr int kBatch = 8;
  shift = -infinity<Real>();
  sum = 0;
  for (; first < count; first += kBatch * step) {
    Real shifts[kBatch];
    Real values[kBatch];
    Real top = shift;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const bool there = first + i * step < count;
      const Real* state = states + (there ? first + i * step : first) * entries;
      shifts[i] = state[weighted::kShift];
      const Real value = state[at];
      values[i] = there ? value : 0;
      top = greater(top, shifts[i]);
    }
    Real batch = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      batch += values[i] * weighted::entry_factor(at, relative_weight(shifts[i], top));
    }
    sum = sum * weighted::entry_factor(at, relative_weight(shift, top)) + batch;
    shift = top;
  }
}

/// Called by every thread once the block's state is written. The last block writes the results.
template <class T>
VRANK_DEVICE void finish_grid(const WeighPass& pass) {
  using Real = Wide<T>;
  __shared__ bool is_last;
  __shared__ Real slices[kThreads];
  __shared__ double totals[weighted::kSamples];
  const int thread = static_cast<int>(threadIdx.x);
  __syncthreads();
  if (thread == 0) {
    // Releases the whole block's writes, and acquires the others'. Wraps to 0 for the next launch.
    unsigned before;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(pass.arrived), "r"(gridDim.x - 1)
                 : "memory");
    is_last = before == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;

  const Weigh& weigh = pass.weigh;
  const Index entries = weighted::kSamples + weigh.model.dimensions;
  const Real* states = static_cast<const Real*>(pass.partials);
  int count = static_cast<int>(gridDim.x);
  Real shift;
  double sum;
  if (entries <= kThreads / 2 && count > 8) {
    // Threads to spare: they merge slices of the states first.
    const int width = static_cast<int>(entries);
    const int parts = lesser(kThreads / width, count <= 64 ? 8 : count);
    if (thread / width < parts) {
      merge_entry(states, entries, thread % width, thread / width, parts, count, shift, sum);
      slices[thread] = thread % width == weighted::kShift ? shift : static_cast<Real>(sum);
    }
    __syncthreads();
    states = slices;
    count = parts;
  }
  for (Index first = 0; first < entries; first += kThreads) {
    const Index at = first + thread;
    if (at < entries) merge_entry(states, entries, at, 0, 1, count, shift, sum);
    if (at < weighted::kSamples) totals[at] = sum;
    if (first == 0) __syncthreads();
    if (at >= entries) break;
    const double weights = totals[weighted::kWeights];
    if (weigh.state != nullptr) {
      weigh.state[at] = at == weighted::kShift ? shift : sum;
    } else if (at >= weighted::kSamples) {
      reinterpret_cast<T*>(weigh.mean)[at - weighted::kSamples] = weighted::mean<T>(sum, weights);
    } else if (at == weighted::kSquares) {
      *reinterpret_cast<Real*>(weigh.ess) = weighted::ess<T>(weights, sum);
    }
  }
}

template <class T>
struct alignas(lesser<std::size_t>(4 * sizeof(T), kVectorBytes)) Quad {
  T at[4];
};

/// Thread `member` of a team holds quads `member`, `member + team`, and so on, of a sample. The
/// dimensions past the last are zeros in the samples and in the model alike.
template <class T, int kQuads>
__global__ void __launch_bounds__(kThreads) weigh_in_registers(const __grid_constant__ WeighPass pass) {
  using Real = Wide<T>;
  const Rows& samples = pass.weigh.samples;
  const Model& model = pass.weigh.model;
  const int dimensions = static_cast<int>(model.dimensions);
  const int gaussians = static_cast<int>(model.components) + 1;
  const int entries = weighted::kSamples + dimensions;
  const int team = pass.team;
  const int thread = static_cast<int>(threadIdx.x);
  const int member = thread & (team - 1);
  const int warp = thread / kWarp;
  const int padded = 4 * kQuads * team;
  auto* parameters = reinterpret_cast<Real*>(shared_bytes());  // mu and 1/std for each Gaussian
  Real* log_scales = parameters + 2 * gaussians * padded;
  Real* warp_states = log_scales + gaussians;

  Quad<T> next[kQuads];
  const auto fetch = [&](Index sample) {
    const T* row = reinterpret_cast<const T*>(samples.at(lesser(sample, samples.count - 1)));
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int d = 4 * (q * team + member);
      if (pass.aligned) {
        next[q] = d < dimensions ? *reinterpret_cast<const Quad<T>*>(row + d) : Quad<T>{};
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) next[q].at[i] = d + i < dimensions ? row[d + i] : T{};
      }
    }
  };
  const int team_bits = __ffs(team) - 1;
  const Index stride = Index{gridDim.x} * kThreads >> team_bits;
  Index first = Index{blockIdx.x} * kThreads >> team_bits;
  const int slot = thread >> team_bits;
  fetch(first + slot);

  for (int index = warp; index < gaussians; index += kWarps) {
    const Gaussian<Real> gaussian(model, index);
    for (int d = thread % kWarp; d < padded; d += kWarp) {
      const bool real = d < dimensions;
      const Real mu = real ? gaussian.mu[d] : 0;
      const Real std = real ? gaussian.std[d] : 1;
      parameters[2 * index * padded + d] = mu;
      parameters[(2 * index + 1) * padded + d] = 1 / std;
    }
    const Real log_scale = log_scale_of(gaussian, dimensions);
    if (thread % kWarp == 0) log_scales[index] = log_scale;
  }
  __syncthreads();

  Real shift = -infinity<Real>();
  Real weights = 0;
  Real squares = 0;
  Real sums[4 * kQuads] = {};
  const auto shift_to = [&](Real top) {
    const Real factor = relative_weight(shift, top);
    shift = top;
    weights *= factor;
    squares *= factor * factor;
#pragma unroll
    for (Real& sum : sums) sum *= factor;
  };
  for (; first < samples.count; first += stride) {
    Real x[4 * kQuads];
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i) x[i] = widen(next[i / 4].at[i % 4]);
    if (first + stride < samples.count) fetch(first + stride + slot);
    const auto log_density_of = [&](int index) {
      const auto* mus = reinterpret_cast<const Quad<Real>*>(parameters + 2 * index * padded) + member;
      Real distance = 0;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const Quad<Real> mu = mus[q * team];
        const Quad<Real> inverse_std = mus[(kQuads + q) * team];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Real z = (x[4 * q + i] - mu.at[i]) * inverse_std.at[i];
          distance = fma(z, z, distance);
        }
      }
      return log_density(log_scales[index], sum_across(distance, 1, team));
    };
    const Real log_q = log_density_of(0);
    ExpSum<Real> ratio = {log_density_of(1), 1};
#pragma unroll 2
    for (int index = 2; index < gaussians; ++index) ratio = ratio + ExpSum<Real>{log_density_of(index), 1};
    if (first + slot >= samples.count) continue;
    ratio.shift -= log_q;
    if (ratio.shift > shift) shift_to(ratio.shift);
    const Real weight = ratio.sum * relative_weight(ratio.shift, shift);
    weights += weight;
    squares = fma(weight, weight, squares);
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i) sums[i] = fma(weight, x[i], sums[i]);
  }

  Real top = shift;
  for (int gap = team; gap < kWarp; gap *= 2) top = greater(top, __shfl_xor_sync(kAllLanes, top, gap));
  shift_to(top);
  for (int gap = team; gap < kWarp; gap *= 2) {
    weights += __shfl_xor_sync(kAllLanes, weights, gap);
    squares += __shfl_xor_sync(kAllLanes, squares, gap);
#pragma unroll
    for (Real& sum : sums) sum += __shfl_xor_sync(kAllLanes, sum, gap);
  }
  if (thread % kWarp < team) {
    Real* state = warp_states + warp * entries;
    if (member == 0) {
      state[weighted::kShift] = shift;
      state[weighted::kWeights] = weights;
      state[weighted::kSquares] = squares;
    }
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i) {
      const int d = 4 * (i / 4 * team + member) + i % 4;
      if (d < dimensions) state[weighted::kSamples + d] = sums[i];
    }
  }
  __syncthreads();
  Real* block_state = static_cast<Real*>(pass.partials) + Index{blockIdx.x} * entries;
  for (int at = thread; at < entries; at += kThreads) {
    Real sum;
    merge_entry(warp_states, entries, at, 0, 1, kWarps, shift, sum);
    block_state[at] = at == weighted::kShift ? shift : sum;
  }
  finish_grid<T>(pass);
}

template <class Real>
__global__ void find_log_scales(const WeighPass pass) {
  const Model& model = pass.weigh.model;
  const Real log_scale = log_scale_of(Gaussian<Real>(model, blockIdx.x), model.dimensions);
  if (threadIdx.x == 0) static_cast<Real*>(pass.log_scales)[blockIdx.x] = log_scale;
}

/// Warps weigh a tile of samples; then threads add it to the block's state, a dimension each,
/// while it is still in the cache.
template <class T>
__global__ void __launch_bounds__(kThreads) weigh_any(const __grid_constant__ WeighPass pass) {
  using Real = Wide<T>;
  constexpr int kTile = kWarps * kSamplesAWarp;
  __shared__ ExpSum<Real> ratios[kTile];
  const Rows& samples = pass.weigh.samples;
  const Model& model = pass.weigh.model;
  const Index entries = weighted::kSamples + model.dimensions;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  Real* state = static_cast<Real*>(pass.partials) + blockIdx.x * entries;
  Real shift = -infinity<Real>();
  for (Index at = threadIdx.x; at < entries; at += kThreads) state[at] = 0;

  for (Index first = Index{blockIdx.x} * kTile; first < samples.count; first += Index{gridDim.x} * kTile) {
    const int count = static_cast<int>(lesser<Index>(kTile, samples.count - first));
    const auto sample = [&](int i) {
      return reinterpret_cast<const T*>(samples.at(first + lesser(i, count - 1)));
    };
    Real log_q = 0;
    ExpSum<Real> ratio = {};
    for (Index index = 0; index <= model.components; ++index) {
      const Gaussian<Real> gaussian(model, index);
      Real distances[kSamplesAWarp] = {};
#pragma unroll 2
      for (Index d = lane; d < model.dimensions; d += kWarp) {
        const Real mu = __ldg(gaussian.mu + d);
        const Real inverse_std = 1 / __ldg(gaussian.std + d);
#pragma unroll
        for (int i = 0; i < kSamplesAWarp; ++i) {
          const Real z = (widen(sample(warp * kSamplesAWarp + i)[d]) - mu) * inverse_std;
          distances[i] = fma(z, z, distances[i]);
        }
      }
      Real mine = 0;  // lane i follows sample i
#pragma unroll
      for (int i = 0; i < kSamplesAWarp; ++i) {
        const Real distance = sum_across(distances[i], 1, kWarp);
        if (lane == i) mine = distance;
      }
      const ExpSum<Real> term = {log_density(static_cast<const Real*>(pass.log_scales)[index], mine), 1};
      if (index == 0) log_q = term.shift;
      ratio = index <= 1 ? term : ratio + term;
    }
    if (lane < kSamplesAWarp) ratios[warp * kSamplesAWarp + lane] = {ratio.shift - log_q, ratio.sum};
    __syncthreads();

    Real top = shift;
    for (int i = 0; i < count; ++i) top = greater(top, ratios[i].shift);
    const Real factor = relative_weight(shift, top);
    shift = top;
    Real weights[kTile];
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      weights[i] = i < count ? ratios[i].sum * relative_weight(ratios[i].shift, top) : 0;
    }
    __syncthreads();
    for (Index at = threadIdx.x; at < entries; at += kThreads) {
      Real sum = 0;
      if (at >= weighted::kSamples) {
#pragma unroll
        for (int i = 0; i < kTile; ++i) sum = fma(weights[i], widen(sample(i)[at - weighted::kSamples]), sum);
      } else {
#pragma unroll
        for (const Real weight : weights) sum += weighted::entry_factor(at, weight);
      }
      state[at] = at == weighted::kShift ? top : state[at] * weighted::entry_factor(at, factor) + sum;
    }
  }
  finish_grid<T>(pass);
}

template <class Pick>
const void* float_kernel(DType dtype, Pick pick) {
  return visit(dtype, [&]<class T>(std::type_identity<T> type) -> const void* {
    if constexpr (Float<T>) {
      return pick(type);
    } else {
      return nullptr;
    }
  });
}

}  // namespace

const void* weigh_in_registers_kernel(DType dtype, int elements) {
  return float_kernel(dtype, [&]<class T>(std::type_identity<T>) {
    return elements == 4 ? address_of(weigh_in_registers<T, 1>) : address_of(weigh_in_registers<T, 4>);
  });
}

const void* weigh_any_kernel(DType dtype) {
  return float_kernel(dtype, []<class T>(std::type_identity<T>) { return address_of(weigh_any<T>); });
}

const void* log_scales_kernel(DType dtype) {
  return dtype == DType::kFloat64 ? address_of(find_log_scales<double>) : address_of(find_log_scales<float>);
}

}  // namespace vrank::packed::cuda

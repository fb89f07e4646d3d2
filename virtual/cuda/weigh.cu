// Importance sampling in one pass. Threads, warps, blocks and then the grid each hold a state (see
// importance.hpp), and merge in a fixed order, so that a result repeats exactly.
#include <vrank/packed/cuda_memory.cuh>

#include "kernels.hpp"

namespace vrank::packed::cuda {
namespace {

constexpr unsigned kAllLanes = ~0U;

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
  return static_cast<Real*>(pass.partials)[at * gridDim.x + block];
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

/// Called by every thread once the block's state is written. The last block writes the results:
/// each warp takes a few entries at a time, and each lane some of the blocks.
template <class T>
VRANK_DEVICE void finish_grid(const WeighPass& pass) {
  using Real = Wide<T>;
  if (!is_last_block(pass)) return;
  constexpr int kAtOnce = 3;
  constexpr int kBlocksAtOnce = 2;
  const Weigh& weigh = pass.weigh;
  const unsigned lane = threadIdx.x % kWarp;
  const Index end = weighted::kSamples + weigh.model.dimensions;
#pragma unroll 1
  for (Index first = weighted::kSquares + threadIdx.x / kWarp * kAtOnce; first < end;
       first += kWarps * kAtOnce) {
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
    for (unsigned block = lane; block < gridDim.x; block += kBlocksAtOnce * kWarp) {
      Real shifts[kBlocksAtOnce];
      Real values[kBlocksAtOnce][kAtOnce + 1];
      Real top = shift;
#pragma unroll
      for (int b = 0; b < kBlocksAtOnce; ++b) {
        const unsigned from = lesser(block + b * kWarp, gridDim.x - 1);
        shifts[b] = partial<Real>(pass, weighted::kShift, from);
#pragma unroll
        for (int i = 0; i <= kAtOnce; ++i) values[b][i] = partial<Real>(pass, entry(i), from);
        top = fmax(top, shifts[b]);
      }
      shift_to(top);
#pragma unroll
      for (int b = 0; b < kBlocksAtOnce; ++b) {
        const Real factor = block + b * kWarp < gridDim.x ? relative_weight(shifts[b], top) : 0;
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

template <class T>
using Quad = Packet<T, 4>;

/// A team of threads shares a sample: member m holds quads m, m + kTeam, and so on. The dimensions
/// past the last are zeros in the samples and in the model alike.
template <class T, int kQuads, int kTeam>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 1 : 3)
    weigh_in_registers(const __grid_constant__ WeighPass pass) {
  using Real = Wide<T>;
  constexpr int kPadded = 4 * kQuads * kTeam;
  constexpr int kEntries = weighted::kSamples + kPadded;
  constexpr int kTile = kThreads / kTeam;
  const Rows& samples = pass.weigh.samples;
  const Model& model = pass.weigh.model;
  const int dimensions = static_cast<int>(model.dimensions);
  const int gaussians = static_cast<int>(model.components) + 1;
  const int thread = static_cast<int>(threadIdx.x);
  const int member = static_cast<int>(threadIdx.x % kTeam);
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  const int warp = static_cast<int>(threadIdx.x / kWarp);
  auto* warp_states = reinterpret_cast<Real*>(shared_bytes());
  Real* parameters = warp_states + kWarps * kEntries;  // mu and 1/std for each Gaussian
  Real* log_scales = parameters + 2 * gaussians * kPadded;

  Quad<T> next[kQuads];
  const auto fetch = [&](Index sample) {
    const T* row = reinterpret_cast<const T*>(samples.at(lesser(sample, samples.count - 1)));
#pragma unroll
    for (int q = 0; q < kQuads; ++q) {
      const int d = 4 * (q * kTeam + member);
      if (pass.aligned) {
        next[q] = d < dimensions ? *reinterpret_cast<const Quad<T>*>(row + d) : Quad<T>{};
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) next[q].at[i] = d + i < dimensions ? row[d + i] : T{};
      }
    }
  };
  const Index stride = Index{gridDim.x} * kTile;
  const Index slot = threadIdx.x / kTeam;
  Index first = Index{blockIdx.x} * kTile;
  fetch(first + slot);

#pragma unroll 1
  for (int index = warp; index < gaussians; index += kWarps) {
    const Gaussian<Real> gaussian(model, index);
    Real logs = 0;
#pragma unroll 2
    for (int d = lane; d < kPadded; d += kWarp) {
      const Real mu = d < dimensions ? gaussian.mu[d] : 0;
      const Real std = d < dimensions ? gaussian.std[d] : 1;
      parameters[2 * index * kPadded + d] = mu;
      parameters[(2 * index + 1) * kPadded + d] = 1 / std;
      logs += log(std);
    }
    const Real log_scale = log(gaussian.weight) - sum_across<1, lesser(kPadded, kWarp)>(logs);
    if (lane == 0) log_scales[index] = log_scale;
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
#pragma unroll 1
  for (; first < samples.count; first += stride) {
    Real x[4 * kQuads];
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i) x[i] = widen(next[i / 4].at[i % 4]);
    if (first + stride < samples.count) fetch(first + stride + slot);
    // Keeps the compiler from hoisting the model out of the loop, into registers that it lacks.
    asm volatile("" : : : "memory");
    const auto log_density_of = [&](int index) {
      const auto* mus =
          reinterpret_cast<const Quad<Real>*>(parameters + 2 * index * kPadded) + member;
      Real distance = 0;
#pragma unroll
      for (int q = 0; q < kQuads; ++q) {
        const Quad<Real> mu = mus[q * kTeam];
        const Quad<Real> inverse_std = mus[(kQuads + q) * kTeam];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const Real z = (x[4 * q + i] - mu.at[i]) * inverse_std.at[i];
          distance = fma(z, z, distance);
        }
      }
      return log_density(log_scales[index], sum_across<1, kTeam>(distance));
    };
    const Real log_q = log_density_of(0);
    ExpSum<Real> ratio = {log_density_of(1), 1};
#pragma unroll 2
    for (int index = 2; index < gaussians; ++index)
      ratio = ratio + ExpSum<Real>{log_density_of(index), 1};
    if (first + slot >= samples.count) continue;
    ratio.shift -= log_q;
    if (ratio.shift > shift) shift_to(ratio.shift);
    const Real weight = weighted::weight_of(ratio, shift);
    weights += weight;
    squares = fma(weight, weight, squares);
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i) sums[i] = fma(weight, x[i], sums[i]);
  }

  // Once the whole block has one shift, its states simply add up.
  Real* state = warp_states + warp * kEntries;
  Real top = max_across<kTeam>(shift);
  if (lane == 0) state[weighted::kShift] = top;
  __syncthreads();
#pragma unroll
  for (int other = 0; other < kWarps; ++other)
    top = fmax(top, warp_states[other * kEntries + weighted::kShift]);
  shift_to(top);
  weights = sum_across<kTeam>(weights);
  squares = sum_across<kTeam>(squares);
#pragma unroll
  for (Real& sum : sums) sum = sum_across<kTeam>(sum);
  if (lane == 0) {
    state[weighted::kWeights] = weights;
    state[weighted::kSquares] = squares;
  }
  if (lane < kTeam) {
#pragma unroll
    for (int i = 0; i < 4 * kQuads; ++i)
      state[weighted::kSamples + 4 * (i / 4 * kTeam + member) + i % 4] = sums[i];
  }
  __syncthreads();
#pragma unroll 1
  for (int at = thread; at < weighted::kSamples + dimensions; at += kThreads) {
    Real sum = warp_states[at];
#pragma unroll
    for (int other = 1; other < kWarps; ++other) sum += warp_states[other * kEntries + at];
    partial<Real>(pass, at, blockIdx.x) = at == weighted::kShift ? top : sum;
  }
  finish_grid<T>(pass);
}

template <class Real>
__global__ void find_log_scales(const WeighPass pass) {
  const Model& model = pass.weigh.model;
  const Gaussian<Real> gaussian(model, blockIdx.x);
  Real logs = 0;
  for (Index d = threadIdx.x; d < model.dimensions; d += kWarp) logs += log(gaussian.std[d]);
  const Real log_scale = log(gaussian.weight) - sum_across(logs);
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
  Real* state = static_cast<Real*>(pass.running) + blockIdx.x * entries;
  Real shift = -infinity<Real>();
  for (Index at = threadIdx.x; at < entries; at += kThreads) state[at] = 0;

  for (Index first = Index{blockIdx.x} * kTile; first < samples.count;
       first += Index{gridDim.x} * kTile) {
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
        const Real distance = sum_across(distances[i]);
        if (lane == i) mine = distance;
      }
      const ExpSum<Real> term = {
          log_density(static_cast<const Real*>(pass.log_scales)[index], mine), 1};
      if (index == 0) log_q = term.shift;
      ratio = index <= 1 ? term : ratio + term;
    }
    if (lane < kSamplesAWarp)
      ratios[warp * kSamplesAWarp + lane] = {ratio.shift - log_q, ratio.sum};
    __syncthreads();

    Real top = shift;
    for (int i = 0; i < count; ++i) top = greater(top, ratios[i].shift);
    const Real factor = relative_weight(shift, top);
    shift = top;
    Real weights[kTile];
#pragma unroll
    for (int i = 0; i < kTile; ++i) {
      weights[i] = i < count ? weighted::weight_of(ratios[i], top) : 0;
    }
    __syncthreads();
    for (Index at = threadIdx.x; at < entries; at += kThreads) {
      Real sum = 0;
      if (at >= weighted::kSamples) {
#pragma unroll
        for (int i = 0; i < kTile; ++i)
          sum = fma(weights[i], widen(sample(i)[at - weighted::kSamples]), sum);
      } else {
#pragma unroll
        for (const Real weight : weights) sum += weighted::entry_factor(at, weight);
      }
      state[at] =
          at == weighted::kShift ? top : state[at] * weighted::entry_factor(at, factor) + sum;
    }
  }
  for (Index at = threadIdx.x; at < entries; at += kThreads)
    partial<Real>(pass, at, blockIdx.x) = state[at];
  finish_grid<T>(pass);
}

template <class T, int kQuads, int kTeam = 1>
const void* in_registers_kernel(Index team) {
  if constexpr (kTeam < kWarp) {
    if (team > kTeam) return in_registers_kernel<T, kQuads, 2 * kTeam>(team);
  }
  return address_of(weigh_in_registers<T, kQuads, kTeam>);
}

}  // namespace

const void* weigh_in_registers_kernel(DType dtype, int elements, Index team) {
  return visit_float(dtype, [&]<class T>(std::type_identity<T>) {
    return elements == 4 ? in_registers_kernel<T, 1>(team) : in_registers_kernel<T, 4>(team);
  });
}

const void* weigh_any_kernel(DType dtype) {
  return visit_float(dtype,
                     []<class T>(std::type_identity<T>) { return address_of(weigh_any<T>); });
}

const void* log_scales_kernel(DType dtype) {
  return dtype == DType::kFloat64 ? address_of(find_log_scales<double>)
                                  : address_of(find_log_scales<float>);
}

}  // namespace vrank::packed::cuda

// Importance sampling in one pass, for a model that fits shared memory.
#include "weigh.cuh"

namespace vrank::packed::cuda {
namespace {

/// A team of threads shares a sample: member m holds quads m, m + kTeam, and so on. The dimensions
/// past the last are zeros in the samples and in the model alike.
/// Teams take kSamples at once, to read the model less often.
template <class T, int kQuads, int kSamples, int kTeam>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 1
                                            : kQuads > 1   ? 2
                                                           : 3)
    weigh_in_registers(const __grid_constant__ WeighPass pass) {
  using Real = Wide<T>;
  constexpr int kPadded = 4 * kQuads * kTeam;
  constexpr int kEntries = weighted::kSamples + kPadded;
  constexpr int kTeams = kThreads / kTeam;
  constexpr int kTile = kSamples * kTeams;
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

  const Index stride = Index{gridDim.x} * kTile;
  const int slot = static_cast<int>(threadIdx.x / kTeam);
  Quad<T> next[kSamples][kQuads];
  const auto fetch = [&](Index first) {
    const std::byte* tile = samples.at(first);
    const int last = static_cast<int>(lesser<Index>(samples.count - first, kTile)) - 1;
    const auto quad = [&](int s, int q) {
      return reinterpret_cast<const T*>(tile + lesser(s * kTeams + slot, last) * samples.pitch) +
             4 * (q * kTeam + member);
    };
    const auto holds = [&](int q, int i) { return 4 * (q * kTeam + member) + i < dimensions; };
    if (pass.aligned) {
      each<kSamples, kQuads>([&](int s, int q) {
        next[s][q] = holds(q, 0) ? *reinterpret_cast<const Quad<T>*>(quad(s, q)) : Quad<T>{};
      });
    } else {
      each<kSamples, kQuads>([&](int s, int q) {
        each<4>([&](int i) { next[s][q].at[i] = holds(q, i) ? quad(s, q)[i] : T{}; });
      });
    }
  };
  wait_for_previous_kernel();
  if (pass.arrived == nullptr) let_next_kernel_start();
  fetch(Index{blockIdx.x} * kTile);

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
  for (Index first = Index{blockIdx.x} * kTile; first < samples.count; first += stride) {
    Real x[kSamples][4 * kQuads];
    each<kSamples, 4 * kQuads>([&](int s, int i) { x[s][i] = widen(next[s][i / 4].at[i % 4]); });
    if (first + stride < samples.count) fetch(first + stride);
    // Keeps the compiler from hoisting the model out of the loop, into registers that it lacks.
    asm volatile("" : : : "memory");
    const auto with_log_densities = [&](int index, auto take) {
      const auto* mus =
          reinterpret_cast<const Quad<Real>*>(parameters + 2 * index * kPadded) + member;
      Real distances[kSamples] = {};
      each<kQuads>([&](int q) {
        const Quad<Real> mu = mus[q * kTeam];
        const Quad<Real> inverse_std = mus[(kQuads + q) * kTeam];
        each<4, kSamples>([&](int i, int s) {
          const Real z = (x[s][4 * q + i] - mu.at[i]) * inverse_std.at[i];
          distances[s] = fma(z, z, distances[s]);
        });
      });
      each<kSamples>([&](int s) {
        take(s, log_density(log_scales[index], sum_across<1, kTeam>(distances[s])));
      });
    };
    ExpSum<Real> ratios[kSamples];
    with_log_densities(1, [&](int s, Real term) { ratios[s] = {term, 1}; });
    constexpr int kAtOnce = kSamples == 1 ? 2 : 1;
#pragma unroll kAtOnce
    for (int index = 2; index < gaussians; ++index)
      with_log_densities(index,
                         [&](int s, Real term) { ratios[s] = ratios[s] + ExpSum<Real>{term, 1}; });
    with_log_densities(0, [&](int s, Real log_q) { ratios[s].shift -= log_q; });

    // The last sample stands in for those that are not there, but without its weight.
    const auto count = static_cast<int>(lesser<Index>(samples.count - first, kTile));
    Real top = shift;
    each<kSamples>([&](int s) { top = fmax(top, ratios[s].shift); });
    if (top > shift) shift_to(top);
    each<kSamples>([&](int s) {
      const Real weight = s * kTeams + slot < count ? weighted::weight_of(ratios[s], shift) : 0;
      weights += weight;
      squares = fma(weight, weight, squares);
      each<4 * kQuads>([&](int i) { sums[i] = fma(weight, x[s][i], sums[i]); });
    });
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
  if (pass.arrived != nullptr && is_last_block(pass)) merge_states<T, 2>(pass, 0, kWarps);
}

template <class T>
__global__ void __launch_bounds__(kThreads) merge_blocks(const __grid_constant__ WeighPass pass) {
  wait_for_previous_kernel();
  merge_states<T, 8>(pass, Index{blockIdx.x} * kWarps, Index{gridDim.x} * kWarps);
}

template <class T, int kQuads, int kSamples, int kTeam = 1>
TeamKernel with_team_for(Index dimensions) {
  if constexpr (kTeam < kWarp) {
    if (dimensions > Index{4} * kQuads * kTeam)
      return with_team_for<T, kQuads, kSamples, 2 * kTeam>(dimensions);
  }
  return {address_of(weigh_in_registers<T, kQuads, kSamples, kTeam>), Index{4} * kQuads * kTeam,
          kThreads / kTeam, kSamples};
}

}  // namespace

TeamKernel weigh_in_registers_kernel(DType dtype, Index dimensions, bool small) {
  return visit_float(dtype, [&]<class T>(std::type_identity<T>) -> TeamKernel {
    if (small && dimensions <= Index{4} * kWarp) return with_team_for<T, 1, 1>(dimensions);
    if (dimensions <= 4) return {address_of(weigh_in_registers<T, 1, 4, 1>), 4, kThreads, 4};
    return with_team_for<T, 4, sizeof(T) == 8 ? 1 : 2>(dimensions);
  });
}

const void* merge_blocks_kernel(DType dtype) {
  return visit_float(dtype,
                     []<class T>(std::type_identity<T>) { return address_of(merge_blocks<T>); });
}

}  // namespace vrank::packed::cuda

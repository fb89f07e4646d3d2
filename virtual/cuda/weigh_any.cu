// Importance sampling for a model of any size.
#include "weigh.cuh"

namespace vrank::packed::cuda {
namespace {

static_assert(kSamplesATile * kGaussiansASweep == kWarp && kGaussiansASweep == 4);

/// The model as `weigh_any` reads it. For each sweep over the dimensions, a row of quads of means
/// and one of inverse deviations; after those, the log scales.
template <class Real>
struct Sweeps {
  VRANK_DEVICE explicit Sweeps(const WeighPass& pass)
      : dimensions(pass.weigh.model.dimensions),
        count(pass.weigh.model.components / kGaussiansASweep + 1),
        quads(static_cast<Quad<Real>*>(pass.sweeps)) {}

  [[nodiscard]] VRANK_DEVICE Quad<Real>* mus(Index sweep) const {
    return quads + 2 * sweep * dimensions;
  }
  [[nodiscard]] VRANK_DEVICE Quad<Real>* inverse_stds(Index sweep) const {
    return mus(sweep) + dimensions;
  }
  [[nodiscard]] VRANK_DEVICE Real* log_scales() const { return mus(count)->at; }

  Index dimensions;
  Index count;
  Quad<Real>* quads;
};

/// Over the threads of the block that have the same lane.
template <class Real>
VRANK_DEVICE Real sum_over_warps(Real value) {
  if (blockDim.x == kWarp) return value;
  __shared__ Real values[kThreads];
  __syncthreads();
  values[threadIdx.x] = value;
  __syncthreads();
  Real sum = 0;
#pragma unroll
  for (unsigned first = 0; first < kThreads; first += kWarp)
    sum += first < blockDim.x ? values[first + threadIdx.x % kWarp] : 0;
  return sum;
}

/// A block a Gaussian. The last one fills up its sweep.
template <class Real>
__global__ void lay_out_sweeps(const WeighPass pass) {
  const Model& model = pass.weigh.model;
  const Sweeps<Real> sweeps(pass);
  const Gaussian<Real> gaussian(model, lesser<Index>(blockIdx.x, model.components));
  const unsigned sweep = blockIdx.x / kGaussiansASweep;
  const unsigned place = blockIdx.x % kGaussiansASweep;
  Real logs = 0;
#pragma unroll 4
  for (Index d = threadIdx.x; d < model.dimensions; d += kThreads) {
    const Real std = __ldg(gaussian.std + d);
    sweeps.mus(sweep)[d].at[place] = __ldg(gaussian.mu + d);
    sweeps.inverse_stds(sweep)[d].at[place] = 1 / std;
    logs += log(std);
  }
  const Real log_scale = log(gaussian.weight) - sum_across(sum_over_warps(logs));
  if (threadIdx.x == 0) sweeps.log_scales()[blockIdx.x] = log_scale;
}

/// Lane i gets the sum of all lanes' values[i].
template <int kHalf = kWarp / 2, class Real>
VRANK_DEVICE Real scatter_sums(Real (&values)[kWarp]) {
  if constexpr (kHalf == 0) {
    return values[0];
  } else {
    const bool upper = (threadIdx.x & kHalf) != 0;
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const Real low = values[i];
      const Real high = values[i + kHalf];
      values[i] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, kHalf);
    }
    return scatter_sums<kHalf / 2>(values);
  }
}

/// The samples that a block weighs at once. Its threads share out the dimensions.
template <class T>
class Tile {
 public:
  using Real = Wide<T>;

  /// Repeats stand in for samples that are not there.
  VRANK_DEVICE Tile(const Rows& samples, Index first) {
#pragma unroll
    for (int s = 0; s < kSamplesATile; ++s)
      rows_[s] = reinterpret_cast<const T*>(samples.at(lesser(first + s, samples.count - 1)));
  }

  /// Calls `visit(d, x)` for each of this thread's dimensions, with the samples' values in it.
  template <class Visit>
  VRANK_DEVICE void for_each_dimension(unsigned dimensions, Visit visit) const {
    constexpr int kInFlight = 4;
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < dimensions; first += kInFlight * blockDim.x) {
      Real x[kInFlight][kSamplesATile];
      each<kInFlight, kSamplesATile>([&](int i, int s) {
        x[i][s] = widen(rows_[s][lesser(first + i * blockDim.x, dimensions - 1)]);
      });
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * blockDim.x < dimensions) visit(first + i * blockDim.x, x[i]);
      }
    }
  }

  /// p/q of sample `lane % kSamplesATile`, with the same bits in every warp.
  [[nodiscard]] VRANK_DEVICE ExpSum<Real> ratio(const Sweeps<Real>& sweeps,
                                                Index components) const {
    const unsigned lane = threadIdx.x % kWarp;
    ExpSum<Real> p = {-infinity<Real>(), 0};
    Real log_q = 0;
#pragma unroll 1
    for (Index sweep = 0; sweep < sweeps.count; ++sweep) {
      const Index index = sweep * kGaussiansASweep + lane / kSamplesATile;
      const Real log_scale = sweeps.log_scales()[index];
      const Real term = log_density(log_scale, distance(sweeps, sweep));
      if (index == 0) log_q = term;
      if (index > 0 && index <= components) p = p + ExpSum<Real>{term, 1};
    }
#pragma unroll
    for (int gap = kSamplesATile; gap < kWarp; gap *= 2)
      p = p + ExpSum<Real>{__shfl_xor_sync(kAllLanes, p.shift, gap),
                           __shfl_xor_sync(kAllLanes, p.sum, gap)};
    return {p.shift - __shfl_sync(kAllLanes, log_q, lane % kSamplesATile), p.sum};
  }

 private:
  /// Each lane gets that of one sample from one of the sweep's Gaussians.
  [[nodiscard]] VRANK_DEVICE Real distance(const Sweeps<Real>& sweeps, Index sweep) const {
    Real distances[kWarp] = {};
    for_each_dimension(sweeps.dimensions, [&](unsigned d, const Real* x) {
      const Quad<Real> mu = sweeps.mus(sweep)[d];
      const Quad<Real> inverse_std = sweeps.inverse_stds(sweep)[d];
      each<kGaussiansASweep, kSamplesATile>([&](int g, int s) {
        const Real z = (x[s] - mu.at[g]) * inverse_std.at[g];
        distances[g * kSamplesATile + s] = fma(z, z, distances[g * kSamplesATile + s]);
      });
    });
    return sum_over_warps(scatter_sums(distances));
  }

  const T* rows_[kSamplesATile];
};

/// A block weighs a tile, and adds it to its state while it is still in the cache.
template <class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 8 ? 1 : 2)
    weigh_any(const __grid_constant__ WeighPass pass) {
  using Real = Wide<T>;
  const Rows& samples = pass.weigh.samples;
  const Sweeps<Real> sweeps(pass);
  const auto dimensions = static_cast<unsigned>(sweeps.dimensions);
  const unsigned sample = threadIdx.x % kSamplesATile;
  const Index stride = Index{gridDim.x} * kSamplesATile;
  Real* sums = static_cast<Real*>(pass.running) + blockIdx.x * sweeps.dimensions;
  for (unsigned d = threadIdx.x; d < dimensions; d += blockDim.x) sums[d] = 0;
  Real shift = -infinity<Real>();
  Real weights = 0;
  Real squares = 0;
  let_next_kernel_start();

  for (Index first = Index{blockIdx.x} * kSamplesATile; first < samples.count; first += stride) {
    const Tile<T> tile(samples, first);
    const ExpSum<Real> ratio = tile.ratio(sweeps, pass.weigh.model.components);
    const Real top = fmax(shift, max_across(ratio.shift));
    const Real factor = relative_weight(shift, top);
    shift = top;
    const Real weight = first + sample < samples.count ? weighted::weight_of(ratio, top) : 0;
    weights = fma(weights, factor, sum_across<1, kSamplesATile>(weight));
    squares = fma(squares, factor * factor, sum_across<1, kSamplesATile>(weight * weight));
    Real of_samples[kSamplesATile];
#pragma unroll
    for (int s = 0; s < kSamplesATile; ++s) of_samples[s] = __shfl_sync(kAllLanes, weight, s);
    tile.for_each_dimension(dimensions, [&](unsigned d, const Real* x) {
      Real total = 0;
#pragma unroll
      for (int s = 0; s < kSamplesATile; ++s) total = fma(of_samples[s], x[s], total);
      sums[d] = fma(sums[d], factor, total);
    });
  }
  for (unsigned d = threadIdx.x; d < dimensions; d += blockDim.x)
    partial<Real>(pass, weighted::kSamples + Index{d}, blockIdx.x) = sums[d];
  if (threadIdx.x > 0) return;
  partial<Real>(pass, weighted::kShift, blockIdx.x) = shift;
  partial<Real>(pass, weighted::kWeights, blockIdx.x) = weights;
  partial<Real>(pass, weighted::kSquares, blockIdx.x) = squares;
}

}  // namespace

const void* weigh_any_kernel(DType dtype) {
  return visit_float(dtype,
                     []<class T>(std::type_identity<T>) { return address_of(weigh_any<T>); });
}

const void* lay_out_sweeps_kernel(DType dtype) {
  return dtype == DType::kFloat64 ? address_of(lay_out_sweeps<double>)
                                  : address_of(lay_out_sweeps<float>);
}

}  // namespace vrank::packed::cuda

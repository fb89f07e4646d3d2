// Importance sampling on the CPU. A tile of samples is transposed, so that the vectors run across
// samples whatever the number of dimensions.
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include <vrank/cpu_dispatch.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

constexpr Index kTile = 64;  // samples
constexpr Index kLanes = 16;
// Squares are added in runs of this many dimensions, which keeps the rounding error of a long sum
// small.
constexpr Index kRun = 16;

template <class Real>
using Tile = std::array<Real, kTile>;

template <class Real>
struct PreparedGaussian {
  const Real* mu;
  std::vector<Real> inverse_std;
  Real log_scale;
};

template <class Real>
std::vector<PreparedGaussian<Real>> prepare(const Model& model) {
  std::vector<PreparedGaussian<Real>> prepared;
  for (Index index = 0; index <= model.components; ++index) {
    const Gaussian<Real> gaussian(model, index);
    std::vector<Real> inverse_std(model.dimensions);
    double log_scale = std::log(double{gaussian.weight});
    for (Index d = 0; d < model.dimensions; ++d) {
      inverse_std[d] = 1 / gaussian.std[d];
      log_scale -= std::log(double{gaussian.std[d]});
    }
    prepared.push_back({gaussian.mu, std::move(inverse_std), static_cast<Real>(log_scale)});
  }
  return prepared;
}

template <class Real>
VRANK_HD Tile<Real> log_densities(const PreparedGaussian<Real>& gaussian, const Tile<Real>* x) {
  const Index dimensions = std::ssize(gaussian.inverse_std);
  Tile<Real> total{};
  for (Index first = 0; first < dimensions; first += kRun) {
    Tile<Real> run{};
    for (Index d = first; d < std::min(first + kRun, dimensions); ++d) {
      const Real mu = gaussian.mu[d];
      const Real inverse_std = gaussian.inverse_std[d];
      for (Index i = 0; i < kTile; ++i) {
        const Real z = (x[d][i] - mu) * inverse_std;
        run[i] += z * z;
      }
    }
    for (Index i = 0; i < kTile; ++i) total[i] += run[i];
  }
  for (Real& value : total) value = log_density(gaussian.log_scale, value);
  return total;
}

template <class T>
VRANK_HD void weigh_samples(const Rows& samples,
                            const std::vector<PreparedGaussian<Wide<T>>>& gaussians,
                            std::byte* workspace, double* state) {
  using Real = Wide<T>;
  using Lanes = std::array<Real, kLanes>;
  const Index entries = weighted::kSamples + samples.columns;
  auto* x = reinterpret_cast<Tile<Real>*>(workspace);
  auto* sums = reinterpret_cast<Lanes*>(x + samples.columns);
  std::fill_n(sums, entries, Lanes{});
  Real shift = -infinity<Real>();

  for (Index first = 0; first < samples.count; first += kTile) {
    // The last tile is filled up with copies, which get no weight.
    for (Index i = 0; i < kTile; ++i) {
      const auto* sample =
          reinterpret_cast<const T*>(samples.at(std::min(first + i, samples.count - 1)));
      for (Index d = 0; d < samples.columns; ++d) x[d][i] = widen(sample[d]);
    }
    const Tile<Real> log_q = log_densities(gaussians[0], x);
    Tile<Real> shifts = log_densities(gaussians[1], x);
    Tile<Real> weights;
    weights.fill(1);
    for (std::size_t k = 2; k < gaussians.size(); ++k) {
      const Tile<Real> log_p = log_densities(gaussians[k], x);
      for (Index i = 0; i < kTile; ++i) {
        const ExpSum<Real> sum = ExpSum<Real>{shifts[i], weights[i]} + ExpSum<Real>{log_p[i], 1};
        shifts[i] = sum.shift;
        weights[i] = sum.sum;
      }
    }
    int rises = 0;
    for (Index i = 0; i < kTile; ++i) {
      shifts[i] -= log_q[i];
      rises |= shifts[i] > shift;
    }
    if (rises != 0) {
      const Real top = std::accumulate(shifts.begin(), shifts.end(), shift, greater<Real>);
      const Real factor = relative_weight(shift, top);
      for (Index at = weighted::kWeights; at < entries; ++at) {
        for (Real& sum : sums[at]) sum *= weighted::entry_factor(at, factor);
      }
      shift = top;
    }
    for (Index i = 0; i < kTile; ++i)
      weights[i] = weighted::weight_of<Real>({shifts[i], weights[i]}, shift);
    std::fill(weights.begin() + std::min(kTile, samples.count - first), weights.end(), Real{0});

    const auto add = [&](Index at, auto term) {
      Lanes sum = sums[at];
      for (Index i = 0; i < kTile; i += kLanes) {
#pragma omp simd
        for (Index lane = 0; lane < kLanes; ++lane) sum[lane] += term(i + lane);
      }
      sums[at] = sum;
    };
    add(weighted::kWeights, [&](Index i) { return weights[i]; });
    add(weighted::kSquares, [&](Index i) { return weights[i] * weights[i]; });
    for (Index d = 0; d < samples.columns; ++d) {
      add(weighted::kSamples + d, [&](Index i) { return weights[i] * x[d][i]; });
    }
  }
  for (Index at = 0; at < entries; ++at) {
    state[at] = std::accumulate(sums[at].begin(), sums[at].end(), 0.0);
  }
  state[weighted::kShift] = shift;
}

template <class T>
void weigh_as(const Context& context, const Weigh& step) {
  // Fixed, so that the result does not depend on the number of threads.
  constexpr Index kSamplesATask = 1024;
  const auto gaussians = prepare<Wide<T>>(step.model);
  const auto weigh = Compiled<&weigh_samples<T>>::pick(context.options.instruction_set);
  const Index dimensions = step.model.dimensions;
  const Index entries = weighted::kSamples + dimensions;
  const Index tasks = ceil_div(step.samples.count, kSamplesATask);
  const Scratch scratch(context.engine, tasks * entries * Index{sizeof(double)});
  auto* states = reinterpret_cast<double*>(scratch.get());
  for_each_task(
      context, context.threads_for(step.samples.bytes() * (2 + step.model.components)), tasks,
      entries * (kTile + kLanes) * Index{sizeof(Wide<T>)}, [&](Index task, std::byte* workspace) {
        const Range part = Range{0, step.samples.count}.slice(task * kSamplesATask, kSamplesATask);
        weigh(step.samples.view(part, {0, dimensions}), gaussians, workspace,
              states + task * entries);
      });
  WeightedState total(dimensions);
  for (Index task = 0; task < tasks; ++task) {
    total.merge({states + task * entries, states + (task + 1) * entries});
  }
  if (step.state != nullptr) {
    std::ranges::copy(total.entries(), step.state);
  } else {
    total.finish(step.dtype, step.mean, step.ess);
  }
}

}  // namespace

void weigh(const Context& context, const Weigh& step) {
  visit_float(step.dtype, [&]<class T>(std::type_identity<T>) { weigh_as<T>(context, step); });
}

}  // namespace vrank::packed::cpu

// Importance sampling in higher precision, with a running bound on what rounding can do to each
// weight. docs/verdicts.md derives it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "expected.hpp"
#include "format.hpp"

namespace vrank::oracle {
namespace {

/// The bound grows with the square of the dimensions. However wide it gets, results that differ by
/// more than one part in this many are not called rounding.
constexpr int kClearedShare = 64;

template <class Real>
std::vector<Real> read_array(DType dtype, const void* data, Index count) {
  std::vector<Real> values(count);
  decode_row(dtype, Rows::dense(data, 1, count, size_of(dtype)), 0, std::span(values));
  return values;
}

/// A log density, and the sum of the sizes of the terms that it was added up from.
template <class Real>
struct LogDensity {
  Real value;
  Real terms;
};

template <class Real>
class Normal {
 public:
  Normal(Real weight, std::span<const Real> mu, std::span<const Real> std)
      : mu_(mu),
        std_(std),
        constant_{std::log(weight), weight > 0 ? std::abs(std::log(weight)) : 0} {
    for (const Real s : std) {
      constant_.value -= std::log(s);
      constant_.terms += std::abs(std::log(s));
    }
  }

  [[nodiscard]] LogDensity<Real> at(std::span<const Real> x) const {
    Real squares = 0;
    for (std::size_t d = 0; d < x.size(); ++d) {
      const Real z = (x[d] - mu_[d]) / std_[d];
      squares += z * z;
    }
    return {constant_.value - squares / 2, constant_.terms + squares / 2};
  }

 private:
  std::span<const Real> mu_;
  std::span<const Real> std_;
  LogDensity<Real> constant_;
};

/// Σ w f and Σ e |f|, where e bounds the error of the weight w.
template <class Real>
struct Moment {
  Real sum = 0;
  Real error = 0;
  Real size = 0;  ///< Σ w |f|
};

template <class Real>
class Reference {
 public:
  Reference(DType dtype, Index samples, const Model& model)
      : dtype_(dtype),
        dimensions_(model.dimensions),
        samples_(samples),
        moments_(model.dimensions),
        unweighted_(model.dimensions) {
    const auto read = [&](const void* data, Index count) {
      return std::span<const Real>(
          arrays_.emplace_back(read_array<Real>(wide_dtype(dtype), data, count)));
    };
    const auto weights = read(model.mix_weights, model.components);
    const auto mus = read(model.mix_mus, model.components * dimensions_);
    const auto stds = read(model.mix_stds, model.components * dimensions_);
    normals_.emplace_back(1, read(model.q_mu, dimensions_), read(model.q_std, dimensions_));
    for (Index k = 0; k < model.components; ++k) {
      if (weights[k] == 0) continue;
      normals_.emplace_back(weights[k], mus.subspan(k * dimensions_, dimensions_),
                            stds.subspan(k * dimensions_, dimensions_));
    }
    const auto unit = static_cast<Real>(FloatFormat(wide_dtype(dtype)).unit);
    // Sums over dimensions go in runs of 16. Sums over samples go in runs of at most 512, whose
    // totals are added 32 abreast.
    const Index log_steps = std::min(dimensions_, 21 + dimensions_ / 16) + 16;
    const Index sum_steps =
        8 * model.components + 2 * std::min<Index>(samples, 512) + samples / 65536 + 128;
    log_error_ = unit * static_cast<Real>(log_steps);
    sum_error_ = unit * static_cast<Real>(sum_steps);
  }

  void add(std::span<const Real> x) {
    const LogDensity<Real> q = normals_[0].at(x);
    Real weight = 0;
    Real error = 0;
    for (std::size_t k = 1; k < normals_.size(); ++k) {
      const LogDensity<Real> p = normals_[k].at(x);
      const Real log_weight = p.value - q.value;
      if (log_weight > shift_) {
        const Real factor = std::exp(shift_ - log_weight);
        rescale(factor);
        weight *= factor;
        error *= factor;
        shift_ = log_weight;
      }
      const Real term = std::exp(log_weight - shift_);
      weight += term;
      error += std::exp(log_weight - shift_ + log_error_ * (p.terms + q.terms) + sum_error_) - term;
    }
    weights_.sum += weight;
    weights_.error += error;
    squares_.sum += weight * weight;
    squares_.error += error * (2 * weight + error);
    for (Index d = 0; d < dimensions_; ++d) {
      moments_[d].sum += weight * x[d];
      moments_[d].error += error * std::abs(x[d]);
      moments_[d].size += weight * std::abs(x[d]);
      unweighted_[d] += std::abs(x[d]);
    }
  }

  /// Dimension `at` of the weighted mean; or, one past the last, the effective sample size.
  [[nodiscard]] Expected expected(Index at) const {
    Expected result;
    const Number least_weights = weights_.sum - weights_.error;
    Number least = least_weights;
    if (at < dimensions_) {
      result.exact = moments_[at].sum / weights_.sum;
      // The smallest weights are flushed to 0, and any product may underflow.
      const Number flushed = std::exp(dtype_ == DType::kFloat64 ? -699.L : -79.L) * normals_.size();
      const Number lost =
          flushed * unweighted_[at] + samples_ * FloatFormat(wide_dtype(dtype_)).smallest;
      result.bound =
          (moments_[at].error + lost + std::abs(result.exact) * weights_.error) / least_weights;
      result.cleared = (moments_[at].size / kClearedShare + lost) / weights_.sum;
    } else {
      const Number most_weights = weights_.sum + weights_.error;
      least = squares_.sum - squares_.error;
      result.exact = weights_.sum * weights_.sum / squares_.sum;
      result.bound = most_weights * most_weights / least - result.exact;
      result.cleared = result.exact / kClearedShare;
    }
    if (!(least > 0)) result.bound = std::numeric_limits<Number>::infinity();
    const FloatFormat format(at < dimensions_ ? dtype_ : wide_dtype(dtype_));
    result.cleared += format.smallest;
    result.bound += 2 * format.unit * (std::abs(result.exact) + result.bound) + format.smallest;
    return result;
  }

 private:
  void rescale(Real factor) {
    const auto scale = [](Moment<Real>& moment, Real by) {
      moment = {moment.sum * by, moment.error * by, moment.size * by};
    };
    scale(weights_, factor);
    scale(squares_, factor * factor);
    for (Moment<Real>& moment : moments_) scale(moment, factor);
  }

  DType dtype_;
  Index dimensions_;
  Index samples_;
  std::vector<std::vector<Real>> arrays_;
  std::vector<Normal<Real>> normals_;  // q, then the components of p
  Real log_error_ = 0;
  Real sum_error_ = 0;
  Real shift_ = -std::numeric_limits<Real>::infinity();
  Moment<Real> weights_;
  Moment<Real> squares_;
  std::vector<Moment<Real>> moments_;
  std::vector<Real> unweighted_;  // Σ |x|
};

template <class Real>
Finding judge_in(DType dtype, Index samples, const Model& model, Source& input, const Results& mean,
                 const Results& ess) {
  const Index dimensions = model.dimensions;
  Reference<Real> reference(dtype, samples, model);
  std::vector<Real> x(dimensions);
  for_each_slice({0, samples}, std::max<Index>(1, input.tile_elements() / dimensions),
                 [&](Range some) {
                   const Rows rows = input.fetch(some, {0, dimensions});
                   for (Index row = 0; row < rows.count; ++row) {
                     decode_row(dtype, rows, row, std::span(x));
                     reference.add(x);
                   }
                 });
  Finding finding;
  for (Index at = 0; at <= dimensions; ++at) {
    const bool is_ess = at == dimensions;
    judge_element(
        is_ess ? wide_dtype(dtype) : dtype, is_ess ? ess : mean, is_ess ? 0 : at, at,
        [&](bool /*defined*/) { return reference.expected(at); }, finding);
  }
  return finding;
}

}  // namespace

Finding judge_sampling(DType dtype, Index samples, const Model& model, Source& input,
                       const Results& mean, const Results& ess) {
  return (dtype == DType::kFloat64 ? judge_in<Number> : judge_in<double>)(dtype, samples, model,
                                                                          input, mean, ess);
}

}  // namespace vrank::oracle

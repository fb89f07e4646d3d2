// Self-normalised importance sampling: the model, and the state that samples are folded into.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <vrank/dtype.hpp>
#include <vrank/exponential.hpp>

namespace vrank {

/// The target p, a mixture of diagonal Gaussians, and the proposal q, a single one. The arrays lie
/// in the same memory as the samples, and have the samples' `wide_dtype`.
struct Model {
  Index components = 0;               ///< K
  Index dimensions = 0;               ///< D
  const void* mix_weights = nullptr;  ///< (K)
  const void* mix_mus = nullptr;      ///< (K, D)
  const void* mix_stds = nullptr;     ///< (K, D)
  const void* q_mu = nullptr;         ///< (D)
  const void* q_std = nullptr;        ///< (D)

  /// For arrays of dtype `real` that follow one another, in the order above.
  static Model end_to_end(Index components, Index dimensions, DType real, const std::byte* arrays);
};

/// Gaussian 0 of a model is q, and Gaussian 1 + k is component k of p.
template <class Real>
struct Gaussian {
  VRANK_HD Gaussian(const Model& model, Index index) {
    const Index row = (index - 1) * model.dimensions;
    const bool proposal = index == 0;
    mu = proposal ? array(model.q_mu) : array(model.mix_mus) + row;
    std = proposal ? array(model.q_std) : array(model.mix_stds) + row;
    weight = proposal ? Real{1} : array(model.mix_weights)[index - 1];
  }

  const Real* mu;
  const Real* std;
  Real weight;

 private:
  static VRANK_HD const Real* array(const void* data) { return static_cast<const Real*>(data); }
};

/// The log of a weighted density, short of a constant that cancels between p and q. `log_scale` is
/// log(weight) - Σ log(std), and `distance` is Σ ((x - mu) / std)².
template <class Real>
VRANK_HD Real log_density(Real log_scale, Real distance) {
  return log_scale - Real{0.5} * distance;
}

/// A state is an array of D + 3 numbers. With w = e^(log weight - shift), they are:
namespace weighted {
inline constexpr int kShift = 0;
inline constexpr int kWeights = 1;  ///< Σ w
inline constexpr int kSquares = 2;  ///< Σ w²
inline constexpr int kSamples = 3;  ///< Σ w x, and so on for each dimension

/// The weight of a sample whose p/q is `ratio`. Log weights that have overflowed must not pass for
/// equal ones: -inf weighs nothing, and +inf gives NaN.
template <class Real>
VRANK_HD Real weight_of(ExpSum<Real> ratio, Real shift) {
  return ratio.sum *
         exp_nonpositive(ratio.shift == -infinity<Real>() ? ratio.shift : ratio.shift - shift);
}

/// What entry `at` is multiplied by when the weights are multiplied by `factor`.
template <class Real>
VRANK_HD Real entry_factor(Index at, Real factor) {
  return at == kSquares ? factor * factor : factor;
}

/// The effective sample size from entry kSquares, and a dimension of the mean from a later one.
template <class Real>
VRANK_HD Real quotient(Index at, Real entry, Real weights) {
  return at == kSquares ? weights * weights / entry : entry / weights;
}
}  // namespace weighted

/// A state on the host.
class WeightedState {
 public:
  /// The state of no samples.
  explicit WeightedState(Index dimensions);

  [[nodiscard]] std::span<double> entries() { return entries_; }
  [[nodiscard]] Index bytes() const { return std::ssize(entries_) * Index{sizeof(double)}; }

  /// Restates the sums relative to `shift`, which is no lower than the present one.
  void shift_to(double shift);

  void merge(std::span<const double> other);

  /// Writes the weighted mean, in `dtype`, and the effective sample size, in its wide dtype: it
  /// soon outgrows float16.
  void finish(DType dtype, std::byte* mean, std::byte* ess) const;

 private:
  std::vector<double> entries_;
};

}  // namespace vrank

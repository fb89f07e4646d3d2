// What the model misses, log(measured / modelled), as a Gaussian process. Near measurements it
// follows them; far from them it falls back on the model, and its variance grows.
#pragma once

#include <span>
#include <vector>

#include "basis.hpp"
#include "cholesky.hpp"
#include "model.hpp"

namespace vrank::predict {

/// A point, and what its time is made of in the model.
struct Site : Point {
  Site(const Point& point, std::span<const Traffic> candidates, const Parameters& parameters,
       Library library);

  Cost cost;
  Vector doubts;  ///< how far the logarithm of the time moves with each parameter's deviation
  double size;    ///< the logarithm to base 2
  double block;   ///< the same, of one rank's share
};

class Residuals {
 public:
  struct Estimate {
    double mean = 0;
    double variance = 0;
  };

  explicit Residuals(const Basis& basis);

  [[nodiscard]] Estimate at(const Site& site) const;

  /// The root mean square over the samples of one collective, which must have some.
  [[nodiscard]] double misfit(Kind kind) const;

 private:
  [[nodiscard]] double covariance(const Site& a, const Site& b) const;

  double crowding_;
  std::vector<Site> sites_;
  Vector residuals_;
  Cholesky factors_;
  Vector weights_;
  double roughness_ = 1;  ///< the variance of this system, against a typical one's
};

}  // namespace vrank::predict

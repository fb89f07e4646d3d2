#include "residuals.hpp"

#include <algorithm>
#include <cmath>

#include <vrank/latency/statistics.hpp>

namespace vrank::predict {
namespace {

// Deviations of the logarithm of a time; docs/predict.md says how they were chosen.
constexpr double kParameters = 0.6;      // all, in deviations of their priors
constexpr double kOwnParameters = 0.15;  // the same, from one collective to another
constexpr double kFixedPart = 0.05;      // these three from one layout to another
constexpr double kTransferPart = 0.08;   // and `kCrowded` more for each unit of crowding
constexpr double kProtocolPart = 0.3;
constexpr double kCrowded = 0.1;
constexpr double kSharedBumps = 0.06;  // at one size, or one size of a block, in all layouts
constexpr double kOwnBumps = 0.03;     // in one sweep alone
constexpr double kNoise = 0.008;

// In doublings, over which a correlation falls to 1/e.
constexpr double kSizeReach = 5;
constexpr double kLayoutReach = 2;
constexpr double kAcrossCollectives = 0.4;  // the correlation

constexpr double kOutlier = 3;  // deviations

double square(double x) { return x * x; }

double fixed_share(const Cost& cost) { return 1 - cost.transfer_share - cost.protocol_share; }

/// Curves are smooth at both ends, and bumpy where libraries change their protocol.
double bumpiness(const Cost& cost) {
  const double between = std::max(cost.transfer_share * (1 - cost.transfer_share), 0.0);
  return 0.3 + 2 * std::sqrt(between) + cost.protocol_share;
}

}  // namespace

double distance(Layout a, Layout b) {
  const auto doublings = [](double x, double y) { return std::abs(std::log2(x / y)); };
  return doublings(a.nodes, b.nodes) + doublings(a.gpus, b.gpus) + ((a.nodes > 1) != (b.nodes > 1));
}

Site::Site(const Point& point, std::span<const Traffic> candidates, const Parameters& parameters,
           Library library)
    : Point(point),
      cost(cost_of(candidates, bytes, parameters)),
      size(std::log2(std::max(bytes, 1.0))),
      block(size - std::log2(layout.ranks())) {
  const Parameters slopes = elasticities(candidates, bytes, parameters);
  for (std::size_t i = 0; i < slopes.size(); ++i)
    doubts.push_back(slopes[i] * parameter_table().at(i).prior(library).deviation);
}

double Residuals::covariance(const Site& a, const Site& b) const {
  const bool same_kind = a.kind == b.kind;
  const double parameters =
      (square(kParameters) + same_kind * square(kOwnParameters)) * dot(a.doubts, b.doubts);

  const double parts = square(kFixedPart) * fixed_share(a.cost) * fixed_share(b.cost) +
                       (square(kTransferPart) + square(kCrowded * crowding_)) *
                           a.cost.transfer_share * b.cost.transfer_share +
                       square(kProtocolPart) * a.cost.protocol_share * b.cost.protocol_share;

  const double by_size = std::exp(-std::abs(a.size - b.size) / kSizeReach);
  const double by_block = std::exp(-std::abs(a.block - b.block) / kSizeReach);
  const double bumps = bumpiness(a.cost) * bumpiness(b.cost);
  const double shared = parts + bumps * square(kSharedBumps) * (by_size + by_block);
  const double own = same_kind && a.layout == b.layout ? bumps * square(kOwnBumps) * by_size : 0;

  const double kinship =
      (same_kind ? 1 : kAcrossCollectives) * std::exp(-distance(a.layout, b.layout) / kLayoutReach);
  return parameters + kinship * shared + own;
}

Residuals::Residuals(const Basis& basis) : crowding_(basis.parameters[kCrowding]) {
  Triangle matrix;
  for (const Sample& sample : basis.samples) {
    const Site& site =
        sites_.emplace_back(sample, candidates(sample.kind, sample.layout, basis.library),
                            basis.parameters, basis.library);
    residuals_.push_back(std::log(sample.time_us / site.cost.time_us));
    Vector& row = matrix.emplace_back();
    for (const Site& other : sites_) row.push_back(covariance(site, other));
    row.back() += square(kNoise);
  }
  if (basis.measured) {
    // How well the others foretell each sample shows how rough the system is, and its outliers.
    const Cholesky first(matrix);
    const Vector precisions = first.inverse_diagonal();
    Vector surprises = first.solve(residuals_);
    for (std::size_t i = 0; i < surprises.size(); ++i)
      surprises[i] = square(surprises[i]) / precisions[i];

    constexpr double kMedianOfSquaredNormal = 0.455;
    constexpr double kTypicalSamples = 8;  // count as well, so that a few cannot claim too much
    const double count = surprises.size();
    roughness_ = (count * latency::median(surprises) / kMedianOfSquaredNormal + kTypicalSamples) /
                 (count + kTypicalSamples);
    for (std::size_t i = 0; i < surprises.size(); ++i)
      matrix[i][i] +=
          std::max(surprises[i] / roughness_ / square(kOutlier) - 1, 0.0) / precisions[i];
  }
  factors_ = Cholesky(std::move(matrix));
  weights_ = factors_.solve(residuals_);
}

Residuals::Estimate Residuals::at(const Site& site) const {
  Vector covariances;
  covariances.reserve(sites_.size());
  bool below = false;
  bool above = false;
  for (const Site& other : sites_) {
    covariances.push_back(covariance(site, other));
    if (other.kind != site.kind || other.layout != site.layout) continue;
    below |= other.size <= site.size + 2;
    above |= other.size >= site.size - 2;
  }
  const Vector explained = factors_.whiten(covariances);
  const double variance = std::max(covariance(site, site) - dot(explained, explained), 0.0);
  // That a sweep is smooth says nothing about what lies outside it.
  const double scale = below && above ? roughness_ : std::max(roughness_, 1.0);
  return {dot(covariances, weights_), scale * (variance + square(kNoise))};
}

double Residuals::misfit(Kind kind) const {
  double sum = 0;
  for (std::size_t i = 0; i < sites_.size(); ++i)
    sum += sites_[i].kind == kind ? square(residuals_[i]) : 0;
  return std::sqrt(sum / std::ranges::count(sites_, kind, &Site::kind));
}

}  // namespace vrank::predict

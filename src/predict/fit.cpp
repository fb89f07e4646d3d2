// The most probable parameters: Levenberg-Marquardt on logarithms, with a loss that forgives
// outliers. What the samples do not settle stays near its typical value.
#include <algorithm>
#include <cmath>
#include <limits>

#include "basis.hpp"
#include "cholesky.hpp"
#include "model.hpp"

namespace vrank::predict {
namespace {

constexpr double kMisfit = 0.07;           // of a sample's logarithm, as expected
constexpr double kOutlier = 0.3;           // beyond this misfit, a sample pulls ever less
constexpr double kOtherCollective = 0.03;  // the weight of its samples

class Fitter {
 public:
  Fitter(const Basis& basis, Kind kind)
      : library_(basis.library), has_single_node_(std::ranges::any_of(basis.samples, on_one_node)) {
    const bool has_own = std::ranges::count(basis.samples, kind, &Sample::kind) > 0;
    for (const Sample& sample : basis.samples) {
      const double weight = sample.kind == kind || !has_own ? 1 : kOtherCollective;
      terms_.push_back({sample, candidates(sample.kind, sample.layout, basis.library),
                        weight / (kMisfit * kMisfit)});
    }
  }

  /// Improves the parameters, and returns their loss.
  double descend(Parameters& parameters) const {
    double loss = loss_of(parameters);
    double damping = 1;
    for (int iteration = 0; iteration < 50; ++iteration) {
      const Equations equations = linearise(parameters);
      const double before = loss;
      for (int attempt = 0; attempt < 8 && loss == before; ++attempt) {
        const Parameters next = step(parameters, equations, damping);
        const double next_loss = loss_of(next);
        damping *= next_loss < loss ? 0.25 : 6;
        if (next_loss < loss) std::tie(parameters, loss) = std::pair(next, next_loss);
      }
      if (before - loss < 0.01) break;
    }
    return loss;
  }

 private:
  struct Term {
    Sample sample;
    std::vector<Traffic> candidates;
    double weight;

    [[nodiscard]] double misfit(const Parameters& parameters) const {
      return std::log(sample.time_us / cost_of(candidates, sample.bytes, parameters).time_us);
    }
  };

  struct Equations {
    Triangle curvature;
    Vector descent;
  };

  /// If every sample crosses the network, it is the network that gets the blame for slowness.
  [[nodiscard]] ParameterInfo::Prior prior(std::size_t i) const {
    ParameterInfo::Prior prior = parameter_table().at(i).prior(library_);
    if (!has_single_node_ && (i == kIntraRate || i == kCrowding)) prior.deviation /= 3;
    return prior;
  }

  /// From the typical value, in deviations.
  [[nodiscard]] double surprise(const Parameters& parameters, std::size_t i) const {
    const auto [typical, deviation] = prior(i);
    return deviation > 0 ? std::log(parameters[i] / typical) / deviation : 0;
  }

  [[nodiscard]] double loss_of(const Parameters& parameters) const {
    double loss = 0;
    for (const Term& term : terms_) {
      const double misfit = term.misfit(parameters) / kOutlier;
      loss += term.weight * kOutlier * kOutlier * std::log1p(misfit * misfit);
    }
    for (std::size_t i = 0; i < parameters.size(); ++i)
      loss += std::pow(surprise(parameters, i), 2);
    return loss;
  }

  /// The unknowns are the changes of the surprises.
  [[nodiscard]] Equations linearise(const Parameters& parameters) const {
    Equations equations;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      equations.curvature.emplace_back(i + 1).back() = 1;
      equations.descent.push_back(-surprise(parameters, i));
    }
    for (const Term& term : terms_) {
      const double misfit = term.misfit(parameters);
      const double weight = term.weight / (1 + std::pow(misfit / kOutlier, 2));
      Parameters slopes = elasticities(term.candidates, term.sample.bytes, parameters);
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        slopes[i] *= prior(i).deviation;
        equations.descent[i] += weight * slopes[i] * misfit;
        for (std::size_t j = 0; j <= i; ++j)
          equations.curvature[i][j] += weight * slopes[i] * slopes[j];
      }
    }
    return equations;
  }

  [[nodiscard]] Parameters step(Parameters parameters, Equations equations, double damping) const {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const bool blocked =
          parameters[i] >= parameter_table().at(i).most && equations.descent[i] > 0;
      equations.curvature[i][i] += blocked ? 1e12 : damping;
    }
    const Vector change = Cholesky(equations.curvature).solve(equations.descent);
    const double length = std::max(1.0, std::sqrt(dot(change, change)));
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const ParameterInfo& info = parameter_table().at(i);
      const double factor = std::exp(change[i] / length * prior(i).deviation);
      parameters[i] = std::clamp(parameters[i] * factor, info.least, info.most);
    }
    return parameters;
  }

  Library library_;
  bool has_single_node_;
  std::vector<Term> terms_;
};

/// The choice of algorithm and of bottleneck gives the loss several valleys. Each start is a kind
/// of cluster: typical, bound by its host, on a shared bus, and on a slow or a fast network.
std::vector<Parameters> starts(const Basis& basis) {
  std::vector<Parameters> all(5, basis.parameters);
  all[1][kIssue] = std::ranges::min(basis.samples, {}, &Sample::time_us).time_us;
  all[2][kIntraRate] /= 12;
  all[2][kCrowding] = 0.4;
  all[3][kAdapterRate] /= 10;
  all[3][kInterLatency] *= 4;
  all[4][kAdapterRate] *= 3;
  return all;
}

}  // namespace

void fit(Basis& basis, Kind kind) {
  const Fitter fitter(basis, kind);
  double least = std::numeric_limits<double>::infinity();
  for (Parameters parameters : starts(basis)) {
    const double loss = fitter.descend(parameters);
    if (loss < least) std::tie(basis.parameters, least) = std::pair(parameters, loss);
  }
}

}  // namespace vrank::predict

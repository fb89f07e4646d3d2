// Rounding errors are unrelated to any one rank's values, while a missing rank is the error. So a
// regression finds it even where it is far smaller than the bound. docs/verdicts.md has the method.
#include <vrank/cpu_dispatch.hpp>

#include "window.hpp"

namespace vrank::oracle {
namespace {

constexpr double kFewestColumns = 16;

/// Sums over columns of a variable x, alone and with the error e and the exact result s. All are in
/// units of Σ|x|.
struct Moments {
  double x = 0;
  double xx = 0;
  double xe = 0;
  double xs = 0;
  double nonzero = 0;

  /// About the means, because rounding can be biased where all values have one sign.
  [[nodiscard]] Moments centred(double count, const Moments& errors, const Moments& sums) const {
    return {0, xx - x * x / count, xe - x * errors.x / count, xs - x * sums.x / count, nonzero};
  }
};

struct Sample {
  std::vector<Moments> ranks;
  Moments errors;
  Moments sums;
  double count = 0;
  double wide = 0;  // columns in which an average rank's value is less than twice the bound
};

/// Zeros stand for the columns that cannot be used.
struct Columns {
  std::vector<double> errors;
  std::vector<double> sums;
};

VRANK_HD void add_moments(const double* values, const Columns& columns, Moments& of) {
  double x = of.x;
  double xx = of.xx;
  double xe = of.xe;
  double xs = of.xs;
  double nonzero = of.nonzero;
#pragma omp simd reduction(+ : x, xx, xe, xs, nonzero)
  for (std::size_t c = 0; c < columns.errors.size(); ++c) {
    x += values[c];
    xx += values[c] * values[c];
    xe += values[c] * columns.errors[c];
    xs += values[c] * columns.sums[c];
    nonzero += values[c] != 0 ? 1 : 0;
  }
  of = {x, xx, xe, xs, nonzero};
}

/// Real is wider than the input.
template <class Real>
void add_columns(const Window& window, Range part, Sample& sample) {
  const Index count = part.size();
  std::vector<Real> totals(count);
  std::vector<Real> magnitudes(count);
  window.for_each_row(part, [&](Index /*rank*/, std::span<const double> values) {
    for (Index c = 0; c < count; ++c) {
      totals[c] += values[c];
      magnitudes[c] += std::abs(values[c]);
    }
  });

  std::vector<Real> weights(count);
  Columns columns = {std::vector<double>(count), std::vector<double>(count)};
  const Number factor = window.factor();
  const std::vector<std::byte> got = window.results(part);
  for (Index c = 0; c < count; ++c) {
    const Real weight = 1 / magnitudes[c];
    const auto sum = static_cast<double>(totals[c] * weight);
    const auto error = static_cast<double>(
        (element_at(window.claim.output, got.data(), c).got / factor - totals[c]) * weight);
    if (!std::isfinite(error * error) || !std::isfinite(magnitudes[c])) continue;
    const Number bound =
        expected_of_sum<Real>(window.claim.op == "mean", magnitudes[c], totals[c], window.how)
            .bound;
    sample.count += 1;
    sample.wide += 2 * bound * window.ranks >= std::abs(factor) * magnitudes[c] ? 1 : 0;
    weights[c] = weight;
    columns.errors[c] = error;
    columns.sums[c] = sum;
  }

  const auto add = Compiled<&add_moments>::pick(best_instruction_set());
  add(columns.errors.data(), columns, sample.errors);
  add(columns.sums.data(), columns, sample.sums);
  std::vector<double> scaled(count);
  window.for_each_row(part, [&](Index rank, std::span<const double> values) {
    for (Index c = 0; c < count; ++c) {
      const auto value = static_cast<double>(values[c] * weights[c]);
      scaled[c] = std::isnan(value) ? 0 : value;
    }
    add(scaled.data(), columns, sample.ranks[rank]);
  });
}

Sample take_sample(const Window& window, std::span<const Range> parts) {
  Sample sample = {std::vector<Moments>(window.ranks)};
  const auto add =
      window.claim.input == DType::kFloat64 ? add_columns<Number> : add_columns<double>;
  for (const Range part : parts) {
    if (!part.empty()) add(window, part, sample);
  }
  return sample;
}

}  // namespace

Trend find_trend(const Window& window, std::span<const Range> parts) {
  if (!adds_floats(window.claim)) return {};
  const Sample sample = take_sample(window, parts);
  const double count = sample.count;
  const auto ranks = static_cast<double>(window.ranks);
  const bool wide = 2 * sample.wide > count;
  Trend trend = {.columns = static_cast<Index>(count), .bound_is_wide = wide, .could_hide = wide};
  if (count < kFewestColumns) return trend;

  // First the error's share in the whole result. Each rank is then judged on what is left of both.
  const auto centred = [&](const Moments& of) {
    return of.centred(count, sample.errors, sample.sums);
  };
  const Moments sums = centred(sample.sums);
  const double per_sum = sums.xx > 1e-9 * sample.sums.xx ? 1 / sums.xx : 0;
  const double growth = sums.xe * per_sum;
  const double left = std::max(0., centred(sample.errors).xx - growth * sums.xe);
  const auto unit = static_cast<double>(window.how.step.unit);
  trend.follows_result = std::abs(growth) > 8 * unit && growth * sums.xe > 36 * left / count;
  const bool is_all = std::min(growth * growth, (1 + growth) * (1 + growth)) * sums.xx > 4 * left;
  if (trend.follows_result && is_all) trend.factor = 1 + growth;

  const auto spread_of = [&](const Moments& of) { return of.xx - of.xs * of.xs * per_sum; };
  double mean_spread = 0;
  for (const Moments& of : sample.ranks) mean_spread += spread_of(centred(of)) / ranks;
  if (mean_spread <= 1e-6 * count / (ranks * ranks)) return trend;

  trend.could_hide = false;
  const double significant = std::sqrt(2 * std::log(1000 * ranks));
  double best_gain = 0;
  for (Index rank = 0; rank < window.ranks; ++rank) {
    const Moments of = centred(sample.ranks[rank]);
    const double spread = spread_of(of);
    const double together = of.xe - growth * of.xs;
    const double slope = together / spread;
    const double doubt = std::sqrt(std::max(0., left - slope * together) / (count - 3) / spread);
    // A rank whose values are small beside the others' changes little by going missing.
    if (wide && 16 * spread >= mean_spread && 1 - std::abs(slope) <= 3 * doubt)
      trend.could_hide = true;
    const bool may_be_absorbed = !wide && sample.ranks[rank].xx <= of.nonzero * 16 * unit * unit;
    // A mean may have counted one rank fewer or more, but else the others must be whole.
    const bool alone = std::abs(growth - slope * of.xs * per_sum) < 0.05 + 1 / (ranks - 1);
    const double gain = 2 * std::abs(together) - spread;
    if (!may_be_absorbed && alone && std::abs(std::abs(slope) - 1) < 0.35 &&
        std::abs(slope) > significant * doubt && gain > best_gain) {
      best_gain = gain;
      trend.suspect = {rank, slope < 0 ? 0 : 2};
    }
  }
  return trend;
}

}  // namespace vrank::oracle

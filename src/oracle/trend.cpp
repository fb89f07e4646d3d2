// Rounding errors are unrelated to any one rank's values, while a missing rank is the error. So a
// regression finds it even where it is far smaller than the bound. docs/verdicts.md has the method.
#include "window.hpp"

namespace vrank::oracle {
namespace {

constexpr double kFewestColumns = 16;

/// Sums over columns, of one rank's values x and the errors e. Both are in units of Σ|x|.
struct Moments {
  double x = 0;
  double xx = 0;
  double xe = 0;
  double nonzero = 0;
};

}  // namespace

Trend find_trend(const Window& window, std::span<const Range> parts) {
  if (!adds_floats(window.claim)) return {};
  const auto ranks = static_cast<double>(window.ranks);
  const Number factor = window.how.scale / (window.claim.op == "mean" ? ranks : 1);
  std::vector<Moments> moments(window.ranks);
  double count = 0;
  double wide = 0;
  double e = 0;
  double ee = 0;
  for (const Range part : parts) {
    window.for_each(part, [&](const Window::Column& column) {
      Number magnitude = 0;
      for (const Number value : column.values) magnitude += std::abs(value);
      const Number weight = 1 / magnitude;
      const auto error =
          static_cast<double>((column.got.got - column.expected.exact) / factor * weight);
      if (!std::isfinite(error * error) || !std::isfinite(magnitude)) return;
      count += 1;
      wide += 2 * column.expected.bound >= std::abs(factor) * magnitude / ranks ? 1 : 0;
      e += error;
      ee += error * error;
      for (Index rank = 0; rank < window.ranks; ++rank) {
        const auto x = static_cast<double>(column.values[rank] * weight);
        Moments& of = moments[rank];
        of = {of.x + x, of.xx + x * x, of.xe + x * error, of.nonzero + (x != 0 ? 1 : 0)};
      }
    });
  }
  // In most columns, an average rank's value is less than twice the bound.
  const bool bound_is_wide = 2 * wide > count;
  if (count < kFewestColumns) return {.could_hide = bound_is_wide};

  // Centred, because rounding can be biased where all values have one sign.
  const auto spread_of = [&](const Moments& of) { return of.xx - of.x * of.x / count; };
  double mean_spread = 0;
  for (const Moments& of : moments) mean_spread += spread_of(of) / ranks;
  const bool varies = mean_spread > 1e-6 * count / (ranks * ranks);
  Trend trend = {.could_hide = bound_is_wide && !varies};

  const double significant = std::sqrt(2 * std::log(1000 * ranks));
  const auto absorbed = static_cast<double>(4 * window.how.step.unit);
  double best_gain = 0;
  for (Index rank = 0; rank < window.ranks && varies; ++rank) {
    const Moments& of = moments[rank];
    const double spread = spread_of(of);
    const double together = of.xe - of.x * e / count;
    const double slope = together / spread;
    const double unexplained = std::max(0., ee - e * e / count - slope * together);
    const double doubt = std::sqrt(unexplained / (count - 2) / spread);
    // A rank whose values are small beside the others' changes little by going missing.
    if (bound_is_wide && 16 * spread >= mean_spread && 1 - std::abs(slope) <= 3 * doubt)
      trend.could_hide = true;
    const bool may_be_absorbed = !bound_is_wide && of.xx <= of.nonzero * absorbed * absorbed;
    const double gain = 2 * std::abs(together) - spread;
    if (!may_be_absorbed && std::abs(std::abs(slope) - 1) < 0.35 &&
        std::abs(slope) > significant * doubt && gain > best_gain) {
      best_gain = gain;
      trend.suspect = {rank, slope < 0 ? 0 : 2};
    }
  }
  return trend;
}

}  // namespace vrank::oracle

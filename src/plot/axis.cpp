#include "axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string_view>

namespace vrank::plot {
namespace {

constexpr double kMostTicks = 8;

/// Multiples of `step` from `low` to `high`.
std::vector<double> multiples(double low, double high, double step) {
  std::vector<double> all;
  const double first = std::ceil(low / step);
  for (int i = 0; i <= 2 * kMostTicks && (first + i) * step <= high; ++i)
    all.push_back((first + i) * step);
  return all;
}

/// 1, 2 or 5 times a power of ten.
double round_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double step : {decade, 2 * decade, 5 * decade}) {
    if (step >= least) return step;
  }
  return 10 * decade;
}

std::vector<double> even_ticks(double low, double high) {
  return multiples(low, high, round_step((high - low) / kMostTicks));
}

std::vector<double> decimal_ticks(double low, double high) {
  const double decades = high - low;
  if (decades < 0.8) return even_ticks(std::pow(10, low), std::pow(10, high));
  std::vector<double> all;
  for (const double exponent : multiples(low - 1, high, std::ceil(decades / kMostTicks))) {
    for (const double digit : {1, 2, 5}) {
      const double at = exponent + std::log10(digit);
      if (at >= low && at <= high && (digit == 1 || decades < 3))
        all.push_back(digit * std::pow(10, exponent));
    }
  }
  return all;
}

}  // namespace

bool holds(Scale scale, double value) {
  // Leaves room for the margins.
  constexpr double kMost = 1e280;
  return value <= kMost && value >= (scale == Scale::kLinear ? -kMost : 1 / kMost);
}

std::string label(Scale scale, double value) {
  if (scale == Scale::kBinary && value >= 1 && value < 0x1p60 && value == std::floor(value)) {
    std::string_view units = " KMGTP";
    for (; std::fmod(value, 1024) == 0; units.remove_prefix(1)) value /= 1024;
    return fmt::format("{:.0f}{}", value, units[0] == ' ' ? "" : units.substr(0, 1));
  }
  const bool whole = std::abs(value) >= 1e4 && std::abs(value) < 1e7;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:.5g}", value + 0.0);
}

Ruler::Ruler(Scale scale, const std::vector<double>& values) : scale_(scale) {
  std::vector<double> held;
  for (const double value : values) {
    if (holds(scale, value)) held.push_back(mapped(value));
  }
  if (held.empty()) return;
  const auto [low, high] = std::ranges::minmax(held);
  const bool flat = high - low <= 1e-3 * std::max({std::abs(low), std::abs(high), 1e-200});
  const double least = scale == Scale::kBinary ? 0.5 : scale == Scale::kLog ? 0.02 : 0;
  double margin = std::max(0.04 * (high - low), least);
  if (flat && scale == Scale::kLinear) margin = std::abs(low) < 1e-200 ? 1 : 0.1 * std::abs(low);
  low_ = low - margin;
  high_ = high + margin;
}

double Ruler::mapped(double value) const {
  if (scale_ == Scale::kLinear) return value;
  return scale_ == Scale::kLog ? std::log10(value) : std::log2(value);
}

double Ruler::place(double value) const {
  if (!holds(scale_, value)) return value < 1 ? 0 : 1;
  return (mapped(value) - low_) / (high_ - low_);
}

std::vector<double> Ruler::ticks() const {
  if (scale_ == Scale::kLinear) return even_ticks(low_, high_);
  if (scale_ == Scale::kLog) return decimal_ticks(low_, high_);
  std::vector<double> all = multiples(low_, high_, round_step(std::max(1.0, (high_ - low_) / 9)));
  for (double& tick : all) tick = std::exp2(tick);
  return all;
}

}  // namespace vrank::plot

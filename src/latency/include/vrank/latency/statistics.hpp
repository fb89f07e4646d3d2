#pragma once

#include <algorithm>
#include <vector>

#include <vrank/portable.hpp>

namespace vrank::latency {

/// Of one value or more.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2] / 2 + values[values.size() / 2] / 2;
}

/// The least value that 99% of the values do not exceed.
inline double percentile_99(std::vector<double> values) {
  std::ranges::sort(values);
  return values[ceil_div<std::size_t>(99 * values.size(), 100) - 1];
}

}  // namespace vrank::latency

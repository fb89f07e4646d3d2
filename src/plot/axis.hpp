// Where values lie along one axis, and how they are written.
#pragma once

#include <string>
#include <vector>

#include <vrank/plot/chart.hpp>

namespace vrank::plot {

bool holds(Scale scale, double value);

/// Short, with four or five digits; a whole number on a binary axis is exact.
std::string label(Scale scale, double value);

class Ruler {
 public:
  /// Spans those of the values that the scale holds.
  Ruler(Scale scale, const std::vector<double>& values);

  /// From 0 to 1. A value that the scale does not hold is at the nearer end, and NaN at 1.
  [[nodiscard]] double place(double value) const;

  [[nodiscard]] std::vector<double> ticks() const;

 private:
  [[nodiscard]] double mapped(double value) const;

  Scale scale_;
  double low_ = 0;  // both mapped
  double high_ = 1;
};

}  // namespace vrank::plot

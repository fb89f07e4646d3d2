// A line chart, as data. Every string is plain text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace vrank::plot {

enum class Scale : std::uint8_t {
  kLinear,
  kLog,     ///< ticks at powers of ten
  kBinary,  ///< logarithmic too, with ticks at powers of two: 512, 1K, 2K
};

struct Axis {
  std::string title;
  std::string unit;  ///< follows the title, and each value on hover
  Scale scale = Scale::kLog;
};

/// A `y` that the axis cannot hold (0 on a log axis, or one that is not finite) is marked at the
/// edge. Points with such an `x` are counted below the chart.
struct Point {
  double x = 0;
  double y = 0;
  std::string note;  ///< follows the value on hover
  bool flagged = false;
};

struct Series {
  std::string name;
  std::vector<Point> points;  ///< in any order
};

struct Chart {
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  std::optional<double> reference;  ///< a `y` at which a line is ruled
  std::string flag = "flagged";     ///< what the legend calls a flagged point
};

}  // namespace vrank::plot

#include "svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "assets.hpp"
#include "axis.hpp"
#include "escape.hpp"

namespace vrank::plot {
namespace {

constexpr double kWidth = 520;
constexpr double kHeight = 340;
constexpr double kLeft = 72;
constexpr double kRight = kWidth - 12;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 44;

/// Each name's place in the legend.
using Numbers = std::map<std::string, std::size_t>;

/// When the colours run out, they return with dashes.
std::string style_of(std::size_t number) {
  return fmt::format(R"(class="series c{} d{}" data-series="{}")", number % kColours,
                     number / kColours % kDashes, number);
}

std::string with_unit(const Axis& axis, double value) {
  return label(axis.scale, value) + (axis.unit.empty() ? "" : " " + axis.unit);
}

std::string title_of(const Axis& axis) {
  return escape(axis.unit.empty() ? axis.title : fmt::format("{} ({})", axis.title, axis.unit));
}

std::string flag_at(double x, double y) {
  return fmt::format(R"(<path class="flag" d="M{:.1f} {:.1f}l10 10m0-10l-10 10"/>)", x - 5, y - 5);
}

std::vector<double> values_of(const Chart& chart, double Point::* coordinate) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      if (holds(chart.x.scale, point.x)) values.push_back(point.*coordinate);
    }
  }
  if (chart.reference && coordinate == &Point::y) values.push_back(*chart.reference);
  return values;
}

class Figure {
 public:
  explicit Figure(const Chart& chart) : chart_(chart) {}

  std::string draw(const Numbers& numbers) {
    std::string svg = frame();
    for (const Series& series : chart_.series) svg += line(series, numbers.at(series.name));
    const std::string remark =
        left_out_ == 0
            ? ""
            : fmt::format("<small>Not drawn: {} with no place on the {} axis, such as 0.</small>",
                          left_out_ == 1 ? "1 point" : fmt::format("{} points", left_out_),
                          escape(chart_.x.title));
    return fmt::format(
        "<figure><figcaption>{0}</figcaption>"
        R"(<svg viewBox="0 0 {1} {2}" role="img" aria-label="{0}">)"
        "\n{3}</svg>{4}</figure>\n",
        escape(chart_.title), kWidth, kHeight, svg, remark);
  }

 private:
  [[nodiscard]] double across(double x) const { return kLeft + x_.place(x) * (kRight - kLeft); }
  [[nodiscard]] double down(double y) const { return kBottom - y_.place(y) * (kBottom - kTop); }

  [[nodiscard]] std::string frame() const {
    std::string grid;
    std::string labels;
    for (const double tick : x_.ticks()) {
      grid += fmt::format("M{:.1f} {}V{}", across(tick), kTop, kBottom);
      labels += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", across(tick), kBottom + 17,
                            label(chart_.x.scale, tick));
    }
    for (const double tick : y_.ticks()) {
      grid += fmt::format("M{} {:.1f}H{}", kLeft, down(tick), kRight);
      labels += fmt::format(R"(<text class="y" x="{}" y="{:.1f}">{}</text>)", kLeft - 6,
                            down(tick) + 4, label(chart_.y.scale, tick));
    }
    std::string rules = fmt::format("M{} {}V{}H{}", kLeft, kTop, kBottom, kRight);
    if (chart_.reference)
      rules += fmt::format("M{} {:.1f}H{}", kLeft, down(*chart_.reference), kRight);
    return fmt::format(
        R"(<path class="grid" d="{}"/><path class="rule" d="{}"/>{}<text x="{}" y="{}">{}</text>)"
        R"svg(<text transform="translate(12 {})rotate(-90)">{}</text>)svg"
        "\n",
        grid, rules, labels, (kLeft + kRight) / 2, kHeight - 6, title_of(chart_.x),
        (kTop + kBottom) / 2, title_of(chart_.y));
  }

  std::string line(const Series& series, std::size_t number) {
    std::vector<Point> points = series.points;
    left_out_ +=
        std::erase_if(points, [&](const Point& point) { return !holds(chart_.x.scale, point.x); });
    std::ranges::stable_sort(points, {}, &Point::x);
    std::string path;
    std::string marks;
    bool joined = false;
    for (const Point& point : points) {
      const double x = across(point.x);
      const double y = down(point.y);
      const bool held = holds(chart_.y.scale, point.y);
      if (held) path += fmt::format("{}{:.1f} {:.1f}", joined ? 'L' : 'M', x, y);
      joined = held;
      const std::string hover = fmt::format(
          "{}\n{}{}{}{}", with_unit(chart_.x, point.x), with_unit(chart_.y, point.y),
          point.flagged ? ", " + chart_.flag : "", point.note.empty() ? "" : ", ", point.note);
      marks +=
          fmt::format(R"(<circle {}cx="{:.1f}" cy="{:.1f}" r="2.5"><title>{}</title></circle>)",
                      held ? "" : R"(class="off" )", x, y, escape(hover));
      if (point.flagged) marks += flag_at(x, y);
    }
    return fmt::format("<g {}><path class=\"line\" d=\"{}\"/>{}</g>\n", style_of(number), path,
                       marks);
  }

  const Chart& chart_;
  Ruler x_{chart_.x.scale, values_of(chart_, &Point::x)};
  Ruler y_{chart_.y.scale, values_of(chart_, &Point::y)};
  std::size_t left_out_ = 0;
};

std::string swatch(std::string_view drawing) {
  return fmt::format(R"(<svg viewBox="0 0 26 14" aria-hidden="true">{}</svg>)", drawing);
}

}  // namespace

std::string draw(const std::vector<Chart>& charts) {
  Numbers numbers;
  std::string legend;
  std::set<std::string> marks;
  for (const Chart& chart : charts) {
    for (const Series& series : chart.series) {
      if (const auto [entry, added] = numbers.emplace(series.name, numbers.size()); added) {
        legend += fmt::format("<button {}>{}{}</button>", style_of(entry->second),
                              swatch(R"(<path class="line" d="M0 7H26"/>)"), escape(series.name));
      }
      for (const Point& point : series.points) {
        if (!holds(chart.x.scale, point.x)) continue;
        if (point.flagged) marks.insert(swatch(flag_at(13, 7)) + escape(chart.flag));
        if (!holds(chart.y.scale, point.y))
          marks.insert(swatch(R"(<circle class="off" cx="13" cy="7" r="3"/>)") + "off the scale");
      }
    }
  }
  for (const std::string& mark : marks) legend += fmt::format("<span>{}</span>", mark);
  std::string figures;
  for (const Chart& chart : charts) figures += Figure(chart).draw(numbers);
  return fmt::format(
      "<section><div class=\"legend\">{}</div>\n<div class=\"charts\">\n{}</div></section>\n",
      legend, figures);
}

}  // namespace vrank::plot

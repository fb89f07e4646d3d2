// One HTML page that needs no other file. Every string given to it is shown as text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <vrank/plot/chart.hpp>

namespace vrank::plot {

using Table = std::vector<std::vector<std::string>>;

/// Parts appear in the order of the calls.
class Page {
 public:
  explicit Page(std::string_view title);

  void heading(std::string_view text);
  void paragraph(std::string_view text);

  /// A box that stands out. Adds nothing if there are no items.
  void warnings(std::string_view title, const std::vector<std::string>& items);

  /// Side by side, under one legend: series of one name have one colour.
  void charts(const std::vector<Chart>& charts);

  /// The first row is the header. `right` marks the columns of numbers with 'r'. With `folded`, the
  /// table opens on a click on that text.
  void table(const Table& rows, std::string_view right, std::string_view folded = {});

  [[nodiscard]] std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace vrank::plot

// Measurements as text. The columns are fixed, so that each row can be printed as it comes.
#pragma once

#include <string>

#include <vrank/latency/bench.hpp>

namespace vrank::latency {

class TextTable {
 public:
  TextTable(const problems::Problem& problem, const Bench& bench, const BenchOptions& options);

  /// Each of its lines starts with '#'.
  [[nodiscard]] const std::string& header() const { return header_; }
  [[nodiscard]] std::string row(const Measurement& measurement) const;

 private:
  struct Cell {
    std::string_view name;
    std::string_view unit;
    int width;  ///< below 0 for text, which goes to the left
    std::string value;
  };
  [[nodiscard]] std::vector<Cell> cells(const Measurement& measurement) const;
  static std::string line(const std::vector<Cell>& cells, char first);

  bool skew_ = false;  // whether there is such a column
  bool launch_ = false;
  bool ratio_ = false;
  bool in_place_ = false;
  std::string header_;
};

}  // namespace vrank::latency

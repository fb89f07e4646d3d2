// Several files of measurements side by side, and against a baseline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <vrank/report/records.hpp>

namespace vrank::report {

/// Records that differ in size alone.
struct Series {
  std::string name;       ///< what tells it from the others of its collective
  std::string full_name;  ///< with the collective
  std::vector<Record> records;
  bool baseline = false;
};

/// One size of a series against the baseline. Repeats, on either side, count by their median.
struct Ratio {
  std::size_t series = 0;
  std::size_t baseline = 0;  ///< a series too
  Index bytes = 0;
  bool in_place = false;
  double time_us = 0;
  double baseline_us = 0;
  bool alike = false;  ///< nothing that both sides state about the run differs

  [[nodiscard]] double value() const { return time_us / baseline_us; }
};

enum class Outcome : std::uint8_t { kPassed, kFailed, kIncomplete };

struct Gate {
  Outcome outcome = Outcome::kPassed;
  double percent = 0;
  Index compared = 0;
  std::vector<Ratio> slower;  ///< the worst first
  Index wrong = 0;            ///< rows with wrong results
  Index not_in_baseline = 0;
  Index only_in_baseline = 0;
  Index stop_early = 0;  ///< series whose baseline goes on to larger sizes
};

struct ReportRequest {
  std::vector<std::string> files;
  ReadOptions options;
  std::optional<std::string> baseline;  ///< a file; else a system, a backend or a backend/route
  std::optional<double> fail_above;     ///< percent
};

struct Report {
  std::vector<Record> records;  ///< of the files, in their order
  Index runs = 0;
  std::vector<std::string> notes;
  std::vector<Series> series;  ///< those of the baseline too
  std::vector<Ratio> ratios;
  std::optional<Gate> gate;
};

/// Throws an InputError if a file is missing, there is no row, or a gate compares nothing.
Report make_report(const ReportRequest& request);

struct Summary {
  std::vector<std::vector<std::string>> rows;  ///< a header, and a row for each series
  std::string_view right;                      ///< marks the columns of numbers with 'r'
};
Summary summarise(const Report& report);

/// The outcome of the report's gate, and then a line for each regression.
std::vector<std::string> gate_lines(const Report& report);

std::string to_html(const Report& report);
std::string to_json(const Report& report);

}  // namespace vrank::report

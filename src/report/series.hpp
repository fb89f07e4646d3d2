// Grouping records into series, and comparing those.
#pragma once

#include <array>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include <vrank/report/report.hpp>

namespace vrank::report {

/// Adds the records' series, in the order in which they first appear.
void add_series(std::span<const Record> records, bool baseline, std::vector<Series>& all);
void name_series(std::vector<Series>& all);

std::string collective_title(const Record& record);

/// Such as "2 x 8 ranks".
std::string ranks_text(const Record& record);

/// Why the times of a series do not stand for real hardware, and how many results are wrong.
std::string caveats(const Series& series);

/// What two runs must share for one to be a regression of the other; the weightiest first.
using Conditions = std::array<std::string, 8>;

/// A system, a collective and conditions. Records of one subject and size are repeats.
using Subject = std::tuple<std::string, std::string, Conditions>;
Subject subject_of(const Record& record);

/// The first of the conditions that both state, and in which they differ, with both values.
std::string conflict(const Record& record, const Record& baseline);

/// A system's name, told from its namesake in another file.
std::string qualified(const std::string& system, const std::string& file);

/// Ratios for every size above 0 at which the baseline has the collective.
std::vector<Ratio> compare(const std::vector<Series>& all);

/// `whole` says that no row or run of the files was lost.
Gate judge(const Report& report, double percent, bool whole);

}  // namespace vrank::report

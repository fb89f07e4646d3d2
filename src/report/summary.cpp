// A report in few words, for the terminal and for the page.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <vrank/latency/sizes.hpp>

#include "series.hpp"

namespace vrank::report {
namespace {

/// Of the series' ratios, out of place: their geometric mean, and the largest with its size.
std::pair<std::string, std::string> mean_and_worst(const Report& report, std::size_t series) {
  double sum = 0;
  double count = 0;
  const Ratio* worst = nullptr;
  for (const Ratio& ratio : std::ranges::equal_range(report.ratios, series, {}, &Ratio::series)) {
    if (ratio.in_place) continue;
    sum += std::log(ratio.value());
    ++count;
    if (worst == nullptr || ratio.value() > worst->value()) worst = &ratio;
  }
  if (worst == nullptr) return {"-", "-"};
  return {fmt::format("{:.3f}", std::exp(sum / count)),
          fmt::format("{:.2f} at {}", worst->value(), latency::size_text(worst->bytes))};
}

}  // namespace

Summary summarise(const Report& report) {
  std::vector<std::vector<std::string>> table = {{"collective", "series", "rows", "sizes",
                                                  "first size us", "best busbw GB/s",
                                                  "time / baseline", "worst", ""}};
  for (std::size_t i = 0; i < report.series.size(); ++i) {
    const Series& series = report.series[i];
    const Record* first = series.records.data();
    Index last = 0;
    std::optional<double> best;
    for (const Record& record : series.records) {
      if (record.bytes > 0 && (first->bytes == 0 || record.bytes < first->bytes)) first = &record;
      last = std::max(last, record.bytes);
      best = std::max(best, bus_bandwidth(record));
    }
    const auto [mean, worst] = mean_and_worst(report, i);
    table.push_back(
        {collective_title(*first), series.name, std::to_string(series.records.size()),
         fmt::format("{} to {}", latency::size_text(first->bytes), latency::size_text(last)),
         fmt::format("{:.2f}", first->time_us), best ? fmt::format("{:.2f}", *best) : "-", mean,
         worst, caveats(series)});
  }
  if (!report.ratios.empty()) return {table, "llrrrrrr"};
  for (auto& row : table) row.erase(row.end() - 3, row.end() - 1);
  return {table, "llrrrr"};
}

std::vector<std::string> gate_lines(const Report& report) {
  const Gate& gate = *report.gate;
  const char* outcome = gate.outcome == Outcome::kPassed   ? "passed"
                        : gate.outcome == Outcome::kFailed ? "FAILED"
                                                           : "undecided, since rows were lost";
  std::vector<std::string> lines = {
      fmt::format("{}: {} of {} times are over {}% above the baseline", outcome, gate.slower.size(),
                  gate.compared, gate.percent)};
  const auto count = [&](const char* what, Index number) {
    if (number > 0) lines.push_back(fmt::format("{}: {}", what, number));
  };
  count("rows with wrong results", gate.wrong);
  count("times that the baseline lacks", gate.not_in_baseline);
  count("times that only the baseline has", gate.only_in_baseline);
  count("series that stop before the baseline's last size", gate.stop_early);
  for (const Ratio& ratio : gate.slower) {
    lines.push_back(fmt::format("{}, {} bytes{}: {:.2f} us against {:.2f} us, +{:.1f}%",
                                report.series[ratio.series].full_name, ratio.bytes,
                                ratio.in_place ? " in place" : "", ratio.time_us, ratio.baseline_us,
                                100 * (ratio.value() - 1)));
  }
  return lines;
}

}  // namespace vrank::report

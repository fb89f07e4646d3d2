// A report as one HTML page.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <vrank/plot/page.hpp>

#include "series.hpp"

namespace vrank::report {
namespace {

/// The series that share a row of charts, by their numbers.
struct Section {
  std::string title;
  std::vector<std::size_t> members;
};

/// One for each collective; where that would be crowded, for each number of ranks too.
std::vector<Section> sections_of(const std::vector<Series>& all) {
  constexpr int kCrowded = 12;
  std::map<std::string, int> sizes;
  for (const Series& series : all) ++sizes[series.records[0].collective];
  std::map<std::tuple<std::string, Index, Index>, Section> sorted;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Record& record = all[i].records[0];
    const bool split = sizes[record.collective] > kCrowded && record.ranks > 0;
    Section& section =
        sorted[{record.collective, split ? record.ranks : 0, split ? record.nodes : 0}];
    section.title = collective_title(record) + (split ? ", " + ranks_text(record) : "");
    section.members.push_back(i);
  }
  std::vector<Section> sections;
  sections.reserve(sorted.size());
  for (auto& [key, section] : sorted) sections.push_back(std::move(section));
  return sections;
}

std::string details_of(const Record& record) {
  std::string text;
  const auto add = [&](const char* name, std::optional<double> time) {
    if (time) text += fmt::format("{}{} {:.2f} µs", text.empty() ? "" : ", ", name, *time);
  };
  add("p99", record.p99_us);
  add("in place", record.in_place_time_us);
  add("skew", record.skew_us);
  add("launch", record.launch_us);
  return text;
}

std::vector<plot::Chart> charts_of(const Report& report, const Section& section) {
  const plot::Axis size = {"size", "bytes", plot::Scale::kBinary};
  std::vector<plot::Chart> charts = {
      {.title = "Latency", .x = size, .y = {"time", "µs"}, .flag = "wrong result"},
      {.title = "Bus bandwidth", .x = size, .y = {"busbw", "GB/s"}, .flag = "wrong result"},
      {.title = "Time against the baseline", .x = size, .y = {"ratio", "×"}, .reference = 1}};
  for (const std::size_t member : section.members) {
    const Series& series = report.series[member];
    const std::string warning = caveats(series);
    const std::string name = warning.empty() ? series.name : series.name + " [" + warning + "]";
    for (plot::Chart& chart : charts) chart.series.push_back({.name = name});
    const auto add = [&](std::size_t chart, Index bytes, double y, std::string note, bool wrong) {
      charts[chart].series.back().points.push_back(
          {static_cast<double>(bytes), y, std::move(note), wrong});
    };
    for (const Record& record : series.records) {
      add(0, record.bytes, record.time_us, details_of(record), record.is_wrong());
      if (const auto busbw = bus_bandwidth(record); busbw && record.bytes > 0)
        add(1, record.bytes, *busbw, "", record.is_wrong());
    }
    for (const Ratio& ratio : std::ranges::equal_range(report.ratios, member, {}, &Ratio::series)) {
      if (!ratio.in_place)
        add(2, ratio.bytes, ratio.value(), "against " + report.series[ratio.baseline].name, false);
    }
  }
  std::erase_if(charts, [](const plot::Chart& chart) {
    return std::ranges::all_of(chart.series, [](const auto& line) { return line.points.empty(); });
  });
  return charts;
}

plot::Table setups_of(const Report& report, const Section& section) {
  plot::Table table = {
      {"series", "ranks", "dtype", "op", "cache", "GPU", "CPU", "library", "measured by"}};
  for (const std::size_t member : section.members) {
    const Record& record = report.series[member].records[0];
    const bool bare_version = record.library.empty() && !record.nccl_version.empty();
    table.push_back({report.series[member].name, ranks_text(record), record.dtype, record.op,
                     record.cache, record.gpu, record.cpu,
                     bare_version ? "NCCL " + record.nccl_version : record.library, record.tool});
  }
  return table;
}

plot::Table values_of(const Report& report, const Section& section) {
  const auto figure = [](std::optional<double> value) {
    return value ? fmt::format("{:.2f}", *value) : "";
  };
  const auto count = [](std::optional<Index> value) { return value ? std::to_string(*value) : ""; };
  plot::Table table = {
      {"series", "bytes", "time µs", "busbw GB/s", "wrong", "in place µs", "wrong in place"}};
  for (const std::size_t member : section.members) {
    for (const Record& record : report.series[member].records) {
      table.push_back({report.series[member].name, count(record.bytes), figure(record.time_us),
                       figure(bus_bandwidth(record)), count(record.wrong),
                       figure(record.in_place_time_us), count(record.in_place_wrong)});
    }
  }
  return table;
}

}  // namespace

std::string to_html(const Report& report) {
  plot::Page page("Collective latencies");
  page.paragraph(
      "Times are out of place; size and bus bandwidth are as in nccl-tests. Point at a chart for "
      "its values, and click on a name to hide its line.");
  if (report.gate && report.gate->outcome == Outcome::kPassed) {
    for (const std::string& line : gate_lines(report)) page.paragraph(line);
  } else if (report.gate) {
    page.warnings("Regression gate", gate_lines(report));
  }
  std::vector<std::string> cautions;
  for (const Series& series : report.series) {
    if (const std::string text = caveats(series); !text.empty())
      cautions.push_back(fmt::format("{}: {}", series.full_name, text));
  }
  page.warnings("Do not take these at face value", cautions);
  page.warnings("Notes on the files", report.notes);
  constexpr std::size_t kMostUnfolded = 16;
  const Summary summary = summarise(report);
  page.table(summary.rows, summary.right, report.series.size() > kMostUnfolded ? "Summary" : "");
  for (const Section& section : sections_of(report.series)) {
    page.heading(section.title);
    page.charts(charts_of(report, section));
    page.table(setups_of(report, section), "", "Set-ups");
    page.table(values_of(report, section), "lrrrrrr", "Values");
  }
  return page.html();
}

}  // namespace vrank::report

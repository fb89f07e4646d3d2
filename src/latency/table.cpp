#include <vrank/latency/table.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vrank/text.hpp>

namespace vrank::latency {
namespace {

constexpr int kTimeWidth = 9;

std::string figure(std::optional<double> value) {
  if (!value) return "-";
  return fmt::format("{:.{}f}", *value, *value < 1e5 ? 2 : 0);
}

std::string wrong_of(const Timing& timing) {
  return timing.finding ? std::to_string(timing.finding->wrong) : "N/A";
}

std::string caveats_of(const Measurement& measurement) {
  const Hardware& hardware = measurement.contender->hardware;
  std::vector<std::string_view> all;
  if (measurement.verdict() >= oracle::Verdict::kUndecided)
    all.push_back(name_of(measurement.verdict()));
  if (hardware.shared_gpu) all.emplace_back("shared GPU");
  if (hardware.oversubscribed) all.emplace_back("oversubscribed");
  return fmt::format("{}", fmt::join(all, ", "));
}

std::string setup_of(const Contender& contender) {
  const Hardware& hardware = contender.hardware;
  std::string text = fmt::format("# {}: ", contender.name);
  if (contender.route) {
    text += fmt::format("{}, {} on {}; ", hardware.library, counted(hardware.processes, "process"),
                        counted(hardware.nodes, "node"));
  }
  if (!hardware.gpu.empty()) {
    text += fmt::format("{}, CUDA {} on a driver for {}; ", hardware.gpu, hardware.cuda_runtime,
                        hardware.cuda_driver);
  }
  if (!hardware.cpu.empty()) text += hardware.cpu + ", ";
  text += counted(hardware.cores, "core") + '\n';
  if (hardware.shared_gpu)
    text += "#   shared GPU: ranks take turns on it, so their times say nothing of a cluster\n";
  if (hardware.oversubscribed)
    text += "#   oversubscribed: processes take turns on the cores, and their times show that\n";
  return text;
}

}  // namespace

TextTable::TextTable(const problems::Problem& problem, const Bench& bench,
                     const BenchOptions& options)
    : ratio_(bench.contenders().size() > 1) {
  const problems::Summary& summary = problem.summary();
  const std::string groups = summary.group_ranks == summary.ranks
                                 ? ""
                                 : fmt::format(" in groups of {}", summary.group_ranks);
  header_ =
      fmt::format("# {}: {}{}{}, {}, {}{}; {} after {} to warm up, {} cache\n",
                  bench.contenders()[0].hardware.tool, summary.name, summary.op.empty() ? "" : " ",
                  summary.op, name_of(summary.dtype), counted(summary.ranks, "rank"), groups,
                  counted(options.iterations, "call"), options.warmup, options.cache());
  std::string_view described;
  for (const Contender& contender : bench.contenders()) {
    if (contender.name != described) header_ += setup_of(contender);
    described = contender.name;
    skew_ |= contender.route.has_value();
    launch_ |= contender.backend->kind().on_gpu;
    in_place_ |= options.in_place && problem.runs_in_place(*contender.backend);
  }

  std::vector<Cell> heads = cells({.contender = bench.contenders().data()});
  const auto head_line = [&](auto text_of) {
    for (Cell& cell : heads) cell.value = text_of(cell);
    header_ += line(heads, '#');
  };
  header_ += "#\n";
  int times = 0;
  head_line([&](const Cell& cell) {
    return cell.name != "time" ? "" : ++times == 1 ? "out-of-place" : "in-place";
  });
  head_line([](const Cell& cell) { return cell.name; });
  head_line([](const Cell& cell) { return cell.unit; });
}

std::string TextTable::row(const Measurement& measurement) const {
  return line(cells(measurement), ' ');
}

std::vector<TextTable::Cell> TextTable::cells(const Measurement& measurement) const {
  const Contender& contender = *measurement.contender;
  const Timing& out = measurement.out_of_place;
  std::vector<Cell> all = {
      {"size", "(B)", 11, std::to_string(measurement.bytes)},
      {"backend", "", -7, std::string(contender.name)},
      {"route", "", -7, contender.route ? std::string(name_of(*contender.route)) : "-"},
      {"time", "(us)", 12, figure(out.time_us)},
      {"p99", "(us)", kTimeWidth, figure(out.p99_us)}};
  if (skew_) all.push_back({"skew", "(us)", 8, figure(out.skew_us)});
  if (launch_) all.push_back({"launch", "(us)", 7, figure(out.launch_us)});
  const auto add_results = [&](const std::optional<Timing>& timing) {
    all.push_back({"algbw", "(GB/s)", 7, timing ? figure(timing->algbw) : "-"});
    all.push_back({"busbw", "(GB/s)", 7, timing ? figure(timing->busbw) : "-"});
    all.push_back({"#wrong", "", 6, timing ? wrong_of(*timing) : "-"});
  };
  add_results(out);
  if (ratio_) all.push_back({"ratio", "", 7, figure(measurement.ratio)});
  if (const auto& in = measurement.in_place; in_place_) {
    all.push_back({"time", "(us)", 11, in ? figure(in->time_us) : "-"});
    add_results(in);
  }
  all.push_back({"", "", -1, caveats_of(measurement)});
  return all;
}

std::string TextTable::line(const std::vector<Cell>& cells, char first) {
  std::string text(1, first);
  for (const Cell& cell : cells) {
    text += cell.width < 0 ? fmt::format("  {:<{}}", cell.value, -cell.width)
                           : fmt::format(" {:>{}}", cell.value, cell.width);
  }
  return text.erase(text.find_last_not_of(' ') + 1) + '\n';
}

}  // namespace vrank::latency

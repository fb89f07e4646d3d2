#include <fmt/format.h>

#include <map>

#include <vrank/files/text_file.hpp>
#include <vrank/plot/page.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using diagnosis::DriftRow;

struct AtRanks {
  Index ranks;
  diagnosis::Drift drift;
};
using Drifts = std::vector<AtRanks>;

std::string divide_of(const DriftRow& row) {
  return row.divide == Divide::kNever ? "-" : std::string(diagnosis::name_of(row.divide));
}

std::string options_of(const DriftRow& row) {
  return fmt::format("--order {} --accumulate {}{}", row.order, name_of(row.accumulate),
                     row.divide == Divide::kNever ? "" : " --divide " + divide_of(row));
}

/// What the precision of the steps does, and how much the order then matters.
std::string errors_by_precision(const diagnosis::Drift& drift) {
  std::map<DType, std::vector<DriftRow>> by_precision;
  for (const DriftRow& row : drift.rows) {
    if (std::isfinite(row.rms_rel_error)) by_precision[row.accumulate].push_back(row);
  }
  std::string text;
  for (const auto& [precision, rows] : by_precision) {
    const auto [least, most] = std::ranges::minmax(rows, {}, &DriftRow::rms_rel_error);
    if (rows.size() == 1) continue;
    text += fmt::format(" With steps in {}, the rms error is ", name_of(precision));
    text += most.rms_rel_error <= 1.1 * least.rms_rel_error
                ? fmt::format("{:.2g} in every order.", most.rms_rel_error)
                : fmt::format("from {:.2g} ({}) to {:.2g} ({}).", least.rms_rel_error, least.order,
                              most.rms_rel_error, most.order);
  }
  return text;
}

std::string advice(const AtRanks& at) {
  const diagnosis::Drift& drift = at.drift;
  std::string text = fmt::format("At {} ranks, ", at.ranks);
  text += drift.cheapest
              ? fmt::format("the cheapest way with an rms error within {:.2g} is {}.",
                            drift.tolerance, options_of(drift.rows[*drift.cheapest]))
              : fmt::format("no way keeps the rms error within {:.2g} without an overflow.",
                            drift.tolerance);
  if (drift.best && drift.best != drift.cheapest) {
    const DriftRow& best = drift.rows[*drift.best];
    text +=
        fmt::format(" The least error, {:.2g}, takes {}.", best.rms_rel_error, options_of(best));
  }
  if (drift.unmeasured > 0)
    text += fmt::format(" {} elements are left out: their input or sum is not finite.",
                        drift.unmeasured);
  return text;
}

plot::Table table_of(const Drifts& drifts) {
  plot::Table rows = {{"ranks", "order", "accumulate", "divide", "max error", "rms error",
                       "overflowed", "underflowed"}};
  for (const auto& [ranks, drift] : drifts) {
    for (const DriftRow& row : drift.rows) {
      rows.push_back({std::to_string(ranks), row.order, std::string(name_of(row.accumulate)),
                      divide_of(row), fmt::format("{:.2e}", row.max_rel_error),
                      fmt::format("{:.2e}", row.rms_rel_error), std::to_string(row.overflowed),
                      std::to_string(row.underflowed)});
    }
  }
  return rows;
}
constexpr std::string_view kNumberColumns = "rlllrrrr";

Json as_json(const Drifts& drifts) {
  Json document = {{"rows", Json::array()},
                   {"cheapest", Json::array()},
                   {"best", Json::array()},
                   {"tolerance", drifts[0].drift.tolerance}};
  for (const auto& [ranks, drift] : drifts) {
    for (const DriftRow& row : drift.rows) {
      document["rows"].push_back(
          {{"ranks", ranks},
           {"order", row.order},
           {"accumulate", name_of(row.accumulate)},
           {"divide", row.divide == Divide::kNever ? Json() : Json(divide_of(row))},
           {"max_rel_error", to_json(row.max_rel_error)},
           {"rms_rel_error", to_json(row.rms_rel_error)},
           {"overflowed", row.overflowed},
           {"underflowed", row.underflowed},
           {"unmeasured", drift.unmeasured}});
      const std::size_t number = &row - drift.rows.data();
      if (drift.cheapest == number) document["cheapest"].push_back(document["rows"].back());
      if (drift.best == number) document["best"].push_back(document["rows"].back());
    }
  }
  return document;
}

/// A chart for each precision and place of division, and in it a line for each order.
std::string as_page(const Drifts& drifts, const std::string& heading) {
  std::map<DType, std::map<Divide, plot::Chart>> charts;
  for (const auto& [ranks, drift] : drifts) {
    for (const DriftRow& row : drift.rows) {
      plot::Chart& chart = charts[row.accumulate][row.divide];
      chart.title = "Steps " + diagnosis::describe_steps(row.accumulate, row.divide);
      chart.x = {"ranks", "", plot::Scale::kBinary};
      chart.y = {"relative rms error", ""};
      chart.reference = drift.tolerance;
      chart.flag = "some elements overflowed";
      auto line = std::ranges::find(chart.series, row.order, &plot::Series::name);
      if (line == chart.series.end()) line = chart.series.insert(line, {row.order});
      line->points.push_back(
          {static_cast<double>(ranks), row.rms_rel_error,
           fmt::format("{} overflowed, {} underflowed", row.overflowed, row.underflowed),
           row.overflowed > 0});
    }
  }
  plot::Page page(heading);
  page.paragraph(
      "The error of each way against the exact result. The ruled line is the tolerance. " +
      advice(drifts.back()));
  for (const auto& [precision, by_division] : charts) {
    std::vector<plot::Chart> row;
    for (const auto& [place, chart] : by_division) row.push_back(chart);
    page.charts(row);
  }
  page.table(table_of(drifts), kNumberColumns, "All figures");
  return page.html();
}

std::vector<std::optional<Index>> rank_counts(const std::vector<std::string>& words) {
  std::vector<std::optional<Index>> counts;
  for (const std::string& word : words) {
    const std::size_t colon = word.find(':');
    const Index first = parse_count("--ranks", word.substr(0, colon));
    const Index last =
        colon == std::string::npos ? first : parse_count("--ranks", word.substr(colon + 1));
    if (first < 1 || last < first || last > kMaxRanks)
      throw InputError(fmt::format(
          "--ranks: {} is not a count from 1 to {}, or a rising range of them", word, kMaxRanks));
    for (Index count = first; count < last; count = ceil_power(count + 1))
      counts.emplace_back(count);
    counts.emplace_back(last);
  }
  if (counts.empty()) counts.emplace_back();
  return counts;
}

class DriftCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    declare_request(parser, request_, Scope::kSums, &rank_counts_);
    declare_distribution(parser, request_);
    parser.list("--order", "A,B", "Built-in orders, or files from vrank learn [the built-in ones]",
                [&](const std::string& name) { options_.orders.push_back(name); });
    parser.list("--accumulate", "A,B", "Precisions of the steps [the data's, and the wider ones]",
                [&](const std::string& name) { options_.accumulate.push_back(parse_dtype(name)); });
    parser.list(
        "--divide", "A,B", "Of a mean: after, before, reciprocal [all]",
        [&](const std::string& name) { options_.divide.push_back(diagnosis::parse_divide(name)); });
    parser.real("--tolerance", "X", options_.tolerance,
                "The relative rms error that is still accurate [the dtype's epsilon]");
    parser.text("--backend", "NAME", backend_, "cpu, cuda or auto [auto]");
    parser.text("-o,--output", "FILE", output_,
                "Draw the errors against the rank count, as an HTML page");
    parser.flag("--json", json_, "Print one JSON document");
  }

  int execute(const Invocation& /*invocation*/) override {
    if (request_.mesh) throw InputError("drift takes no --mesh; give the ranks of one group");
    if (output_ && !output_->ends_with(".html") && !output_->ends_with(".htm"))
      throw InputError(fmt::format("{}: drift writes a page, whose name ends in .html", *output_));
    if (output_) files::check_text_writable(*output_);
    std::vector<std::unique_ptr<problems::Problem>> problems;
    Index bytes = 0;
    for (const auto& ranks : rank_counts(rank_counts_)) {
      request_.ranks = ranks;
      bytes += problems.emplace_back(problems::make_problem(request_))->summary().input_bytes;
    }
    const problems::Summary& summary = problems[0]->summary();
    if (problems[0]->collective() == nullptr)
      throw InputError("drift is for a sum or a mean, not " + summary.name);
    print_rank_order(summary.files);

    const problems::Backend backend(choose_backend(bytes));
    Drifts drifts;
    for (const auto& problem : problems) {
      drifts.push_back(
          {problem->summary().ranks, diagnosis::drift(backend.engine(), *problem->collective(),
                                                      *problem->source(backend), options_)});
    }
    const std::string heading =
        fmt::format("{} of {} {} elements", title(summary),
                    problems[0]->collective()->pattern.columns, name_of(summary.dtype));
    if (output_) files::write_text(*output_, as_page(drifts, heading));
    if (json_) {
      Json document = {{"problem", summary.name},
                       {"backend", backend.kind().name},
                       {"dtype", name_of(summary.dtype)}};
      document.update(as_json(drifts));
      print(document);
      return kFine;
    }
    std::string text = fmt::format("{}, on {}; errors are relative\n\n{}\n", heading,
                                   backend.kind().name, table(table_of(drifts), kNumberColumns));
    for (const AtRanks& at : drifts)
      text += paragraph(advice(at) + (&at == &drifts.back() ? errors_by_precision(at.drift) : ""));
    print(text);
    return kFine;
  }

 private:
  [[nodiscard]] const problems::BackendKind& choose_backend(Index bytes) const {
    // The input is read dozens of times, so a GPU soon makes up for its start.
    constexpr Index kWorthAGpu = Index{128} << 20;
    const problems::BackendKind& gpu = problems::find_backend("cuda");
    if (backend_.value_or("auto") == "auto")
      return bytes >= kWorthAGpu && !gpu.absence() ? gpu : problems::find_backend("cpu");
    const problems::BackendKind& named = problems::find_backend(*backend_);
    if (named.is_real())
      throw InputError(
          "drift runs on cpu or cuda; for a library's own order, give --order a file from vrank "
          "learn");
    return named;
  }

  problems::Request request_;
  std::vector<std::string> rank_counts_;
  diagnosis::DriftOptions options_;
  std::optional<std::string> backend_;
  std::optional<std::string> output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_drift_command() { return std::make_unique<DriftCommand>(); }

}  // namespace vrank::cli

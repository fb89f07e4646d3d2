#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include <vrank/error.hpp>
#include <vrank/files/text_file.hpp>
#include <vrank/report/report.hpp>
#include <vrank/text.hpp>

#include "command.hpp"
#include "print.hpp"

namespace vrank::cli {
namespace {

using View = std::string (*)(const report::Report&);

View view_for(const std::string& path) {
  if (path.ends_with(".html") || path.ends_with(".htm")) return report::to_html;
  if (path.ends_with(".json")) return report::to_json;
  if (path.ends_with(".csv"))
    return [](const report::Report& whole) { return report::to_csv(whole.records); };
  throw InputError(fmt::format("{}: the output's name must end in .html, .csv or .json", path));
}

std::string as_text(const report::Report& whole) {
  const report::Summary summary = report::summarise(whole);
  std::string text = table(summary.rows, summary.right);
  if (!whole.gate) return text;
  return fmt::format("{}\n{}\n", text, fmt::join(report::gate_lines(whole), "\n  "));
}

class ReportCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.positionals("files", request_.files,
                       "JSON or CSV of vrank bench, logs or JSON of nccl-tests, logs of OSU", true);
    parser.text("-o,--output", "FILE", output_, "A page (.html), a table (.csv), or .json");
    parser.flag("--json", json_, "Print one JSON document");
    parser.text("--baseline", "FILE", request_.baseline,
                "Give ratios against this file, or this system, backend or backend/route");
    parser.text("--fail-above", "PERCENT",
                "Exit with 1 if a time is that much above the baseline's, or a result is wrong",
                [&](const std::string& given) { request_.fail_above = parse_percent(given); });

    parser.group("What a log does not say");
    report::ReadOptions& options = request_.options;
    parser.text(
        "--collective", "NAME", "Such as all-reduce or all-to-all",
        [&](const std::string& name) { options.collective = report::parse_collective(name); });
    parser.number("--ranks", options.ranks, 1, kMaxRanks, "How many ranks took part ...");
    parser.number("--nodes", options.nodes, 1, kMaxRanks, "... and on how many nodes");
    parser.text("--system", "NAME", "What was measured [the file's name]",
                [&](const std::string& name) { options.system = name; });
  }

  int execute(const Invocation& /*invocation*/) override {
    const View view = output_ ? view_for(*output_) : nullptr;
    if (output_) check_output(*output_);
    const report::Report whole = report::make_report(request_);
    for (const std::string& note : whole.notes) fmt::print(stderr, "vrank: {}\n", note);
    if (output_) files::write_text(*output_, view(whole));
    print(json_ ? report::to_json(whole) : as_text(whole));
    if (!whole.gate || whole.gate->outcome == report::Outcome::kPassed) return kFine;
    return whole.gate->outcome == report::Outcome::kFailed ? kDisagree : kUndecided;
  }

 private:
  static double parse_percent(std::string_view given) {
    const auto value = parse_real(given.substr(0, given.size() - (given.ends_with('%') ? 1 : 0)));
    if (!value)
      throw InputError(fmt::format("--fail-above: '{}' is not a percentage such as 5", given));
    return *value;
  }

  void check_output(const std::string& path) const {
    files::check_text_writable(path);
    std::vector<std::string> inputs = request_.files;
    if (request_.baseline) inputs.push_back(*request_.baseline);
    for (const std::string& input : inputs) {
      if (std::error_code ignored; std::filesystem::equivalent(input, path, ignored))
        throw InputError(fmt::format("{}: the output would replace an input", path));
    }
  }

  report::ReportRequest request_;
  std::optional<std::string> output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace vrank::cli

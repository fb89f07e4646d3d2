#include <fmt/format.h>

#include <vrank/text.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

class CheckCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    declare_request(parser, request_, Scope::kAny);
    parser.texts("--result", "FILE", results_,
                 "What the job got: the whole result, or one file a rank. Required");
    parser.text("--wire", "DTYPE", "The dtype in which the job really reduced [the input's]",
                [&](const std::string& name) { options_.wire = parse_dtype(name); });
    parser.real("--scale", "X", "A factor that the job applied [1]",
                [&](double scale) { options_.scale = scale; });
    parser.number("--processes", request_.processes,
                  "If there is a result for each process, and each held several ranks");
    parser.flag("--json", json_, "Print one JSON document");
    declare_rounding(parser, options_.rounding, "The one order to try");
    parser.footer(
        "Verdicts: identical, replayed (the bits of a known order) and rounding pass. wrong "
        "and\noverflow exit with 1. undecided, where rounding could hide a fault, exits with 4.");
  }

  int execute(const Invocation& /*invocation*/) override {
    if (results_.empty())
      throw InputError("check needs --result, with the file or files that the job wrote");
    if (request_.files.empty() && !request_.seed && !request_.shape && !request_.ranks)
      throw InputError(
          "check needs the job's input: one packed file, or one a rank, before --result");
    if (request_.processes.value_or(1) < 1) throw InputError("--processes must be 1 or more");
    const auto problem = problems::make_problem(request_);
    const problems::Summary& summary = problem->summary();
    print_rank_order(summary.files);
    const diagnosis::Checked checked = problem->check(results_, options_);
    const oracle::Verdict verdict = checked.finding.verdict;
    if (json_) {
      Json document = {
          {"problem", summary.name}, {"ranks", summary.ranks}, {"dtype", name_of(summary.dtype)}};
      if (!summary.op.empty()) document["op"] = summary.op;
      document.update(describe(checked));
      print(document);
    } else {
      const oracle::Cause& cause = checked.finding.cause;
      const std::string detail = checked.finding.has_cause()
                                     ? std::string(name_of(cause.kind))
                                     : checked.replayed_order().value_or("");
      print(fmt::format("{}{}: {} over {} ranks of {}\n{}", name_of(verdict),
                        detail.empty() ? "" : " (" + detail + ')', title(summary), summary.ranks,
                        name_of(summary.dtype), paragraph(checked.message())));
    }
    if (options_.rounding.order && verdict == oracle::Verdict::kRounding)
      fmt::print(stderr, "vrank: the order {} does not give these bits\n",
                 *options_.rounding.order);
    if (verdict == oracle::Verdict::kWrong) doubt_the_input(summary, checked.finding.cause);
    return status_of(verdict);
  }

 private:
  /// Files that were left out look just like a fault of the job.
  static void doubt_the_input(const problems::Summary& summary, const oracle::Cause& cause) {
    using Kind = oracle::Cause::Kind;
    if (summary.files.empty() || cause.wire ||
        (cause.kind != Kind::kUnknown && cause.kind != Kind::kRanksDiffer))
      return;
    fmt::print(
        stderr, "vrank: {} taken as {}; if the job had others, give a file for each rank\n",
        summary.files.size() == 1 ? "the rows of " + summary.files[0] + " are" : "these files are",
        counted(summary.ranks, "rank"));
  }

  problems::Request request_;
  std::vector<std::string> results_;
  diagnosis::CheckOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace vrank::cli

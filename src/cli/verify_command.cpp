#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <vrank/problems/verify.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using oracle::Cause;
using oracle::Finding;
using oracle::Verdict;
using problems::Case;

struct Report {
  std::string_view virtual_backend;
  std::vector<Case> cases;
  std::vector<std::string> libraries;
  bool shared_gpu = false;

  [[nodiscard]] Verdict worst() const {
    Verdict verdict = Verdict::kIdentical;
    for (const Case& one : cases) verdict = std::max(verdict, one.finding.verdict);
    return verdict;
  }
};

std::string_view explain(const Finding& finding) {
  if (finding.verdict == Verdict::kOverflow) return "A partial result overflowed.";
  switch (finding.cause) {
    case Cause::kRanksDiffer: return "Ranks that should hold one result hold different bits.";
    case Cause::kNotDefined: return "The ordered route must give the bits of the virtual result.";
    case Cause::kVirtual:
      return "The virtual result itself is outside the bound: vrank or this hardware is at fault.";
    default: return "No order of operations gives this.";
  }
}

Json as_json(const Case& one, std::string_view virtual_backend) {
  const Finding& finding = one.finding;
  const oracle::Element& first = finding.first;
  Json record = describe(one.problem->summary(), one.backend, one.route);
  record.update({{"virtual_backend", virtual_backend},
                 {"calls", one.calls},
                 {"verdict", name_of(finding.verdict)},
                 {"order", nullptr},
                 {"compared", finding.compared},
                 {"wrong", finding.wrong},
                 {"max_abs_error", to_json(finding.max_abs_error)},
                 {"first", nullptr},
                 {"cause", nullptr}});
  if (finding.fails()) {
    record["first"] = {{"rank", first.rank},
                       {"index", first.index},
                       {"got", to_json(first.got, first.dtype)},
                       {"exact", to_json(first.exact, first.dtype)},
                       {"bound", to_json(first.bound)},
                       {"bits", fmt::format("{:#x}", first.bits)}};
  }
  if (finding.verdict == Verdict::kWrong) {
    record["cause"] = {{"kind", finding.cause == Cause::kRanksDiffer ? "ranks-differ" : "unknown"},
                       {"message", explain(finding)}};
  }
  return record;
}

Json as_json(const Report& report, const Job& job) {
  Json document = {{"ok", report.worst() < Verdict::kUndecided},
                   {"cases", Json::array()},
                   {"unavailable", Json::array()},
                   {"missing", describe(job.missing)},
                   {"libraries", report.libraries},
                   {"processes", job.processes},
                   {"shared_gpu", report.shared_gpu}};
  for (const Case& one : report.cases) {
    if (one.obstacle) {
      Json record = describe(one.problem->summary(), one.backend, one.route);
      record["reason"] = *one.obstacle;
      document["unavailable"].push_back(record);
    } else {
      document["cases"].push_back(as_json(one, report.virtual_backend));
    }
  }
  return document;
}

std::string as_text(const Report& report, const Job& job) {
  std::vector<std::vector<std::string>> rows = {
      {"problem", "dtype", "virtual", "real", "route", "verdict", "max error", "library calls"}};
  std::string details;
  Index compared = 0;
  Index agreeing = 0;
  for (const Case& one : report.cases) {
    const problems::Summary& summary = one.problem->summary();
    const Finding& finding = one.finding;
    rows.push_back({title(summary), std::string(name_of(summary.dtype)),
                    std::string(report.virtual_backend), std::string(one.backend),
                    std::string(name_of(one.route))});
    if (one.obstacle) {
      rows.back().insert(rows.back().end(), {"-", "", "not available: " + *one.obstacle});
      continue;
    }
    rows.back().insert(rows.back().end(), {std::string(name_of(finding.verdict)),
                                           fmt::format("{:.2g}", finding.max_abs_error),
                                           fmt::format("{}", fmt::join(one.calls, ", "))});
    ++compared;
    agreeing += finding.verdict < Verdict::kUndecided ? 1 : 0;
    if (!finding.fails()) continue;
    const oracle::Element& first = finding.first;
    details += fmt::format(
        "\n{} on {}, {} route: {} bad element{}. {}\n  The first is index {} on rank {}: got {} "
        "(bits {:#x}), exact {}, bound {:.3g}.\n",
        title(summary), one.backend, name_of(one.route), finding.wrong,
        finding.wrong == 1 ? "" : "s", explain(finding), first.index, first.rank,
        to_text(first.got, first.dtype), first.bits,
        to_text(first.exact, is_float(first.dtype) ? DType::kFloat64 : first.dtype),
        static_cast<double>(first.bound));
  }
  return fmt::format(
      "{}{}\n{} of {} agree: {} ranks in {} processes{}, with {}.\n", table(rows, "llllllr"),
      details, agreeing, compared, job.problems[0]->summary().ranks, job.processes,
      report.shared_gpu ? " that share a GPU" : "", fmt::join(report.libraries, " and "));
}

class VerifyCommand final : public JobCommand {
 public:
  VerifyCommand() : JobCommand(Purpose::kTest) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, false);
    declare_placement(parser, "mpi, nccl or mpi,nccl [all that are there]",
                      "library or ordered [both]");
  }

 private:
  [[nodiscard]] problems::Terms review(const Job& /*job*/) const override { return {}; }
  Status run(const Job& job) override;
};

Status VerifyCommand::run(const Job& job) {
  const bool has_gpu = !problems::find_backend("cuda").absence();
  const bool all_have_gpus = std::ranges::count(job.world->share(has_gpu ? "gpu" : ""), "") == 0;
  const problems::Backend reference(problems::find_backend(all_have_gpus ? "cuda" : "cpu"),
                                    job.world);
  Report report = {reference.kind().name};
  for (const problems::BackendKind* kind : job.backends) {
    const problems::Backend backend(*kind, job.world);
    std::ranges::move(problems::verify(job.problems, backend, job.routes, reference.engine()),
                      std::back_inserter(report.cases));
    report.libraries.push_back(backend.all()->team().library().version());
    report.shared_gpu |= backend.shares_gpu();
  }
  if (std::ranges::all_of(report.cases, [](const Case& one) { return one.obstacle.has_value(); })) {
    throw problems::AgreedError<BackendError>("nothing was compared: " +
                                              report.cases[0].obstacle.value_or(""));
  }
  if (job.speaks()) job.options.json ? print(as_json(report, job)) : print(as_text(report, job));
  return status_of(report.worst());
}

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace vrank::cli

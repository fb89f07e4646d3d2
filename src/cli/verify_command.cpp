#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <vrank/problems/verify.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using oracle::Verdict;
using problems::Case;

struct Report {
  std::string_view virtual_backend;
  bool repeats = false;
  std::vector<Case> cases;
  std::vector<std::string> libraries;
  bool shared_gpu = false;

  [[nodiscard]] Verdict worst() const {
    Verdict verdict = Verdict::kIdentical;
    for (const Case& one : cases) verdict = std::max(verdict, one.checked.finding.verdict);
    return verdict;
  }

  /// Over all cases.
  [[nodiscard]] std::map<Index, Case::Suspect> suspects() const {
    std::map<Index, Case::Suspect> all;
    for (const Case& one : cases) {
      for (const auto& [rank, suspect] : one.suspects) {
        all[rank].failures += suspect.failures;
        if (all[rank].site.gpu.empty()) all[rank].site = suspect.site;
      }
    }
    return all;
  }
};

Json as_json(const problems::Site& site) {
  return {{"host", site.host}, {"gpu", site.gpu.empty() ? Json() : Json(site.gpu)}};
}

Json as_json(const Case& one, std::string_view virtual_backend) {
  Json record = describe(one.problem->summary(), one.backend, one.route);
  record.update({{"bytes", one.problem->summary().size_bytes},
                 {"virtual_backend", virtual_backend},
                 {"calls", one.calls}});
  record.update(describe(one.checked));
  record.update({{"iterations", one.iterations},
                 {"failed_iterations", one.failed_iterations},
                 {"learning", {{"state", name_of(one.learnt.state)}, {"note", one.learnt.note}}},
                 {"saved", one.saved.empty() ? Json() : Json(one.saved)}});
  if (one.checked.finding.fails()) {
    record["first"].update(
        {{"iteration", one.first_iteration ? Json(*one.first_iteration) : Json()},
         {"on_all_ranks", one.on_all_ranks}});
    record["first"].update(as_json(one.first_site));
  }
  return record;
}

Json as_json(const Report& report, const Job& job) {
  Json document = {{"ok", report.worst() < Verdict::kUndecided},
                   {"cases", Json::array()},
                   {"suspects", Json::array()},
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
  for (const auto& [rank, suspect] : report.suspects()) {
    document["suspects"].push_back({{"rank", rank}, {"failures", suspect.failures}});
    document["suspects"].back().update(as_json(suspect.site));
  }
  return document;
}

std::string as_text(const problems::Site& site) {
  return site.gpu.empty() ? site.host : fmt::format("{}, {}", site.host, site.gpu);
}

std::string quoted(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./,:").find(c) != std::string::npos;
  };
  if (std::ranges::all_of(word, plain)) return word;
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
  return text + '\'';
}

std::string details_of(const Case& one) {
  const oracle::Finding& finding = one.checked.finding;
  const bool passes = finding.verdict < Verdict::kUndecided;
  std::string text = passes ? "" : paragraph(one.checked.message(), "  ");
  if (!one.first_iteration) text += "  This was in the calls that learn the order.\n";
  if (one.checked.order && finding.verdict == Verdict::kRounding)
    text += fmt::format("  The order {} does not give these bits.\n", one.checked.order->name);
  if (one.failed_iterations > 0 && one.iterations > 1) {
    text += fmt::format("  {} of {} iterations failed; this was iteration {}, counted from 0.\n",
                        one.failed_iterations, one.iterations, one.first_iteration.value_or(0));
  }
  if (finding.fails()) {
    text += one.on_all_ranks ? "  Every rank holds the same bad bits.\n"
                             : fmt::format("  Rank {} runs on {}.\n", finding.first.rank,
                                           as_text(one.first_site));
  }
  if (!one.learnt.note.empty())
    text += fmt::format("  Only the bound judged it: {}.\n", one.learnt.note);
  if (!one.saved.empty()) {
    text += "  Saved: vrank";
    for (const std::string& word : one.saved) text += ' ' + quoted(word);
    text += '\n';
  }
  if (text.empty()) return text;
  const problems::Summary& summary = one.problem->summary();
  return fmt::format("\n{} of {} bytes on {}, {} route:\n{}", title(summary), summary.size_bytes,
                     one.backend, name_of(one.route), text);
}

std::string as_text(const Report& report, const Job& job) {
  std::vector<std::vector<std::string>> rows = {{"problem", "dtype", "bytes", "iterations",
                                                 "virtual", "real", "route", "verdict", "max error",
                                                 "library calls"}};
  std::string details;
  Index compared = 0;
  Index agreeing = 0;
  for (const Case& one : report.cases) {
    const problems::Summary& summary = one.problem->summary();
    const oracle::Finding& finding = one.checked.finding;
    rows.push_back({title(summary), std::string(name_of(summary.dtype)),
                    std::to_string(summary.size_bytes), std::to_string(one.iterations),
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
    details += details_of(one);
  }
  if (report.repeats) {
    for (const auto& [rank, suspect] : report.suspects()) {
      details +=
          fmt::format("\nSuspect: rank {} on {}; {} failure{} to it.", rank, as_text(suspect.site),
                      suspect.failures, suspect.failures == 1 ? " points" : "s point");
    }
    if (!report.suspects().empty()) details += '\n';
  } else {
    for (auto& row : rows) row.erase(row.begin() + 2, row.begin() + 4);
  }
  return fmt::format("{}{}\n{} of {} agree: {} ranks in {} processes{}, with {}.\n",
                     table(rows, report.repeats ? "llrrllllr" : "llllllr"), details, agreeing,
                     compared, job.problems[0]->summary().ranks, job.processes,
                     report.shared_gpu ? " that share a GPU" : "",
                     fmt::join(report.libraries, " and "));
}

void check_folder(const std::string& folder) {
  std::filesystem::path existing = std::filesystem::absolute(folder.empty() ? "." : folder);
  std::error_code ignored;
  while (!std::filesystem::exists(existing, ignored)) existing = existing.parent_path();
  if (folder.empty() || !std::filesystem::is_directory(existing) ||
      access(existing.c_str(), W_OK | X_OK) != 0)
    throw InputError(fmt::format("--save-failure: no folder can be written at '{}'", folder));
}

class VerifyCommand final : public JobCommand {
 public:
  VerifyCommand() : JobCommand(Purpose::kTest) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, false);
    declare_distribution(parser, options.request);
    declare_placement(parser, "mpi, nccl or mpi,nccl [all that are there]",
                      "library or ordered [both]");
    parser.number("--iterations", iterations_,
                  "Check this many calls; generated input changes with each [1]");
    parser.seconds("--duration", verify_.seconds,
                   "Check calls of many sizes for this long, such as 10m");
    parser.text("--save-failure", "DIR", verify_.failure_folder,
                "Keep the files of a failure, for vrank check");
    parser.real("--learn-seconds", "X",
                "The longest that learning one order may take; 0 leaves it to the bound [20]",
                [&](double seconds) { verify_.learn_seconds = seconds; });
    declare_rounding(parser, options.request.rounding, "Replay this order, and learn none");
  }

 protected:
  [[nodiscard]] problems::Terms review(const Job& job) const override {
    if (iterations_ && verify_.seconds)
      throw InputError("give --iterations or --duration, not both");
    if (iterations_ && *iterations_ < 1)
      throw InputError(fmt::format("--iterations cannot be {}", *iterations_));
    if (verify_.learn_seconds < 0) throw InputError("--learn-seconds cannot be negative");
    if (verify_.failure_folder && job.speaks()) check_folder(*verify_.failure_folder);
    return {{"iterations", std::to_string(iterations_.value_or(1))},
            {"duration", std::to_string(verify_.seconds.value_or(0))},
            {"learn-seconds", std::to_string(verify_.learn_seconds)},
            {"save-failure", verify_.failure_folder ? "given" : "not given"}};
  }

  /// Small sizes first, so that a short time still reaches every problem.
  [[nodiscard]] std::vector<std::unique_ptr<problems::Problem>> sweep(const Job& job) const {
    std::vector<std::unique_ptr<problems::Problem>> all;
    for (const auto& problem : job.problems)
      std::ranges::move(problems::sweep_of(options.request, problem->summary()),
                        std::back_inserter(all));
    std::ranges::stable_sort(all, {},
                             [](const auto& problem) { return problem->summary().input_bytes; });
    return all;
  }

  Status run(const Job& job) override {
    const bool has_gpu = !problems::find_backend("cuda").absence();
    const bool all_have_gpus = std::ranges::count(job.world->share(has_gpu ? "gpu" : ""), "") == 0;
    const problems::Backend reference(problems::find_backend(all_have_gpus ? "cuda" : "cpu"),
                                      job.world);
    verify_.iterations = iterations_.value_or(1);
    const auto sizes = verify_.seconds ? sweep(job) : decltype(job.problems)();
    if (verify_.seconds) *verify_.seconds /= static_cast<double>(job.backends.size());

    Report report = {reference.kind().name, verify_.seconds || verify_.iterations > 1};
    for (const problems::BackendKind* kind : job.backends) {
      const problems::Backend backend(*kind, job.world);
      std::ranges::move(problems::verify(sizes.empty() ? job.problems : sizes, backend, job.routes,
                                         reference.engine(), verify_),
                        std::back_inserter(report.cases));
      report.libraries.push_back(backend.all()->team().library().version());
      report.shared_gpu |= backend.shares_gpu();
    }
    if (std::ranges::all_of(report.cases, [](const Case& one) { return one.obstacle.has_value(); }))
      throw problems::AgreedError<BackendError>("nothing was compared: " +
                                                report.cases[0].obstacle.value_or(""));
    if (job.speaks()) options.json ? print(as_json(report, job)) : print(as_text(report, job));
    return status_of(report.worst());
  }

 private:
  problems::VerifyOptions verify_;
  std::optional<Index> iterations_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace vrank::cli

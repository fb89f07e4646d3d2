#include "verify_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vrank/text.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

using oracle::Verdict;
using problems::Case;

/// Over all cases.
std::map<Index, Case::Suspect> suspects_of(const Verification& report) {
  std::map<Index, Case::Suspect> all;
  for (const Case& one : report.cases) {
    for (const auto& [rank, suspect] : one.suspects) {
      all[rank].failures += suspect.failures;
      if (all[rank].site.gpu.empty()) all[rank].site = suspect.site;
    }
  }
  return all;
}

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

Json as_json(const Verification& report, const Job& job) {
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
  for (const auto& [rank, suspect] : suspects_of(report)) {
    document["suspects"].push_back({{"rank", rank}, {"failures", suspect.failures}});
    document["suspects"].back().update(as_json(suspect.site));
  }
  return document;
}

std::string as_text(const problems::Site& site) {
  return site.gpu.empty() ? site.host : fmt::format("{}, {}", site.host, site.gpu);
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
    for (const std::string& word : one.saved) text += ' ' + shell_word(word);
    text += '\n';
  }
  if (text.empty()) return text;
  const problems::Summary& summary = one.problem->summary();
  return fmt::format("\n{} of {} bytes on {}, {} route:\n{}", title(summary), summary.size_bytes,
                     one.backend, name_of(one.route), text);
}

std::string as_text(const Verification& report, const Job& job) {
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
    const auto suspects = suspects_of(report);
    for (const auto& [rank, suspect] : suspects) {
      details +=
          fmt::format("\nSuspect: rank {} on {}; {} failure{} to it.", rank, as_text(suspect.site),
                      suspect.failures, suspect.failures == 1 ? " points" : "s point");
    }
    if (!suspects.empty()) details += '\n';
  } else {
    for (auto& row : rows) row.erase(row.begin() + 2, row.begin() + 4);
  }
  return fmt::format("{}{}\n{} of {} agree: {} ranks in {} processes{}, with {}.\n",
                     table(rows, report.repeats ? "llrrllllr" : "llllllr"), details, agreeing,
                     compared, job.problems[0]->summary().ranks, job.processes,
                     report.shared_gpu ? " that share a GPU" : "",
                     fmt::join(report.libraries, " and "));
}

}  // namespace

Verdict Verification::worst() const {
  Verdict verdict = Verdict::kIdentical;
  for (const Case& one : cases) verdict = std::max(verdict, one.checked.finding.verdict);
  return verdict;
}

void print(const Verification& report, const Job& job) {
  job.options.json ? print(as_json(report, job)) : print(as_text(report, job));
}

}  // namespace vrank::cli

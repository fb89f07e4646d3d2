#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <vrank/doctor/doctor.hpp>
#include <vrank/problems/agreement.hpp>
#include <vrank/text.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

using doctor::Examination;
using doctor::Severity;

// Seven are no power of two, and split into teams of one, two and four.
constexpr Index kDefaultRanks = 7;

const char* name_of(Severity severity) { return severity == Severity::kBug ? "bug" : "open"; }

Index count_bugs(const Examination& backend) {
  return std::ranges::count(backend.findings, Severity::kBug, &doctor::Finding::severity);
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json json_of(std::string_view backend, const doctor::Finding& finding) {
  Json input = Json::array();
  for (const doctor::Number value : finding.input) input.push_back(to_json(value, finding.dtype));
  const bool ended = !finding.failure.empty();
  const auto if_returned = [&](Index value) { return ended ? Json() : Json(value); };
  return {{"backend", backend},
          {"name", finding.name},
          {"kind", name_of(finding.severity)},
          {"why", finding.why},
          {"trials", finding.trials},
          {"failed", finding.failed},
          {"types", finding.types},
          {"call", finding.call},
          {"op", text_or_null(finding.op)},
          {"type", finding.type},
          {"ranks", finding.ranks},
          {"count", finding.count},
          {"in_place", finding.in_place},
          {"rank", if_returned(finding.rank)},
          {"index", if_returned(finding.index)},
          {"wrong", if_returned(finding.wrong)},
          {"input", input},
          {"expected", ended ? Json("a result") : to_json(finding.expected, finding.dtype)},
          {"got", ended ? Json(finding.failure) : to_json(finding.got, finding.dtype)}};
}

Json json_of(const std::vector<Examination>& examinations) {
  Json document = {{"backends", Json::array()}, {"findings", Json::array()}};
  for (const Examination& backend : examinations) {
    document["backends"].push_back({{"name", backend.backend},
                                    {"available", backend.available},
                                    {"version", text_or_null(backend.version)},
                                    {"reason", text_or_null(backend.reason)},
                                    {"advice", text_or_null(backend.advice)},
                                    {"ranks", backend.ranks},
                                    {"trials", backend.trials},
                                    {"passed", backend.passed},
                                    {"not_run", backend.not_run}});
    for (const doctor::Finding& finding : backend.findings)
      document["findings"].push_back(json_of(backend.backend, finding));
  }
  return document;
}

std::string text_of(const doctor::Finding& finding) {
  const auto show = [&](doctor::Number value) { return to_text(value, finding.dtype); };
  std::string text =
      fmt::format("\n{}: {} ({} of {} trials; {})\n  call      {}{}{} on {} x {}{}, {}\n",
                  name_of(finding.severity), finding.name, finding.failed, finding.trials,
                  fmt::join(finding.types, ", "), finding.call, finding.op.empty() ? "" : " ",
                  finding.op, finding.count, finding.type, finding.in_place ? " in place" : "",
                  counted(finding.ranks, "rank"));
  if (!finding.failure.empty())
    return text + fmt::format("  expected  a result\n  got       {}\n  {}\n", finding.failure,
                              finding.why);
  std::vector<std::string> input;
  std::ranges::transform(finding.input, std::back_inserter(input), show);
  if (!input.empty()) text += fmt::format("  input     {}\n", fmt::join(input, ", "));
  return text + fmt::format(
                    "  expected  {}\n  got       {} at index {} on rank {}; {} of its {} "
                    "elements differ\n  {}\n",
                    show(finding.expected), show(finding.got), finding.index, finding.rank,
                    finding.wrong, finding.elements, finding.why);
}

std::string text_of(const std::vector<Examination>& examinations) {
  std::string text;
  for (const Examination& backend : examinations) {
    text += backend.available ? fmt::format("{:6}{}\n", backend.backend, backend.version)
                              : fmt::format("{:6}not available: {}\n      {}\n", backend.backend,
                                            backend.reason, backend.advice);
  }
  for (const Examination& backend : examinations) {
    if (backend.ranks == 0) continue;
    const Index bugs = count_bugs(backend);
    text += fmt::format(
        "\n{}: {} trials on up to {} ranks. Traps passed: {}; with a bug: {}; with behaviour that "
        "is left open: {}.\n",
        backend.backend, backend.trials, backend.ranks, backend.passed.size(), bugs,
        std::ssize(backend.findings) - bugs);
    if (!backend.not_run.empty()) {
      text += fmt::format("Not run (skipped, or it lacks the op, the type or enough ranks): {}.\n",
                          fmt::join(backend.not_run, ", "));
    }
    for (const doctor::Finding& finding : backend.findings) text += text_of(finding);
  }
  return text;
}

class DoctorCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.list("--backend", "NAME", "Only these, and fail if one is missing [all]",
                [&](const std::string& name) { named_.push_back(&problems::find_backend(name)); });
    parser.number("--ranks", ranks_, 1, 128, "How many processes to start [7]");
    parser.list("--skip", "TRAP", "Leave these traps out", [&](const std::string& name) {
      doctor::require_trap(name);
      skipped_.push_back(name);
    });
    declare_timeout(parser);
    parser.flag("--allow-open", allow_open_,
                "Do not fail for behaviour that a standard leaves open");
    parser.flag("--json", json_, "Print one JSON document");
    parser.footer("Exit status: 1 if there is a finding.");
  }

  [[nodiscard]] bool may_be_real() const override {
    return std::ranges::any_of(chosen(), &problems::BackendKind::is_real);
  }

  int execute(const Invocation& invocation) override;

 private:
  [[nodiscard]] std::vector<const problems::BackendKind*> chosen() const {
    std::vector<const problems::BackendKind*> kinds;
    for (const problems::BackendKind& kind : problems::backend_kinds()) {
      if (named_.empty() || std::ranges::count(named_, &kind) > 0) kinds.push_back(&kind);
    }
    return kinds;
  }
  void agree(real::HostCommunicator& world) const;
  [[nodiscard]] Status status_of(const std::vector<Examination>& examinations) const;

  std::vector<const problems::BackendKind*> named_;
  std::vector<std::string> skipped_;
  Index ranks_ = 0;
  bool allow_open_ = false;
  bool json_ = false;
};

void DoctorCommand::agree(real::HostCommunicator& world) const {
  problems::together(&world, [&] {
    if (ranks_ != 0 && ranks_ != world.processes()) {
      throw InputError(
          fmt::format("--ranks is {}, but the launcher started {}", ranks_, world.processes()));
    }
  });
  std::string backends;
  for (const auto* kind : chosen())
    backends += fmt::format("{}{}", backends.empty() ? "" : ",", kind->name);
  problems::agree_on(
      world, {{"backend", backends}, {"--skip", fmt::format("'{}'", fmt::join(skipped_, ","))}});
}

Status DoctorCommand::status_of(const std::vector<Examination>& examinations) const {
  Status status = kFine;
  for (const Examination& backend : examinations) {
    if (backend.broken || (!backend.available && !named_.empty())) return kBackendFailed;
    if (allow_open_ ? count_bugs(backend) > 0 : !backend.findings.empty()) status = kDisagree;
  }
  return status;
}

int DoctorCommand::execute(const Invocation& invocation) {
  const World& world = invocation.world;
  if (world) agree(*world);
  const auto can_start = [](const auto* kind) { return kind->is_real() && !kind->absence(); };
  std::optional<std::string> failure;
  if (!world && std::ranges::any_of(chosen(), can_start)) {
    try {
      return doctor::relaunch(static_cast<int>(ranks_ != 0 ? ranks_ : kDefaultRanks),
                              invocation.arguments);
    } catch (const BackendError& error) {
      failure = error.what();
    }
  }
  std::vector<Examination> examinations;
  for (const problems::BackendKind* kind : chosen()) {
    if (world && kind->is_real()) {
      examinations.push_back(doctor::examine(*kind, world, skipped_));
    } else {
      examinations.push_back(failure && can_start(kind) ? doctor::broken(*kind, *failure)
                                                        : doctor::look_for(*kind));
    }
  }
  if (!world || world->process() == 0)
    json_ ? print(json_of(examinations)) : print(text_of(examinations));
  return status_of(examinations);
}

}  // namespace

std::unique_ptr<Command> make_doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace vrank::cli

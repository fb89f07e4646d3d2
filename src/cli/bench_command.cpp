#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <vrank/files/text_file.hpp>
#include <vrank/latency/conventions.hpp>
#include <vrank/latency/plan.hpp>

#include "bench_output.hpp"
#include "request_options.hpp"

namespace vrank::cli {
namespace {

using latency::Measurement;

/// A line on a terminal that the next output overwrites.
class Progress {
 public:
  /// Processes that vrank starts write to a pipe, and so have to be told.
  static void pass_on() {
    if (isatty(STDERR_FILENO) != 0) setenv(kVariable, "1", 0);
  }

  void show(const std::string& text) const {
    if (shown_) fmt::print(stderr, "\x1b[K{}\r", text);
  }

 private:
  static constexpr const char* kVariable = "VRANK_PROGRESS";
  const char* setting_ = std::getenv(kVariable);
  bool shown_ =
      setting_ != nullptr ? std::string_view(setting_) == "1" : isatty(STDERR_FILENO) != 0;
};

class BenchCommand final : public JobCommand {
 public:
  BenchCommand() : JobCommand(Purpose::kCompare) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, Scope::kAny);
    declare_rounding(parser, options.request.rounding,
                     "On cpu, cuda and the ordered route, add in this order");
    declare_placement(parser, "A list of cpu, cuda, mpi and nccl [all that are there]",
                      "library or ordered [both]");
    parser.flag("--csv", csv_, "Print a table of comma-separated values");
    parser.text("--output", "FILE", output_, "Also save the rows, as .json, .csv or .txt");
    parser.text("--cache", "STATE", "warm, or cold: overwritten before each call [warm]",
                [&](const std::string& state) {
                  if (state != "warm" && state != "cold")
                    throw InputError(fmt::format("--cache is warm or cold, not '{}'", state));
                  bench_.cold = state == "cold";
                });
    parser.flag("--no-in-place", no_in_place_, "Measure out of place only");
    declare_nccl_tests_options(parser);
  }

 protected:
  [[nodiscard]] problems::Terms review(const Job& job) const override {
    if (csv_ && options.json) throw InputError("--csv and --json exclude each other");
    if (output_ && !format_of(*output_))
      throw InputError(fmt::format("{}: the name must end in .json, .csv or .txt", *output_));
    if (output_ && job.speaks()) files::check_text_writable(*output_);
    const latency::Plan plan = plan_for(job);
    const auto largest = problems::make_problem(plan.requests.back());
    for (const problems::BackendKind* kind : job.backends) {
      const int processes = kind->is_real() ? job.processes : 1;
      latency::check_memory(
          largest->summary(), *kind, processes,
          kind->is_real() && job.world ? job.world->local_processes() : processes);
    }
    if (job.needs_launch()) Progress::pass_on();
    const auto term = [](std::optional<Index> value) {
      return value ? std::to_string(*value) : "not given";
    };
    return {{"iterations", fmt::format("{} after {}", bench_.iterations, bench_.warmup)},
            {"check", std::to_string(bench_.check)},
            {"cache", bench_.cache()},
            {"in place", no_in_place_ ? "no" : "yes"},
            {"-b", term(sweep_.first)},
            {"-e", term(sweep_.last)},
            {"-f", term(sweep_.factor)},
            {"-i", term(sweep_.increment)}};
  }

  Status run(const Job& job) override;

 private:
  void declare_nccl_tests_options(Parser& parser) {
    constexpr Index kMostIterations = 10'000'000;
    parser.group("As in nccl-tests");
    sweep_.declare(parser);
    parser.number("-n,--iters", bench_.iterations, 1, kMostIterations, "Timed calls [20]");
    parser.number("-w,--warmup_iters", bench_.warmup, 0, kMostIterations, "Calls before those [5]");
    parser.number("-c,--check", bench_.check, 0, kMostIterations,
                  "Check the result afterwards, unless 0 [1]");
    parser.text("-g,--ngpus", "1", "GPUs for each process", [](const std::string& count) {
      if (count != "1") throw InputError("-g can only be 1; start a process for each GPU");
    });
    const auto set_once = [](auto& option, const auto& value, const char* both) {
      if (option) throw InputError(fmt::format("{} are one option; give it once", both));
      option = value;
    };
    problems::Request& request = options.request;
    parser.text("-d,--datatype", "DTYPE", "As --dtype; also half, float and double",
                [&request, set_once](const std::string& name) {
                  set_once(request.dtype, parse_dtype(latency::own_name(name)), "-d and --dtype");
                });
    // nccl-tests ignores an op or a root that the collective has no use for.
    const auto kind = [&request] { return problems::kind_named(request.problem); };
    parser.text("-o", "OP", "As --op; also avg",
                [&request, set_once, kind](const std::string& name) {
                  if (format_of(name))
                    throw InputError("-o is the op, as in nccl-tests; --output names a file");
                  if (kind() && !reduces(*kind())) return;
                  set_once(request.op, latency::own_name(name), "-o and --op");
                });
    parser.text("-r", "N", "As --root", [&request, set_once, kind](const std::string& rank) {
      if (kind() && !has_root(*kind())) return;
      set_once(request.root, latency::parse_size("-r", rank), "-r and --root");
    });
    parser.group();
  }

  [[nodiscard]] latency::Plan plan_for(const Job& job) const {
    return latency::plan_sweep(options.request, job.problems[0]->summary(), sweep_);
  }

  latency::BenchOptions bench_;
  latency::Sweep sweep_;
  std::optional<std::string> output_;
  bool csv_ = false;
  bool no_in_place_ = false;
};

Status BenchCommand::run(const Job& job) {
  bench_.in_place = !no_in_place_;
  bench_.rounding = options.request.rounding;
  const latency::Plan plan = plan_for(job);
  const latency::Bench bench(*job.problems[0], job.backends, job.routes, job.world, bench_);
  std::optional<BenchOutput> writer;
  problems::together(job.world.get(), [&] {
    if (!job.speaks()) return;
    for (const std::string& obstacle : bench.obstacles())
      fmt::print(stderr, "vrank: {}\n", obstacle);
    if (bench.contenders().empty()) throw BackendError("nothing was measured");
    if (plan.too_small > 0) {
      fmt::print(stderr, "vrank: sizes that leave a rank without an element are skipped: {}\n",
                 plan.too_small);
    }
    const Format format = options.json ? Format::kJson : csv_ ? Format::kCsv : Format::kText;
    writer.emplace(job, bench, bench_, format, output_);
  });

  const Progress progress;
  oracle::Verdict worst = oracle::Verdict::kIdentical;
  bool complete = true;
  try {
    for (std::size_t i = 0; complete && i < plan.requests.size(); ++i) {
      std::unique_ptr<problems::Problem> problem;
      problems::together(job.world.get(),
                         [&] { problem = problems::make_problem(plan.requests[i]); });
      const std::string doing =
          fmt::format("size {} ({} of {})", latency::size_text(problem->summary().size_bytes),
                      i + 1, plan.requests.size());
      if (writer) progress.show(doing);
      complete = bench.measure(*problem, [&](const Measurement& row) {
        worst = std::max(worst, row.verdict());
        writer->add(row);
        progress.show(doing);
      });
    }
  } catch (const std::exception&) {
    if (writer) progress.show("");
    if (writer && writer->rows() > 0) writer->finish(false);
    throw;
  }
  problems::together(job.world.get(), [&] {
    if (!writer) return;
    progress.show("");
    writer->finish(complete);
    if (!complete) fmt::print(stderr, "vrank: interrupted after {} rows\n", writer->rows());
  });
  return complete ? status_of(worst) : static_cast<Status>(128 + SIGINT);
}

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace vrank::cli

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>

#include <vrank/files/text_file.hpp>
#include <vrank/latency/plan.hpp>
#include <vrank/latency/table.hpp>
#include <vrank/report/measurements.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using latency::Measurement;

enum class Format : std::uint8_t { kText, kCsv, kJson };

std::optional<Format> format_of(std::string_view path) {
  if (path.ends_with(".json")) return Format::kJson;
  if (path.ends_with(".csv")) return Format::kCsv;
  if (path.ends_with(".txt") || path.ends_with(".log")) return Format::kText;
  return std::nullopt;
}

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

/// The rows so far, in each format.
struct Results {
  const Job& job;
  const latency::Bench& bench;
  const latency::BenchOptions& options;
  const problems::Summary& summary = job.problems[0]->summary();
  latency::TextTable table{*job.problems[0], bench, options};
  std::vector<Measurement> rows;
  bool complete = false;

  [[nodiscard]] std::string as(Format format) const {
    if (format == Format::kJson)
      return as_json().dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
    if (format == Format::kCsv) {
      std::vector<report::Record> records;
      records.reserve(rows.size());
      for (const Measurement& row : rows)
        records.push_back(report::to_record(summary, row, options));
      return report::to_csv(records);
    }
    std::string text = table.header();
    for (const Measurement& row : rows) text += table.row(row);
    return text + footer();
  }

  [[nodiscard]] const char* footer() const { return complete ? "" : "# stopped early\n"; }

 private:
  static void add_timing(Json& row, const std::string& prefix,
                         const std::optional<latency::Timing>& timing) {
    const latency::Timing shown = timing.value_or(latency::Timing{});
    const auto add = [&](const char* key, std::optional<double> value) {
      row[prefix + key] = timing && value ? to_json(*value) : Json();
    };
    add("time_us", shown.time_us);
    add("p99_us", shown.p99_us);
    add("skew_us", shown.skew_us);
    add("launch_us", shown.launch_us);
    add("algbw", shown.algbw);
    add("busbw", shown.busbw);
    row[prefix + "wrong"] = shown.finding ? Json(shown.finding->wrong) : Json();
    row[prefix + "verdict"] = shown.finding ? Json(name_of(shown.finding->verdict)) : Json();
  }

  [[nodiscard]] Json json_of(const Measurement& one) const {
    const latency::Contender& contender = *one.contender;
    Json row = describe(summary, contender.name, contender.route);
    row.update({{"group_ranks", summary.group_ranks},
                {"processes", contender.hardware.processes},
                {"bytes", one.bytes}});
    add_timing(row, "", one.out_of_place);
    row["ratio"] = to_json(one.ratio);
    add_timing(row, "in_place_", one.in_place);
    const report::Record record = report::to_record(summary, contender, options);
    const auto stated = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    row.update({{"cache", options.cache()},
                {"order", stated(record.order)},
                {"accumulate", stated(record.accumulate)},
                {"divide", stated(record.divide)},
                {"shared_gpu", contender.hardware.shared_gpu},
                {"oversubscribed", contender.hardware.oversubscribed}});
    return row;
  }

  [[nodiscard]] Json json_of(const latency::Contender& contender) const {
    const latency::Hardware& hardware = contender.hardware;
    const report::Record record = report::to_record(summary, contender, options);
    Json setup = {{"cpu", hardware.cpu},
                  {"cores", hardware.cores},
                  {"gpu", hardware.gpu},
                  {"cuda_runtime", hardware.cuda_runtime},
                  {"cuda_driver", hardware.cuda_driver},
                  {"library", hardware.library},
                  {"nccl_version", record.nccl_version},
                  {"nodes", record.nodes},
                  {"gpus_per_node", record.gpus_per_node}};
    for (Json& value : setup) {
      if (value == 0 || value == Json("")) value = nullptr;
    }
    return setup;
  }

  [[nodiscard]] Json as_json() const {
    Json document = {{"format_version", report::kFormatVersion},
                     {"tool", bench.contenders()[0].hardware.tool},
                     {"complete", complete},
                     {"iterations", options.iterations},
                     {"warmup", options.warmup},
                     {"backends", Json::object()},
                     {"missing", describe(job.missing)},
                     {"rows", Json::array()}};
    for (const latency::Contender& contender : bench.contenders())
      document["backends"][std::string(contender.name)] = json_of(contender);
    for (const Measurement& row : rows) document["rows"].push_back(json_of(row));
    return document;
  }
};

/// Gets each row out as it comes, since a launcher's Ctrl-C or a crash leaves no later chance.
class Writer {
 public:
  Writer(Results results, Format format, std::optional<std::string> path)
      : results_(std::move(results)), format_(format), path_(std::move(path)) {
    if (format_ == Format::kText) print(results_.table.header());
  }

  void add(const Measurement& row) {
    results_.rows.push_back(row);
    if (format_ == Format::kText) print(results_.table.row(row));
    if (Clock::now() >= next_save_) save();
  }

  void finish(bool complete) {
    results_.complete = complete;
    save();
    print(format_ == Format::kText ? std::string(results_.footer()) : results_.as(format_));
  }

  [[nodiscard]] std::size_t rows() const { return results_.rows.size(); }

 private:
  using Clock = std::chrono::steady_clock;

  void save() {
    if (!path_ || results_.rows.empty()) return;
    const Clock::time_point start = Clock::now();
    files::write_text(*path_, results_.as(*format_of(*path_)));
    // Saving takes a fifth of a long sweep's time, at most.
    next_save_ = start + 5 * (Clock::now() - start);
  }

  Results results_;
  Format format_;
  std::optional<std::string> path_;
  Clock::time_point next_save_;
};

class BenchCommand final : public JobCommand {
 public:
  BenchCommand() : JobCommand(Purpose::kCompare) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, true);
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
    const auto kind = [&request] { return latency::kind_named(request.problem); };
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
  std::optional<Writer> writer;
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
    writer.emplace(Results{job, bench, bench_}, format, output_);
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

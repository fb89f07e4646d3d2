#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vrank/latency/bench.hpp>

#include "request_options.hpp"
#include "view.hpp"

namespace vrank::cli {
namespace {

using latency::Measurement;

Json as_json(const std::vector<Measurement>& measurements, const Job& job, Index iterations) {
  const problems::Summary& summary = job.problems[0]->summary();
  Json rows = Json::array();
  for (const Measurement& one : measurements) {
    Json row = describe(summary, one.backend, one.route);
    row.update({{"processes", one.processes},
                {"bytes", summary.size_bytes},
                {"time_us", to_json(one.time_us)},
                {"p99_us", to_json(one.p99_us)},
                {"algbw", to_json(one.algbw)},
                {"busbw", to_json(one.busbw)},
                {"wrong", one.finding ? Json(one.finding->wrong) : Json()},
                {"verdict", one.finding ? Json(name_of(one.finding->verdict)) : Json()},
                {"shared_gpu", one.shared_gpu},
                {"oversubscribed", one.oversubscribed}});
    rows.push_back(row);
  }
  return {{"rows", rows}, {"iterations", iterations}, {"missing", describe(job.missing)}};
}

std::string as_text(const std::vector<Measurement>& measurements, const Job& job,
                    Index iterations) {
  const problems::Summary& summary = job.problems[0]->summary();
  std::vector<std::vector<std::string>> rows = {
      {"backend", "route", "time us", "p99 us", "algbw GB/s", "busbw GB/s", "wrong", ""}};
  const auto figure = [](double value) { return fmt::format("{:.2f}", value); };
  for (const Measurement& one : measurements) {
    std::vector<std::string_view> caveats;
    if (one.finding && one.finding->verdict == oracle::Verdict::kUndecided)
      caveats.emplace_back("the check is undecided");
    if (one.shared_gpu) caveats.emplace_back("ranks share a GPU");
    if (one.oversubscribed) caveats.emplace_back("more processes than cores");
    rows.push_back({std::string(one.backend), one.route ? std::string(name_of(*one.route)) : "-",
                    figure(one.time_us), figure(one.p99_us), figure(one.algbw), figure(one.busbw),
                    one.finding ? std::to_string(one.finding->wrong) : "-",
                    fmt::format("{}", fmt::join(caveats, "; "))});
  }
  return fmt::format("{}, {} ranks, {}, size {} bytes; {} iterations with a warm cache\n\n{}",
                     title(summary), summary.ranks, name_of(summary.dtype), summary.size_bytes,
                     iterations, table(rows, "llrrrrr"));
}

class BenchCommand final : public JobCommand {
 public:
  BenchCommand() : JobCommand(Purpose::kCompare) {}

  void declare(Parser& parser) override {
    constexpr Index kMostIterations = 10'000'000;
    declare_request(parser, options.request, true);
    declare_placement(parser, "A list of cpu, cuda, mpi and nccl [all that are there]",
                      "library or ordered [both]");
    parser.number("-n,--iters", bench_.iterations, 1, kMostIterations, "Timed iterations [20]");
    parser.number("-w,--warmup_iters", bench_.warmup, 0, kMostIterations,
                  "Iterations before those [5]");
    parser.number("-c,--check", bench_.check, 0, 1, "Check the result afterwards: 0 or 1 [1]");
  }

 private:
  [[nodiscard]] problems::Terms review(const Job& /*job*/) const override {
    return {{"iterations", fmt::format("{} after {}", bench_.iterations, bench_.warmup)},
            {"check", std::to_string(bench_.check)}};
  }
  Status run(const Job& job) override;

  latency::BenchOptions bench_;
};

Status BenchCommand::run(const Job& job) {
  const problems::Problem& problem = *job.problems[0];
  std::vector<Measurement> measurements;
  for (const problems::BackendKind* kind : job.backends) {
    if (!kind->is_real()) {
      // One process has the whole host, while the others sleep.
      problems::together(job.world.get(), [&] {
        if (job.speaks())
          measurements.push_back(
              latency::measure(problem, problems::Backend(*kind), real::Route::kOrdered, bench_));
      });
      continue;
    }
    const problems::Backend backend(*kind, job.world);
    for (const real::Route route : job.routes) {
      const auto reason = problem.obstacle(backend, route);
      if (!reason) {
        measurements.push_back(latency::measure(problem, backend, route, bench_));
      } else if (job.speaks()) {
        fmt::print(stderr, "vrank: the {} route of {} is not available: {}\n", name_of(route),
                   kind->name, *reason);
      }
    }
  }
  problems::together(job.world.get(), [&] {
    if (!job.speaks()) return;
    if (measurements.empty()) throw BackendError("nothing was measured");
    job.options.json ? print(as_json(measurements, job, bench_.iterations))
                     : print(as_text(measurements, job, bench_.iterations));
  });
  oracle::Finding all;
  for (const Measurement& one : measurements) all.merge(one.finding.value_or(oracle::Finding{}));
  return status_of(all.verdict);
}

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace vrank::cli

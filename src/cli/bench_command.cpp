#include <fmt/format.h>
#include <fmt/ranges.h>

#include "view.hpp"

namespace vrank::cli {
namespace {

using latency::Measurement;

Json as_json(const std::vector<Measurement>& measurements, const Job& job) {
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
  return {{"rows", rows},
          {"iterations", job.options.bench.iterations},
          {"missing", describe(job.missing)}};
}

std::string as_text(const std::vector<Measurement>& measurements, const Job& job) {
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
                     job.options.bench.iterations, table(rows, "llrrrrr"));
}

}  // namespace

Status bench_command(const Job& job) {
  const problems::Problem& problem = *job.problems[0];
  std::vector<Measurement> measurements;
  for (const problems::BackendKind* kind : job.backends) {
    if (!kind->is_real()) {
      // One process has the whole host, while the others sleep.
      problems::together(job.world.get(), [&] {
        if (job.speaks())
          measurements.push_back(latency::measure(problem, problems::Backend(*kind),
                                                  real::Route::kOrdered, job.options.bench));
      });
      continue;
    }
    const problems::Backend backend(*kind, job.world);
    for (const real::Route route : job.routes) {
      const auto reason = problem.obstacle(backend, route);
      if (!reason) {
        measurements.push_back(latency::measure(problem, backend, route, job.options.bench));
      } else if (job.speaks()) {
        fmt::print(stderr, "vrank: the {} route of {} is not available: {}\n", name_of(route),
                   kind->name, *reason);
      }
    }
  }
  problems::together(job.world.get(), [&] {
    if (!job.speaks()) return;
    if (measurements.empty()) throw BackendError("nothing was measured");
    job.options.json ? print(as_json(measurements, job)) : print(as_text(measurements, job));
  });
  oracle::Finding all;
  for (const Measurement& one : measurements) all.merge(one.finding.value_or(oracle::Finding{}));
  return status_of(all.verdict);
}

}  // namespace vrank::cli

#include <vrank/latency/bench.hpp>

#include <fmt/format.h>
#include <omp.h>
#include <sys/prctl.h>

#include <fstream>

namespace vrank::latency {
namespace {

/// Gives new buffers the pages that malloc's would have. An engine asks for huge ones, on which
/// MPI is faster than in a program that does not.
class OrdinaryPages {
 public:
  OrdinaryPages() {
    std::string policy;
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), policy);
    if (policy.find("[madvise]") != std::string::npos)
      prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
  }
  OrdinaryPages(const OrdinaryPages&) = delete;
  OrdinaryPages& operator=(const OrdinaryPages&) = delete;
  ~OrdinaryPages() { prctl(PR_SET_THP_DISABLE, before_, 0UL, 0UL, 0UL); }

 private:
  unsigned long before_ = prctl(PR_GET_THP_DISABLE, 0UL, 0UL, 0UL, 0UL) > 0 ? 1 : 0;
};

}  // namespace

oracle::Verdict Measurement::verdict() const {
  oracle::Finding both = out_of_place.finding.value_or(oracle::Finding{});
  if (in_place && in_place->finding) both.merge(*in_place->finding);
  return both.verdict;
}

Bench::Bench(const problems::Problem& problem, std::span<const problems::BackendKind* const> kinds,
             std::span<const real::Route> routes, std::shared_ptr<real::HostCommunicator> world,
             BenchOptions options)
    : world_(std::move(world)), options_(std::move(options)) {
  for (const problems::BackendKind* kind : kinds) {
    if (!kind->is_real()) {
      // One process has the whole host, while the others sleep.
      Contender& contender = contenders_.emplace_back(Contender{.name = kind->name});
      problems::together(world_.get(), [&] {
        if (world_ && world_->process() != 0) return;
        contender.backend = &backends_.emplace_back(*kind);
        contender.hardware = describe_hardware(*contender.backend);
      });
      continue;
    }
    const problems::Backend& backend = backends_.emplace_back(*kind, world_);
    const Hardware hardware = describe_hardware(backend);
    for (const real::Route route : routes) {
      if (const auto reason = problem.obstacle(backend, route)) {
        obstacles_.push_back(fmt::format("the {} route of {} is not available: {}", name_of(route),
                                         kind->name, *reason));
      } else {
        contenders_.push_back({&backend, kind->name, route, hardware});
      }
    }
  }
}

bool Bench::measure(const problems::Problem& problem,
                    const std::function<void(const Measurement&)>& take) const {
  std::optional<double> first_us;
  for (const Contender& contender : contenders_) {
    if (interrupt_.requested(world_.get())) return false;
    std::optional<Measurement> result;
    if (contender.route) result = measure(problem, contender);
    problems::together(world_.get(), [&] {
      if (world_ && world_->process() != 0) return;
      if (!contender.route) {
        result = measure(problem, contender);
        omp_pause_resource_all(omp_pause_soft);  // idle threads would spin on the others' cores
      }
      if (!result) return;
      first_us = first_us.value_or(result->out_of_place.time_us);
      result->ratio = result->out_of_place.time_us / *first_us;
      take(*result);
    });
  }
  return !interrupt_.requested(world_.get());
}

std::optional<Measurement> Bench::measure(const problems::Problem& problem,
                                          const Contender& contender) const {
  const std::optional<Timing> out_of_place = time(problem, contender, false);
  if (!out_of_place) return std::nullopt;
  Measurement result = {&contender, problem.summary().size_bytes, *out_of_place};
  if (options_.in_place && problem.runs_in_place(*contender.backend))
    result.in_place = time(problem, contender, true);
  return result;
}

std::optional<Timing> Bench::time(const problems::Problem& problem, const Contender& contender,
                                  bool in_place) const {
  const problems::Backend& backend = *contender.backend;
  std::optional<OrdinaryPages> pages;
  if (contender.route && backend.engine().on_host()) pages.emplace();
  const auto execution =
      problem.prepare(backend, {.route = contender.route.value_or(real::Route::kOrdered),
                                .loading = problems::Loading::kUpFront,
                                .in_place = in_place});
  const std::optional<Times> times =
      time_calls(*execution, backend, options_, in_place, interrupt_);
  if (!times) return std::nullopt;
  const problems::Summary& summary = problem.summary();
  Timing timing = {*times, algorithm_bandwidth(summary.size_bytes, times->time_us)};
  timing.busbw = timing.algbw * bus_factor(summary.kind, summary.group_ranks);
  if (options_.check) {
    // A call of its own, into a poisoned buffer: an earlier call's result must not pass for it.
    (*execution).reset();
    execution->launch();
    timing.finding = execution->judge(backend.engine());
  }
  return timing;
}

}  // namespace vrank::latency

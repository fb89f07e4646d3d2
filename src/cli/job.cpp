#include "job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <vrank/real/launch.hpp>
#include <vrank/real/watchdog.hpp>

#include "view.hpp"

namespace vrank::cli {
namespace {

std::optional<double> given_timeout;

}  // namespace

void declare_timeout(Parser& parser) {
  parser.seconds("--timeout", given_timeout,
                 fmt::format("On a real backend: end the job if a rank is silent, or all stand "
                             "still, for this long [{:g}s]",
                             real::kDefaultTimeout));
}

void apply_timeout() {
  if (given_timeout) real::set_timeout(*given_timeout);
}

std::string JobCommand::named_backends() const {
  return options.backends.empty() ? "auto" : fmt::format("{}", fmt::join(options.backends, ","));
}

bool JobCommand::may_be_real() const {
  if (options.backends.empty()) return options.purpose != Purpose::kOneResult;
  return std::ranges::any_of(options.backends, [](const std::string& name) {
    return problems::find_backend(name).is_real();
  });
}

void JobCommand::declare_placement(Parser& parser, const std::string& backend_help,
                                   const std::string& route_help) {
  parser.list("--backend", "NAME", backend_help, [&](const std::string& name) {
    if (name != "auto") options.backends.push_back(name);
  });
  parser.list("--route", "NAME", route_help, [&](const std::string& name) {
    if (name != "library" && name != "ordered")
      throw InputError(fmt::format("unknown route '{}'; the routes are library and ordered", name));
    options.routes.push_back(name == "library" ? real::Route::kLibrary : real::Route::kOrdered);
  });
  parser.number("--processes", options.processes,
                "On a real backend: fewer processes than ranks, each with a block of them");
  declare_timeout(parser);
  parser.flag("--json", options.json, "Print one JSON document");
}

int JobCommand::execute(const Invocation& invocation) {
  const Job job(options, invocation.world);
  problems::Terms terms;
  problems::together(job.world.get(), [&] { terms = review(job); });
  if (job.needs_launch()) return real::relaunch(job.processes, invocation.arguments);
  if (job.world) {
    std::vector<std::string_view> backends;
    std::vector<std::string_view> routes;
    std::ranges::transform(job.backends, std::back_inserter(backends),
                           &problems::BackendKind::name);
    std::ranges::transform(job.routes, std::back_inserter(routes),
                           [](real::Route route) { return name_of(route); });
    problems::Terms all = {{"backend", fmt::format("{}", fmt::join(backends, ","))},
                           {"route", fmt::format("{}", fmt::join(routes, ","))}};
    for (const auto& problem : job.problems)
      std::ranges::copy(problem->summary().terms, std::back_inserter(all));
    std::ranges::copy(terms, std::back_inserter(all));
    problems::agree_on(*job.world, all);
  }
  if (job.speaks()) {
    print_rank_order(job.problems[0]->summary().files);
    for (const auto& [problem, reason] : job.left_out)
      fmt::print(stderr, "vrank: {} is left out: {}\n", problem, reason);
    for (const auto& [backend, reason] : job.missing)
      fmt::print(stderr, "vrank: {} is not available: {}\n", backend, reason);
  }
  return run(job);
}

Job::Job(const JobOptions& options, World world)
    : options(options), world(std::move(world)), routes(options.routes) {
  if (routes.empty() && options.purpose != Purpose::kOneResult)
    routes.push_back(real::Route::kLibrary);
  if (options.routes.empty()) routes.push_back(real::Route::kOrdered);
  problems::together(this->world.get(), [&] {
    make_problems();
    choose_backends();
    count_processes();
  });
}

void Job::make_problems() {
  problems::Request request = options.request;
  const auto place = real::launched();
  request.processes = place ? place->processes : options.processes;
  if (options.processes && (*options.processes < 1 || *options.processes > kMaxRanks)) {
    throw InputError(fmt::format("--processes cannot be {}", *options.processes));
  }
  if (options.processes && options.processes != request.processes) {
    throw InputError(fmt::format("--processes is {}, but the launcher started {}",
                                 *options.processes, place->processes));
  }
  if (!request.problem.empty()) return problems.push_back(problems::make_problem(request));
  // The named problems that can take the options given, such as --dtype.
  for (const std::string_view name : problems::named_problems()) {
    request.problem = name;
    try {
      problems.push_back(problems::make_problem(request));
    } catch (const InputError& error) {
      left_out.push_back({name, error.what()});
    }
  }
  if (problems.empty()) throw InputError(left_out[0].reason);
}

void Job::choose_backends() {
  const bool runs = options.purpose == Purpose::kOneResult;
  if (runs && (options.backends.size() > 1 || routes.size() > 1))
    throw InputError("run takes one backend and one route");
  for (const std::string& name : options.backends) {
    const problems::BackendKind& kind = problems::find_backend(name);
    if (options.purpose == Purpose::kTest && !kind.is_real()) {
      throw InputError(fmt::format(
          "this tests a real backend, mpi or nccl; {} is what those are compared with", name));
    }
    if (const auto reason = kind.absence())
      throw BackendError(fmt::format("{} is not available: {}", name, *reason));
    backends.push_back(&kind);
  }
  if (!backends.empty()) return;
  if (runs) {
    // Starting CUDA takes longer than a small problem does, and a file is read no faster for it.
    constexpr Index kWorthAGpu = Index{1} << 30;
    const problems::Summary& summary = problems[0]->summary();
    const bool gpu = summary.generated && summary.input_bytes >= kWorthAGpu &&
                     !problems::find_backend("cuda").absence();
    backends = {&problems::find_backend(gpu ? "cuda" : "cpu")};
    return;
  }
  for (const problems::BackendKind& kind : problems::backend_kinds()) {
    auto reason = kind.absence();
    if (!reason && kind.is_real() && options.purpose == Purpose::kCompare)
      reason = too_many_to_start();
    if (reason) {
      missing.push_back({kind.name, *reason});
    } else if (options.purpose != Purpose::kTest || kind.is_real()) {
      backends.push_back(&kind);
    }
  }
  if (backends.empty()) {
    std::string reasons;
    for (const auto& [backend, reason] : missing)
      reasons += fmt::format("\n  {}: {}", backend, reason);
    throw BackendError("there is no real backend, so nothing was compared" + reasons);
  }
}

std::optional<std::string> Job::too_many_to_start() const {
  constexpr Index kMostUnasked = 128;
  const Index ranks = problems[0]->summary().ranks;
  if (world || options.processes || ranks <= kMostUnasked) return std::nullopt;
  return fmt::format(
      "{} ranks would be as many processes on this host; say how many to start, such as "
      "--processes 8",
      ranks);
}

void Job::count_processes() {
  if (std::ranges::none_of(backends, &problems::BackendKind::is_real)) {
    if (options.processes || !options.routes.empty()) {
      throw InputError(
          "--processes and --route need a real backend: add --backend mpi or --backend nccl");
    }
    return;
  }
  const Index ranks = problems[0]->summary().ranks;
  const Index count = world ? world->processes() : options.processes.value_or(ranks);
  if (count > ranks)
    throw InputError(fmt::format("{} processes are too many for {} ranks", count, ranks));
  if (const auto reason = too_many_to_start()) throw InputError(*reason);
  if (count < ranks && options.routes == std::vector{real::Route::kLibrary}) {
    throw InputError(fmt::format(
        "the library route needs one process for each rank, but there are {} for {} ranks", count,
        ranks));
  }
  processes = static_cast<int>(count);
}

}  // namespace vrank::cli

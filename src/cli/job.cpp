#include "job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <vrank/files/writer.hpp>
#include <vrank/real/launch.hpp>

namespace vrank::cli {

bool may_be_real(const Options& options) {
  if (options.command == Command::kHelp) return false;
  if (options.backends.empty()) return options.command != Command::kRun;
  return std::ranges::any_of(options.backends, [](const std::string& name) {
    return problems::find_backend(name).is_real();
  });
}

Job::Job(const Options& options, World world)
    : options(options), world(std::move(world)), routes(options.routes) {
  if (routes.empty() && options.command != Command::kRun) routes.push_back(real::Route::kLibrary);
  if (options.routes.empty()) routes.push_back(real::Route::kOrdered);
  problems::together(this->world.get(), [&] {
    make_problems();
    choose_backends();
    count_processes();
    if (options.output && speaks())
      files::check_writable(*options.output, problems[0]->summary().outputs);
  });
  if (!this->world) return;
  problems::Terms terms = {{"command", options.arguments.at(0)}};
  for (const auto& problem : problems)
    std::ranges::copy(problem->summary().terms, std::back_inserter(terms));
  for (const auto* backend : backends) terms.emplace_back("backend", backend->name);
  for (const real::Route route : routes) terms.emplace_back("route", name_of(route));
  terms.emplace_back("iterations",
                     fmt::format("{} after {}", options.bench.iterations, options.bench.warmup));
  terms.emplace_back("check", options.bench.check ? "1" : "0");
  problems::agree_on(*this->world, terms);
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
  for (const problems::ProblemName& entry : problems::problem_names()) {
    if (!entry.named) continue;
    request.problem = entry.name;
    try {
      problems.push_back(problems::make_problem(request));
    } catch (const InputError& error) {
      left_out.push_back({entry.name, error.what()});
    }
  }
  if (problems.empty()) throw InputError(left_out[0].reason);
}

void Job::choose_backends() {
  const bool runs = options.command == Command::kRun;
  if (runs && (options.backends.size() > 1 || routes.size() > 1))
    throw InputError("run takes one backend and one route");
  for (const std::string& name : options.backends) {
    const problems::BackendKind& kind = problems::find_backend(name);
    if (options.command == Command::kVerify && !kind.is_real()) {
      throw InputError(fmt::format(
          "verify tests a real backend, mpi or nccl; {} is what those are compared with", name));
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
    if (!reason && kind.is_real() && options.command == Command::kBench)
      reason = too_many_to_start();
    if (reason) {
      missing.push_back({kind.name, *reason});
    } else if (options.command != Command::kVerify || kind.is_real()) {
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

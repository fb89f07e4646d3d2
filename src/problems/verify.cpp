#include <vrank/problems/verify.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>

#include <vrank/real/interrupt.hpp>
#include <vrank/real/process.hpp>

namespace vrank::problems {
namespace {

namespace fs = std::filesystem;
using oracle::Verdict;

std::vector<Site> sites_of(const Backend& backend) {
  const std::vector<std::string> hosts = backend.world()->share(real::host_name());
  const std::vector<std::string> gpus = backend.world()->share(backend.engine().device_id());
  std::vector<Site> sites;
  sites.reserve(hosts.size());
  for (std::size_t process = 0; process < hosts.size(); ++process)
    sites.push_back({hosts[process], gpus[process]});
  return sites;
}

/// The folder itself while it is empty, so that nothing is ever overwritten.
fs::path unused_folder(const fs::path& folder) {
  fs::create_directories(folder);
  fs::path unused = folder;
  for (int number = 2; fs::exists(unused) && !fs::is_empty(unused); ++number)
    unused = folder / fmt::format("failure-{}", number);
  fs::create_directories(unused);
  return unused;
}

class Verifier {
 public:
  Verifier(const Backend& backend, packed::Engine& reference, const VerifyOptions& options)
      : backend_(backend), reference_(reference), options_(options) {
    if (options.seconds || options.iterations > 1) interrupt_.emplace();
  }

  struct Trial {
    Case result;
    std::unique_ptr<Execution> execution;
  };

  /// Returns whether to go on.
  bool iterate(Trial& trial, Index times) {
    if (!trial.execution) prepare(trial);
    for (Index i = 0; i < times; ++i) {
      iterate_once(trial);
      if (must_stop()) return false;
    }
    return true;
  }

  /// What went wrong while the order was learnt counts too, unless an iteration shows as much.
  void finish(Trial& trial) {
    Case& result = trial.result;
    if (result.learnt.fault.verdict > result.checked.finding.verdict) {
      if (result.learnt.fault.fails()) record_failure(trial, result.learnt.fault, true);
      result.checked.finding.merge(result.learnt.fault);
      result.first_iteration.reset();
    }
    trial.execution = nullptr;
  }

 private:
  [[nodiscard]] double seconds_left() const {
    return *options_.seconds -
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  bool must_stop() {
    if (!interrupt_) return false;
    const bool stop = interrupt_->seen_here() || (options_.seconds && seconds_left() <= 0);
    return std::ranges::count(backend_.world()->share(stop ? "stop" : ""), "stop") > 0;
  }

  void prepare(Trial& trial) {
    Case& result = trial.result;
    trial.execution = result.problem->prepare(backend_, {.route = result.route, .examines = true});
    result.learnt = trial.execution->learn(
        std::min(options_.learn_seconds, options_.seconds.value_or(1e9) / 2));
    if (const auto* order = trial.execution->order()) result.checked.order = *order;
  }

  void iterate_once(Trial& trial) {
    Case& result = trial.result;
    Execution& execution = *trial.execution;
    const Index iteration = result.iterations++;
    if (iteration > 0) execution.vary(iteration);
    execution.launch();
    backend_.engine().wait();
    result.calls = execution.take_calls();
    oracle::Finding finding = execution.judge(reference_);

    oracle::Finding& all = result.checked.finding;
    const bool worse = finding.verdict > all.verdict;
    result.failed_iterations += finding.fails() ? 1 : 0;
    if (finding.fails()) record_failure(trial, finding, worse);
    if (worse) result.first_iteration = iteration;
    if (worse && finding.verdict >= Verdict::kUndecided && options_.failure_folder)
      save(trial, finding);
    if (!worse) finding.verdict = Verdict::kIdentical;  // only its counts are news
    all.merge(finding);
  }

  void record_failure(Trial& trial, const oracle::Finding& finding, bool is_first) {
    Case& result = trial.result;
    const auto site_of = [&](Index rank) { return sites_[trial.execution->process_of(rank)]; };
    const packed::Collective* collective = result.problem->collective();
    const bool on_all_ranks = (collective == nullptr || collective->pattern.replicated()) &&
                              finding.ground != oracle::Ground::kRanksDiffer;
    if (is_first) {
      result.first_site = site_of(finding.first.rank);
      result.on_all_ranks = on_all_ranks;
    }
    if (finding.verdict != Verdict::kWrong || (on_all_ranks && !finding.cause.rank)) return;
    const Index rank = on_all_ranks ? *finding.cause.rank : finding.first.rank;
    ++result.suspects.try_emplace(rank, Case::Suspect{site_of(rank)}).first->second.failures;
  }

  /// A failure to save must not cost the report.
  void save(Trial& trial, const oracle::Finding& finding) {
    try {
      fs::path folder;
      together(backend_.world(), [&] {
        if (backend_.process() == 0) folder = unused_folder(*options_.failure_folder);
      });
      trial.result.saved = trial.execution->save(folder, finding);
    } catch (const std::exception& error) {
      if (dynamic_cast<const Agreed*>(&error) == nullptr) throw;
      if (backend_.process() == 0)
        fmt::print(stderr, "vrank: the failure was not saved: {}\n", error.what());
    }
  }

  const Backend& backend_;
  packed::Engine& reference_;
  const VerifyOptions& options_;
  std::vector<Site> sites_ = sites_of(backend_);
  std::optional<real::InterruptScope> interrupt_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::vector<Case> verify(std::span<const std::unique_ptr<Problem>> problems, const Backend& backend,
                         std::span<const real::Route> routes, packed::Engine& reference,
                         const VerifyOptions& options) {
  constexpr Index kIterationsATurn = 4;
  Verifier verifier(backend, reference, options);
  std::vector<Verifier::Trial> trials;
  for (const auto& problem : problems) {
    for (const real::Route route : routes)
      trials.push_back(
          {{problem.get(), backend.kind().name, route, problem->obstacle(backend, route)}});
  }
  const auto runs = [](const Verifier::Trial& trial) { return !trial.result.obstacle; };
  for (bool more = std::ranges::any_of(trials, runs); more; more = more && options.seconds) {
    for (Verifier::Trial& trial : trials) {
      if (more && runs(trial))
        more = verifier.iterate(trial, options.seconds ? kIterationsATurn : options.iterations);
      if (!options.seconds) verifier.finish(trial);
    }
  }
  std::vector<Case> cases;
  for (Verifier::Trial& trial : trials) {
    verifier.finish(trial);
    if (!runs(trial) || trial.result.iterations > 0) cases.push_back(std::move(trial.result));
  }
  return cases;
}

std::vector<std::unique_ptr<Problem>> sweep_of(Request request, const Summary& problem) {
  std::vector<std::unique_ptr<Problem>> sweep;
  if (!problem.generated || request.shape || request.counts || request.lengths || request.mask ||
      request.model || request.rounding.order) {
    return sweep;
  }
  request.problem = problem.name;
  request.ranks = problem.ranks;
  // Libraries change their algorithm with the size, and take a buffer's odd end apart.
  for (const Index elements : {1, 17, 256, 4099, 65536, 262147, 1 << 20, (4 << 20) + 3}) {
    constexpr Index kDimensions = 16;
    request.shape = problem.outputs.size() > 1
                        ? Shape{ceil_div(elements, 4 * kDimensions), kDimensions}
                        : Shape{elements};
    sweep.push_back(make_problem(request));
  }
  return sweep;
}

}  // namespace vrank::problems

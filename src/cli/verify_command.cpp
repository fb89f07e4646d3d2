#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "request_options.hpp"
#include "verify_output.hpp"

namespace vrank::cli {
namespace {

using problems::Case;

void check_folder(const std::string& folder) {
  std::filesystem::path existing = std::filesystem::absolute(folder.empty() ? "." : folder);
  std::error_code ignored;
  while (!std::filesystem::exists(existing, ignored)) existing = existing.parent_path();
  if (folder.empty() || !std::filesystem::is_directory(existing) ||
      access(existing.c_str(), W_OK | X_OK) != 0)
    throw InputError(fmt::format("--save-failure: no folder can be written at '{}'", folder));
}

class VerifyCommand final : public JobCommand {
 public:
  VerifyCommand() : JobCommand(Purpose::kTest) {}

  void declare(Parser& parser) override {
    declare_request(parser, options.request, Scope::kAnyOrNone);
    declare_distribution(parser, options.request);
    declare_placement(parser, "mpi, nccl or mpi,nccl [all that are there]",
                      "library or ordered [both]");
    parser.number("--iterations", iterations_,
                  "Check this many calls; generated input changes with each [1]");
    parser.seconds("--duration", verify_.seconds,
                   "Check calls of many sizes for this long, such as 10m");
    parser.text("--save-failure", "DIR", verify_.failure_folder,
                "Keep the files of a failure, for vrank check");
    parser.real("--learn-seconds", "X",
                "The longest that learning one order may take; 0 leaves it to the bound [20]",
                [&](double seconds) { verify_.learn_seconds = seconds; });
    declare_rounding(parser, options.request.rounding, "Replay this order, and learn none");
  }

 protected:
  [[nodiscard]] problems::Terms review(const Job& job) const override {
    if (iterations_ && verify_.seconds)
      throw InputError("give --iterations or --duration, not both");
    if (iterations_ && *iterations_ < 1)
      throw InputError(fmt::format("--iterations cannot be {}", *iterations_));
    if (verify_.learn_seconds < 0) throw InputError("--learn-seconds cannot be negative");
    if (verify_.failure_folder && job.speaks()) check_folder(*verify_.failure_folder);
    return {{"iterations", std::to_string(iterations_.value_or(1))},
            {"duration", std::to_string(verify_.seconds.value_or(0))},
            {"learn-seconds", std::to_string(verify_.learn_seconds)},
            {"save-failure", verify_.failure_folder ? "given" : "not given"}};
  }

  /// Small sizes first, so that a short time still reaches every problem.
  [[nodiscard]] std::vector<std::unique_ptr<problems::Problem>> sweep(const Job& job) const {
    std::vector<std::unique_ptr<problems::Problem>> all;
    for (const auto& problem : job.problems)
      std::ranges::move(problems::sweep_of(options.request, problem->summary()),
                        std::back_inserter(all));
    std::ranges::stable_sort(all, {},
                             [](const auto& problem) { return problem->summary().input_bytes; });
    return all;
  }

  Status run(const Job& job) override {
    const bool has_gpu = !problems::find_backend("cuda").absence();
    const bool all_have_gpus = std::ranges::count(job.world->share(has_gpu ? "gpu" : ""), "") == 0;
    const problems::Backend reference(problems::find_backend(all_have_gpus ? "cuda" : "cpu"),
                                      job.world);
    verify_.iterations = iterations_.value_or(1);
    const auto sizes = verify_.seconds ? sweep(job) : decltype(job.problems)();
    if (verify_.seconds) *verify_.seconds /= static_cast<double>(job.backends.size());

    Verification report = {reference.kind().name, verify_.seconds || verify_.iterations > 1};
    for (const problems::BackendKind* kind : job.backends) {
      const problems::Backend backend(*kind, job.world);
      std::ranges::move(problems::verify(sizes.empty() ? job.problems : sizes, backend, job.routes,
                                         reference.engine(), verify_),
                        std::back_inserter(report.cases));
      report.libraries.push_back(backend.all()->team().library().version());
      report.shared_gpu |= backend.shares_gpu();
    }
    if (std::ranges::all_of(report.cases, [](const Case& one) { return one.obstacle.has_value(); }))
      throw problems::AgreedError<BackendError>("nothing was compared: " +
                                                report.cases[0].obstacle.value_or(""));
    if (job.speaks()) print(report, job);
    return status_of(report.worst());
  }

 private:
  problems::VerifyOptions verify_;
  std::optional<Index> iterations_;
};

}  // namespace

std::unique_ptr<Command> make_verify_command() { return std::make_unique<VerifyCommand>(); }

}  // namespace vrank::cli

// What the commands share: the problems, the backends, and the processes that those need.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

#include "options.hpp"

namespace vrank::cli {

enum Status : std::uint8_t { kFine, kDisagree, kBadInput, kBackendFailed, kUndecided };

constexpr Status status_of(oracle::Verdict verdict) {
  if (verdict == oracle::Verdict::kUndecided) return kUndecided;
  return verdict > oracle::Verdict::kUndecided ? kDisagree : kFine;
}

using World = std::shared_ptr<real::HostCommunicator>;

struct Missing {
  std::string_view name;
  std::string reason;
};

struct Job {
  /// Checks all that can be checked before data moves; with a world, together with the others.
  Job(const Options& options, World world);

  /// Whether a real backend needs processes that are not there yet.
  [[nodiscard]] bool needs_launch() const { return !world && processes > 0; }
  [[nodiscard]] bool speaks() const { return !world || world->process() == 0; }

  const Options& options;
  World world;
  std::vector<std::unique_ptr<problems::Problem>> problems;
  std::vector<Missing> left_out;  ///< named problems that cannot take the options
  std::vector<const problems::BackendKind*> backends;
  std::vector<Missing> missing;  ///< backends that were not asked for by name, and are not there
  std::vector<real::Route> routes;
  int processes = 0;  ///< of the real backends; 0 if there are none

 private:
  void make_problems();
  void choose_backends();
  void count_processes();
  [[nodiscard]] std::optional<std::string> too_many_to_start() const;
};

/// Whether the command may use a real backend.
bool may_be_real(const Options& options);

Status run_command(const Job& job);
Status verify_command(const Job& job);
Status bench_command(const Job& job);

}  // namespace vrank::cli

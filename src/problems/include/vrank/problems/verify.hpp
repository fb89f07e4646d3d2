// Real collectives against virtual ones.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

namespace vrank::problems {

struct VerifyOptions {
  Index iterations = 1;
  /// In place of a count: go round all the problems, until this much time has passed.
  std::optional<double> seconds;
  double learn_seconds = 20;  ///< for the order of one case
  std::optional<std::string> failure_folder;
};

/// Where a rank runs.
struct Site {
  std::string host;
  std::string gpu;  ///< its UUID; empty on a backend that uses none
};

struct Case {
  const Problem* problem = nullptr;
  std::string_view backend;
  real::Route route = real::Route::kOrdered;
  std::optional<std::string> obstacle;  ///< if set, nothing was run
  std::vector<std::string> calls;
  diagnosis::Learnt learnt;
  diagnosis::Checked checked;  ///< of all iterations; its first bad element is the earliest
  Index iterations = 0;
  Index failed_iterations = 0;
  /// The earliest with the case's verdict; none if that comes from the calls that learnt the order.
  std::optional<Index> first_iteration = 0;
  Site first_site;
  bool on_all_ranks = false;  ///< all hold that bad element, so that its rank says nothing

  /// How many iterations failed in a way that points to one rank.
  struct Suspect {
    Site site;
    Index failures = 0;
  };
  std::map<Index, Suspect> suspects;

  /// The arguments of a `vrank check` on the files that were saved, if any were.
  std::vector<std::string> saved;
};

/// Every problem on every route of one real backend. Cases that the time does not reach, or that
/// Ctrl-C forestalls, are left out.
std::vector<Case> verify(std::span<const std::unique_ptr<Problem>> problems, const Backend& backend,
                         std::span<const real::Route> routes, packed::Engine& reference,
                         const VerifyOptions& options);

/// The problem at a range of sizes, or nothing if the request fixes its size.
std::vector<std::unique_ptr<Problem>> sweep_of(Request request, const Summary& problem);

}  // namespace vrank::problems

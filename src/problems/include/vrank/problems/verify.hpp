// Real collectives against virtual ones.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

namespace vrank::problems {

struct Case {
  const Problem* problem = nullptr;
  std::string_view backend;
  real::Route route = real::Route::kOrdered;
  std::optional<std::string> obstacle;  ///< if set, nothing was run
  std::vector<std::string> calls;
  oracle::Finding finding;
};

/// Every problem on every route of one real backend.
std::vector<Case> verify(std::span<const std::unique_ptr<Problem>> problems, const Backend& backend,
                         std::span<const real::Route> routes, packed::Engine& reference);

}  // namespace vrank::problems

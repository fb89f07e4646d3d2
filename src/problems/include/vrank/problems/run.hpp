// One result of one problem.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <vrank/problems/problem.hpp>

namespace vrank::problems {

struct OutputReport {
  TensorInfo info;
  std::string digest;           ///< XXH3, 64 bits, of the tensor's bytes in C order
  std::vector<std::byte> head;  ///< its first few elements
};

struct RunReport {
  std::vector<OutputReport> outputs;  ///< on process 0
  std::vector<std::string> calls;
};

/// Writes the results to `path`, if there is one: whole, or not at all.
RunReport run(const Problem& problem, const Backend& backend, real::Route route,
              const std::optional<std::string>& path);

}  // namespace vrank::problems

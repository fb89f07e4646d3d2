// Inputs on which libraries are known to go wrong, or may.
#pragma once

#include <string_view>
#include <vector>

#include "trial.hpp"

namespace vrank::doctor {

struct Trap {
  std::string_view name;
  Severity severity = Severity::kBug;
  std::string_view why;  ///< the reason for that severity
  std::vector<Trial> trials;
};

/// The same traps in the same order for any number of ranks; those that do not apply have no
/// trials.
std::vector<Trap> traps_for(int ranks);

}  // namespace vrank::doctor

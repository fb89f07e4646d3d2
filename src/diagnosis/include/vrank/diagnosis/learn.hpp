// Finds the order in which a library adds, from outside. docs/orders.md has the method.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <vrank/oracle/finding.hpp>
#include <vrank/packed/rounding.hpp>
#include <vrank/real/team.hpp>

namespace vrank::diagnosis {

struct Learnt {
  enum class State : std::uint8_t {
    kNotTried,  ///< there is nothing to learn
    kConfirmed,
    kUnstable,  ///< the same input gives different bits
    kNoTree,
    kTooSlow,
  };
  State state = State::kNotTried;
  std::shared_ptr<const packed::Rounding> rounding;  ///< if it is confirmed
  std::optional<std::string> same_as;                ///< a built-in order with the same trees
  std::string note;                                  ///< why it is not confirmed
  Index calls = 0;
  Index confirmed_on = 0;  ///< random elements
  /// What this process saw go wrong on the way, whatever the order: copies that differ, or a wrong
  /// result where only one rank gives anything. It is `undecided` if only a second try succeeded.
  oracle::Finding fault = {};
};

std::string_view name_of(Learnt::State state);

/// Whether it is a sum or a mean of floats, with any elements.
bool can_learn(const packed::Collective& collective);

/// Called by all `processes`, which are those of the team and hold one rank each. It gives up at
/// once if the probes would take longer than `seconds`.
Learnt learn(packed::Engine& engine, real::Team& team, real::HostCommunicator& processes,
             const packed::Collective& collective, double seconds);

}  // namespace vrank::diagnosis

// Holds a result to the defined answer, to an order, and to the oracle.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include <vrank/oracle/judge.hpp>
#include <vrank/packed/collective.hpp>

namespace vrank::diagnosis {

/// What a result is held to.
struct Standard {
  /// Its `rounding`, if it has one, is the order to compare with.
  packed::Collective collective;
  bool confirmed = false;  ///< the result must follow that order
  bool same_bits = false;  ///< it must have the defined bits
  std::optional<DType> wire = {};
  double scale = 1;

  [[nodiscard]] oracle::Claim claim(Range units, Range holders) const;
};

/// The same input twice: in the memory of an engine that computes the virtual results, and on the
/// host for the oracle.
struct Inputs {
  packed::Engine& engine;
  Source& on_engine;
  Source& on_host;
};

/// `got` holds `units` of the result, on the host. See `oracle::Results` for `accused`.
oracle::Finding judge(const Standard& standard, const Inputs& inputs, Range units, Range holders,
                      const std::byte* got, Index accused = -1);

/// Of copies that should be one, that which the others are compared with: a right one, and among
/// those the one that most have.
std::size_t most_trusted(std::span<const oracle::Finding> findings, std::span<const Index> votes);

/// The elements in which a copy differs from the trusted one. `describe` gets a byte of the first.
oracle::Finding differences(std::span<const std::byte> copy, const std::byte* trusted,
                            Index element_size,
                            const std::function<oracle::Element(Index byte)>& describe);

/// Judges copies that are all at hand. `describe` gets a copy's number and a byte of it.
oracle::Finding judge_copies(
    std::span<const std::vector<std::byte>> copies, Index element_size,
    const std::function<oracle::Finding(Index copy)>& judge_copy,
    const std::function<oracle::Element(Index copy, Index byte)>& describe);

}  // namespace vrank::diagnosis

// Reduction algorithms, as the steps in which ranks send and combine. One schedule gives both the
// order of the roundings and the cost on a network.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/pattern.hpp>

namespace vrank {

struct Algorithm {
  enum class Family : std::uint8_t {
    kSequential,         ///< a chain, from rank 0 up
    kRing,               ///< a chain for each chunk, each of which starts one rank further on
    kTree,               ///< binomial: adjacent pairs, level by level, an odd one carried up
    kRecursiveDoubling,  ///< partners swap whole rows
    kRecursiveHalving,   ///< partners swap half of what they have left
    kTwoLevel,           ///< a chain within each group, then a tree over the groups
  };
  Family family = Family::kTree;
  Index group = 0;  ///< ranks in a group, if there are two levels

  /// Such as "ring" or "two-level:8".
  [[nodiscard]] std::string name() const;

  /// Nothing if the name is not an algorithm's. Throws an InputError for a bad group size.
  static std::optional<Algorithm> parse(std::string_view name);
};

/// Every algorithm that takes no parameter.
std::vector<Algorithm> plain_algorithms();

/// How the first chunk of a row is reduced; the others go the same way between other ranks.
struct Schedule {
  /// The ranks from 0 on, `stride` apart, each add to their own partial result that of the
  /// rank `distance` further on, then that of the one twice as far, and so on, `rounds` times.
  /// A rank that has been added takes no further part. Each round is one message over `distance`
  /// ranks: in a chain, the running result travels.
  struct Step {
    Index stride = 1;
    Index distance = 1;
    Index rounds = 1;
    Index parts = 1;  ///< a message is this many times smaller than a row
  };

  Index ranks = 1;
  /// First, this many pairs (0 and 1, 2 and 3, ...) each become one rank, by a message of a whole
  /// row. The steps number the ranks that are left.
  Index pairs = 0;
  std::vector<Step> steps;
  /// Chunk c is one of `ranks`, and takes the steps with each rank's number raised by c.
  bool rotates = false;
  /// The steps leave the whole result everywhere. Else an all-reduce goes on by sending it back
  /// the way it came, at the same cost.
  bool symmetric = false;

  [[nodiscard]] Index active() const { return ranks - pairs; }
  [[nodiscard]] Index rank_of(Index active_rank) const {
    return active_rank + lesser(active_rank, pairs);
  }
};

Schedule make_schedule(const Algorithm& algorithm, Kind kind, Index ranks);

}  // namespace vrank

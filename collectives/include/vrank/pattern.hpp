// Who gives and who gets which part in a collective.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <vrank/partition.hpp>
#include <vrank/tensor.hpp>

namespace vrank {

inline constexpr Index kMaxRanks = (Index{1} << 31) - 1;

enum class Kind : std::uint8_t {
  kAllReduce,
  kReduce,
  kReduceScatter,
  kScan,
  kAllGather,
  kGather,
  kScatter,
  kBroadcast,
  kAllToAll,
};

/// In the order of Kind.
inline constexpr std::array<std::string_view, 9> kKindNames = {
    "all-reduce", "reduce",  "reduce-scatter", "scan",      "all-gather",
    "gather",     "scatter", "broadcast",      "all-to-all"};

constexpr std::string_view name_of(Kind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}

std::optional<Kind> parse_kind(std::string_view name);

constexpr bool reduces(Kind kind) { return kind <= Kind::kScan; }
constexpr bool gathers(Kind kind) { return kind == Kind::kAllGather || kind == Kind::kGather; }
constexpr bool has_root(Kind kind) {
  return kind == Kind::kReduce || kind == Kind::kGather || kind == Kind::kScatter ||
         kind == Kind::kBroadcast;
}
constexpr bool only_root_gives(Kind kind) {
  return kind == Kind::kScatter || kind == Kind::kBroadcast;
}

/// Whether every rank ends up with the whole result.
constexpr bool replicates(Kind kind) {
  return kind == Kind::kAllReduce || kind == Kind::kAllGather || kind == Kind::kBroadcast;
}

/// Whether a row is cut into one block a rank.
constexpr bool cuts_rows(Kind kind) {
  return kind == Kind::kReduceScatter || kind == Kind::kScatter || kind == Kind::kAllToAll;
}
/// Whether each rank ends up with a result of its own, as long as a row.
constexpr bool gives_row_a_rank(Kind kind) {
  return kind == Kind::kScan || kind == Kind::kAllToAll;
}

/// The result of a collective is one flat array, however it is spread over the ranks. It is made
/// of *units*: a column each where it is one row, and else a rank's part each. Any range of units
/// can be computed, held and judged by itself.
struct Pattern {
  /// `counts` are the sizes of the blocks of a row, or for a gather how much of its row each rank
  /// gives. Throws an InputError if anything does not fit.
  Pattern(Kind kind, Index ranks, Index columns, Index root = 0,
          const std::optional<std::vector<Index>>& counts = {});

  Kind kind;
  Index ranks;
  Index columns;  ///< elements in one rank's row
  Index root;
  Partition blocks;

  [[nodiscard]] bool units_are_ranks() const { return gathers(kind) || gives_row_a_rank(kind); }
  [[nodiscard]] Range units() const { return {0, units_are_ranks() ? ranks : columns}; }

  /// Where `part`, a range of units, lies in the flat result.
  [[nodiscard]] Range elements(Range part) const;

  /// The unit that holds an element of a `replicated` result.
  [[nodiscard]] Index unit_of(Index index) const {
    return gathers(kind) ? blocks.part_of(index) : index;
  }

  /// The units that the ranks in `holders` end up with.
  [[nodiscard]] Range held_by(Range holders) const;

  [[nodiscard]] bool replicated() const { return replicates(kind); }

  /// The first of `holders` that holds element `index` of the flat result.
  [[nodiscard]] Index holder_of(Index index, Range holders) const;

  [[nodiscard]] Shape result_shape(const Shape& row_shape) const;
};

}  // namespace vrank

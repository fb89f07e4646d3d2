// An order of additions: a tree over the ranks for each run of columns.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/schedule.hpp>

namespace vrank {

enum class Join : std::uint8_t {
  kStart,  ///< puts the running result aside, and starts a new one
  kAdd,
  kFused,  ///< is scaled by 1/R and added in one rounding
};

/// A tree is its leaves, in the order in which a machine with a stack takes them.
struct alignas(8) Leaf {
  std::int32_t rank = 0;
  Join join = Join::kStart;
  std::uint8_t merges = 0;  ///< results put aside that are then added, the latest first

  friend auto operator<=>(const Leaf&, const Leaf&) = default;
};

/// Of the results that a tree may put aside. The least is never more than log2(R).
inline constexpr int kDeepestStack = 31;

/// Builds a tree from below. Addition commutes, so trees that differ only in left and right come
/// out the same.
class Tree {
 public:
  explicit Tree(Index rank, bool fused = false);

  /// At most one of two leaves may be fused.
  void add(Tree other);

  [[nodiscard]] std::span<const Leaf> leaves() const { return leaves_; }

 private:
  std::vector<Leaf> leaves_;
  Index lowest_;
  int room_ = 0;  // partial results that exist at once
  bool fused_;
};

/// Such as "0+1+(2+3)", taken from left to right. A fused rank has an f after it.
std::string to_text(std::span<const Leaf> tree);

/// Throws an InputError unless the text is a tree that has each of `ranks` once.
Tree parse_tree(std::string_view text, Index ranks);

struct Order {
  struct Run {
    Index end = 0;  ///< it starts where the one before ends
    std::int32_t tree = 0;
    std::int32_t rotation = 0;  ///< added to each leaf's rank, modulo R

    friend auto operator<=>(const Run&, const Run&) = default;
  };

  Index ranks = 0;
  int depth = 0;             ///< the most results that any tree puts aside
  std::vector<Leaf> leaves;  ///< tree after tree
  std::vector<Run> runs;

  [[nodiscard]] Index trees() const { return std::ssize(leaves) / ranks; }
  [[nodiscard]] std::span<const Leaf> tree(Index number) const {
    return std::span(leaves).subspan(number * ranks, ranks);
  }

  /// Returns its number.
  std::int32_t add_tree(const Tree& tree);

  /// Goes on to column `end`; joins the run to the last one if it can.
  void add_run(const Run& run);

  /// Whether each column has the same tree in both, however they are written down.
  [[nodiscard]] bool same_as(const Order& other) const;

  friend auto operator<=>(const Order&, const Order&) = default;
};

/// The run that holds `column`.
VRANK_HD const Order::Run* run_at(const Order::Run* runs, Index count, Index column) {
  while (count > 1) {
    const Index half = count / 2;
    if (runs[half - 1].end <= column) runs += half;
    count -= half;
  }
  return runs;
}

/// What following the algorithm's schedule gives, for an all-reduce, reduce or reduce-scatter.
Order make_order(const Algorithm& algorithm, const Pattern& pattern);

}  // namespace vrank

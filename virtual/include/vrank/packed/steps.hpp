// The steps that an engine can do. Every collective, virtual or real, is made of these.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/distribution.hpp>
#include <vrank/importance.hpp>
#include <vrank/packed/reduction.hpp>
#include <vrank/rows.hpp>

namespace vrank::packed {

/// Folds rows in the default order: adjacent pairs, level by level, an odd one carried up.
struct Fold {
  Rows rows = {};            ///< at least one
  bool from_states = false;  ///< the rows hold states, not inputs
  bool to_states = false;    ///< stop before `finish`
  /// Each `span` rows, and those left at the end, give one row of output. Where the output is
  /// finished, each span is a collective of its own, and counts its ranks anew.
  Index span = 0;
  Index first_rank = 0;  ///< of the first row
  Index ranks = 0;       ///< that a finished result stands for
  std::byte* out = nullptr;
  Index out_pitch = 0;

  [[nodiscard]] Index spans() const { return ceil_div(rows.count, span); }
};

/// Row r of the output is the fold of rows 0 to r. Chunks of rows are scanned side by side.
struct Scan {
  Rows rows;
  Index chunk = 0;     ///< a power of two, or all rows; or any number, if `apart`
  bool apart = false;  ///< each chunk is a scan of its own, and counts its ranks anew
  /// The states of all whole subtrees over the chunks, level after level, in dense rows.
  const std::byte* subtrees = nullptr;
  Index leaves = 0;  ///< rows that level 0 has room for, a power of two
  std::byte* out = nullptr;
  Index out_pitch = 0;

  [[nodiscard]] VRANK_HD Index chunks() const { return ceil_div(rows.count, chunk); }
  [[nodiscard]] VRANK_HD Index first_rank(Index at) const { return apart ? 0 : at * chunk; }
  [[nodiscard]] VRANK_HD Index level_start(int level) const {
    return 2 * leaves - (2 * leaves >> level);
  }

  /// Calls `visit` with the row in `subtrees` of each subtree before chunk `at`, largest first.
  template <class Visit>
  VRANK_HD void for_each_subtree_before(Index at, Visit visit) const {
    if (apart) return;
    int top = 0;
    while (at >> top > 1) ++top;
    for (int level = top; level >= 0; --level) {
      if ((at >> level & 1) != 0) visit(level_start(level) + (at >> level) - 1);
    }
  }
};

/// Copies a grid of blocks, `width` bytes each, between layouts.
struct BlockCopy {
  struct Axis {
    Index count = 1;
    Index from_step = 0;  ///< bytes
    Index to_step = 0;
  };
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  Index width = 0;
  Axis outer = {};
  Axis inner = {};

  [[nodiscard]] Index bytes() const { return width * outer.count * inner.count; }
};

/// Writes part of the generated packed tensor, densely.
struct Generate {
  DType dtype = DType::kFloat32;
  std::uint64_t seed = 0;
  Range ranks;
  Index rank_step = 1;  ///< row i is that of rank `ranks.begin + i * rank_step`
  Range columns;
  std::byte* out = nullptr;
  Distribution distribution = {};
};

/// Weighs samples, one a row, in one pass. Writes `state` if it is given, and else the results.
struct Weigh {
  DType dtype = DType::kFloat32;
  Rows samples;  ///< at least one
  Model model;
  double* state = nullptr;
  std::byte* mean = nullptr;
  std::byte* ess = nullptr;
};

}  // namespace vrank::packed

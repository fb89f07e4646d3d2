// Collectives over virtual ranks: the rows of one packed tensor.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include <vrank/mesh.hpp>
#include <vrank/packed/engine.hpp>
#include <vrank/pattern.hpp>

namespace vrank::packed {

struct Rounding;

struct Collective {
  /// One that reduces.
  Collective(Pattern pattern, const Reduction& reduction);
  /// One that only moves data.
  Collective(Pattern pattern, DType dtype);

  Pattern pattern;
  DType input;
  DType output;
  std::optional<Reduction> reduction;
  /// If set, stands in for the defined order and precision; see rounding.hpp.
  std::shared_ptr<const Rounding> rounding;

  /// Empty where data only moves.
  [[nodiscard]] std::string_view op() const { return reduction ? reduction->name : ""; }

  /// Whether `reduce_groups` can stand in for it: it reduces to one row, in the defined order.
  [[nodiscard]] bool is_one_fold() const {
    return reduction && !rounding && !pattern.units_are_ranks();
  }

  /// The size of `units` of the result.
  [[nodiscard]] Index bytes(Range units) const {
    return pattern.elements(units).size() * size_of(output);
  }
};

/// Writes `units` of the result to `out`, which does not overlap the input.
void run(Engine& engine, const Collective& collective, Source& source, Range units, std::byte* out);

/// Writes the whole result.
void run(Engine& engine, const Collective& collective, const Rows& rows, void* out);

/// Folds dense rows in every group of `mesh` at once. Writes one result a group.
void reduce_groups(Engine& engine, const Reduction& reduction, const Mesh& mesh, const Rows& rows,
                   std::byte* out);

/// Folds `columns` of `ranks`, tile by tile if the source asks for it. `step` gives the output
/// and the span, which is a power of two or covers all of `ranks`.
void fold_source(Engine& engine, const Reduction& reduction, Source& source, Range ranks,
                 Range columns, Fold step);

/// Writes the inclusive scan of `rows`, which start at rank 0.
void scan_rows(Engine& engine, const Reduction& reduction, const Rows& rows, std::byte* out,
               Index out_pitch);

/// The all-to-all of `rows`, which hold the blocks for `receivers` and nothing else.
void deal_rows(Engine& engine, const Rows& rows, const Partition& blocks, Range receivers,
               std::byte* out);

}  // namespace vrank::packed

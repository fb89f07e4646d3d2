// Walks the tree over the ranks, a tile of columns at a time.
#include <cstring>

#include <vrank/packed/cpu_kernels.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

constexpr Index kTileBytes = Index{16} << 10;  // one row of states, or of inputs if they are wider
static_assert(kTileBytes <= kWidestTile);
constexpr Index kTree = CpuKernels::kWidestTree;
constexpr Index kStripBytes = 1024;  // of a masked row

/// The processor does not follow rows that are read in turns, so it is told of the strip after
/// next.
VRANK_HD void prefetch_ahead(const void* strip, Index bytes) {
  prefetch(static_cast<const std::byte*>(strip) + 2 * bytes, bytes);
}

/// Copies rows densely, with zeros in the slots that their mask leaves out.
template <class Word>
VRANK_HD void zero_masked(const Rows& rows, std::byte* __restrict out) {
  const Index columns = rows.columns;
  const bool is_strip = rows.row_bytes() == kStripBytes;
  for (Index row = 0; row < rows.count; ++row) {
    const auto* from = reinterpret_cast<const Word*>(rows.at(row));
    Word* to = reinterpret_cast<Word*>(out) + row * columns;
    Index kept = columns;  // padding past this is not read
    if (rows.mask.lengths != nullptr) {
      kept = std::clamp<Index>(rows.mask.lengths[row] - rows.mask.first_column, 0, columns);
      std::copy_n(from, kept, to);
    } else {
      const std::uint8_t* valid = rows.mask.valid + row * rows.mask.pitch;
      if (is_strip) prefetch_ahead(valid, columns);
      std::uint8_t any = 0;
      for (Index c = 0; c < columns; ++c) any |= valid[c];
      if (any == 0) kept = 0;
      for (Index c = 0; c < kept; ++c) to[c] = from[c] & (valid[c] != 0 ? ~Word{0} : 0);
    }
    std::fill(to + kept, to + columns, Word{0});
    if (is_strip && kept == columns) prefetch_ahead(from, kStripBytes);
  }
}

/// Folds one tile. Each level of recursion takes what it needs from the front of `free`.
class TileFolder {
 public:
  TileFolder(const Reduction& reduction, InstructionSet set, Index tile_columns)
      : reduction_(reduction),
        kernels_(reduction.cpu[static_cast<int>(set)]),
        zero_masked_(visit(reduction.input,
                           [&]<class T>(std::type_identity<T>) {
                             return Compiled<&zero_masked<Bits<T>>>::pick(set);
                           })),
        tile_columns_(tile_columns) {}

  /// Tiles for every level of the tree, for regrouping on the way down, and for masked inputs.
  static Index workspace_bytes(Index span) {
    return (2 * (log2_of(ceil_power(span)) + 1) + kTree) * (kTileBytes + kCacheLine);
  }

  [[nodiscard]] const CpuKernels& kernels() const { return kernels_; }

  void fold(const Rows& rows, bool states, const TileRanks& ranks, std::byte* out,
            std::byte* free) const {
    const Index count = rows.count;
    const bool whole = floor_power(count) == count;
    if (states && count == 1) {
      std::memcpy(out, rows.data, rows.row_bytes());
    } else if (whole && (states ? count == kTree : count <= kTree)) {
      fold_groups(rows, states, count, ranks, out, free);
    } else if (const Index side_by_side = rows_side_by_side(rows, ranks); side_by_side > 1) {
      fold_side_by_side(rows, side_by_side, states, ranks, out, free);
    } else if (whole && count > kTree && count / kTree * rows.columns <= tile_columns_) {
      // Short rows: a whole level of the tree in one call.
      const Rows level = state_rows(free, count / kTree, rows.columns);
      std::byte* rest = after(free, level.count * level.columns);
      fold_groups(rows, states, kTree, ranks, free, rest);
      fold(level, true, {}, out, rest);
    } else {
      const Index left = floor_power(count - 1);
      const Range columns = {0, rows.columns};
      std::byte* rest = after(free, rows.columns);
      fold(rows.view({0, left}, columns), states, ranks, free, rest);
      fold(rows.view({left, count}, columns), states, ranks.from(left), out, rest);
      kernels_.combine(free, out, rows.columns);
    }
  }

 private:
  /// Where order does not matter, short rows are read as fewer, longer ones that fill the vectors.
  [[nodiscard]] Index rows_side_by_side(const Rows& rows, const TileRanks& ranks) const {
    constexpr Index kShortRowBytes = 256;
    const bool may =
        reduction_.any_order && ranks.step == 1 && rows.is_dense() && !rows.mask.present();
    if (!may || rows.row_bytes() >= kShortRowBytes) return 1;
    const Index most = std::min(floor_power(tile_columns_ / 4 / rows.columns), rows.count / kTree);
    return most > 1 && floor_power(rows.count) == rows.count ? most : 1;
  }

  void fold_side_by_side(const Rows& rows, Index count, bool states, const TileRanks& ranks,
                         std::byte* out, std::byte* free) const {
    const Rows wide =
        Rows::dense(rows.data, rows.count / count, rows.columns * count, rows.element_size);
    std::byte* rest = after(free, wide.columns);
    auto* across = reinterpret_cast<std::int32_t*>(rest);
    if (reduction_.uses_rank && !states) {
      for (std::int32_t row = 0; row < count; ++row)
        std::fill_n(across + row * rows.columns, rows.columns, row);
      rest += round_up(wide.columns * Index{sizeof(*across)}, kCacheLine);
    }
    fold(wide, states, {ranks.first, count, across}, free, rest);
    fold(state_rows(free, count, rows.columns), true, {}, out, rest);
  }

  void fold_groups(const Rows& rows, bool states, Index group, const TileRanks& ranks,
                   std::byte* out, std::byte* free) const {
    const CpuKernels::Tree tree = states ? kernels_.merge : kernels_.lift[log2_of(group)];
    if (!rows.mask.present())
      return tree(rows.data, rows.pitch, rows.count / group, rows.columns, ranks, out);
    // Narrow strips keep the copies in the nearest cache, and all the rows streaming at once.
    const Index strip = rows.count == group ? kStripBytes / rows.element_size : rows.columns;
    for_each_slice({0, rows.columns}, strip, [&](Range columns) {
      zero_masked_(rows.view({0, rows.count}, columns), free);
      tree(free, columns.size() * rows.element_size, rows.count / group, columns.size(), ranks,
           out + columns.begin * reduction_.state_size);
    });
  }

  [[nodiscard]] Rows state_rows(const std::byte* data, Index count, Index columns) const {
    return Rows::dense(data, count, columns, reduction_.state_size);
  }
  [[nodiscard]] std::byte* after(std::byte* free, Index states) const {
    return free + round_up(states * reduction_.state_size, kCacheLine);
  }

  const Reduction& reduction_;
  const CpuKernels& kernels_;
  void (*zero_masked_)(const Rows&, std::byte*);
  Index tile_columns_;
};

Index tile_columns(const Reduction& reduction) {
  return std::max<Index>(1, kTileBytes / std::max(reduction.state_size, size_of(reduction.input)));
}

void fold_tiles(const Context& context, const Reduction& reduction, const Fold& step, int threads) {
  // Tiles of one size, and as many for each thread.
  const Index columns_in_line = std::max<Index>(1, kCacheLine / step.rows.element_size);
  Index wanted = ceil_div(step.rows.columns, tile_columns(reduction));
  if (step.spans() < threads) wanted = round_up<Index>(wanted, threads);
  const Index width = std::min(tile_columns(reduction),
                               round_up(ceil_div(step.rows.columns, wanted), columns_in_line));
  const Index tiles = ceil_div(step.rows.columns, width);
  const TileFolder folder(reduction, context.options.instruction_set, tile_columns(reduction));
  const Index out_size = step.to_states ? reduction.state_size : size_of(reduction.output);
  const Index workspace_bytes = kTileBytes + TileFolder::workspace_bytes(step.span);
  for_each_task(
      context, threads, step.spans() * tiles, workspace_bytes,
      [&](Index task, std::byte* workspace) {
        const Index span = task / tiles;
        const Range rows = Range{0, step.rows.count}.slice(span * step.span, step.span);
        const Range columns = Range{0, step.rows.columns}.slice(task % tiles * width, width);
        const Rows tile = step.rows.view(rows, columns);
        std::byte* out = step.out + span * step.out_pitch + columns.begin * out_size;
        if (step.to_states) {
          folder.fold(tile, step.from_states, {step.first_rank + rows.begin}, out, workspace);
        } else {
          folder.fold(tile, step.from_states, {step.first_rank}, workspace, workspace + kTileBytes);
          folder.kernels().finish(workspace, columns.size(), step.ranks, out);
        }
      });
}

}  // namespace

void fold(const Context& context, const Reduction& reduction, const Fold& step) {
  if (step.rows.bytes() == 0) return;
  const int threads = context.threads_for(step.rows.bytes());
  // Where there are too few columns to share out, threads take subtrees: that gives the same bits.
  const Index height =
      std::max(kTree, floor_power(std::min(step.span, step.rows.count) / (Index{4} * threads)));
  constexpr Index kShortestRunBytes = 1024;
  const bool wide = step.rows.row_bytes() >= threads * kShortestRunBytes;
  if (threads == 1 || wide || step.spans() >= threads || step.span <= 2 * height) {
    return fold_tiles(context, reduction, step, threads);
  }
  const Index pitch = step.rows.columns * reduction.state_size;
  const Scratch states(context.engine,
                       ceil_div(std::min(step.span, step.rows.count), height) * pitch);
  for_each_slice({0, step.rows.count}, step.span, [&](Range rows) {
    const Fold lower = {.rows = step.rows.view(rows, {0, step.rows.columns}),
                        .from_states = step.from_states,
                        .to_states = true,
                        .span = height,
                        .first_rank = step.first_rank + (step.to_states ? rows.begin : 0),
                        .out = states.get(),
                        .out_pitch = pitch};
    fold_tiles(context, reduction, lower, threads);
    Fold upper = step;
    upper.rows = Rows::dense(states.get(), lower.spans(), step.rows.columns, reduction.state_size);
    upper.from_states = true;
    upper.span = upper.rows.count;
    upper.out = step.out + rows.begin / step.span * step.out_pitch;
    fold_tiles(context, reduction, upper, context.threads_for(upper.rows.bytes()));
  });
}

}  // namespace vrank::packed::cpu

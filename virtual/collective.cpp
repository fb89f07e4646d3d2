#include <vrank/packed/collective.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>
#include <vrank/packed/rounding.hpp>

namespace vrank::packed {
namespace {

/// How many columns of `ranks` rows make a tile.
Index slab_width(const Source& source, Index ranks) {
  return std::max<Index>(1, source.tile_elements() / ranks);
}

void fold_tile(Engine& engine, const Reduction& reduction, const Rows& rows, Index first_rank,
               Fold step) {
  if (rows.mask.present() && !reduction.takes_mask) {
    throw InputError(fmt::format("the op '{}' takes no mask", reduction.name));
  }
  step.rows = rows;
  step.first_rank = first_rank;
  engine.fold(reduction, step);
}

/// Copies a rectangle of the source to dense rows.
void copy_source(Engine& engine, Source& source, Range ranks, Range columns, Index element_size,
                 std::byte* out) {
  if (columns.empty()) return;
  const Index pitch = columns.size() * element_size;
  for_each_slice(ranks, slab_width(source, columns.size()), [&](Range rows) {
    for_each_slice(columns, source.tile_elements(), [&](Range part) {
      engine.copy_rows(
          source.fetch(rows, part),
          out + (rows.begin - ranks.begin) * pitch + (part.begin - columns.begin) * element_size,
          pitch);
    });
  });
}

void scan_source(Engine& engine, const Collective& collective, Source& source, Range ranks,
                 std::byte* out) {
  const Index size = size_of(collective.output);
  const Index pitch = collective.pattern.columns * size;
  for_each_slice({0, collective.pattern.columns}, slab_width(source, ranks.end), [&](Range part) {
    const Rows rows = source.fetch({0, ranks.end}, part);
    std::byte* to = out + part.begin * size;
    if (ranks.begin == 0) return scan_rows(engine, *collective.reduction, rows, to, pitch);
    const Scratch all(engine, ranks.end * part.size() * size);
    const Rows scanned = Rows::dense(all.get(), ranks.end, part.size(), size);
    scan_rows(engine, *collective.reduction, rows, all.get(), scanned.pitch);
    engine.copy_rows(scanned.view(ranks, {0, part.size()}), to, pitch);
  });
}

void deal_source(Engine& engine, const Collective& collective, Source& source, Range receivers,
                 std::byte* out) {
  const Pattern& pattern = collective.pattern;
  const Range senders = {0, pattern.ranks};
  for (const Range run : pattern.blocks.even_runs(receivers)) {
    const Index block = pattern.blocks[run.begin].size();
    if (block == 0) continue;
    for_each_slice(run, slab_width(source, pattern.ranks * block), [&](Range some) {
      std::byte* to = out + collective.bytes({receivers.begin, some.begin});
      if (some.size() == 1) {
        copy_source(engine, source, senders, pattern.blocks[some], size_of(collective.input), to);
      } else {
        deal_rows(engine, source.fetch(senders, pattern.blocks[some]), pattern.blocks, some, to);
      }
    });
  }
}

}  // namespace

Collective::Collective(Pattern pattern, const Reduction& reduction)
    : pattern(std::move(pattern)),
      input(reduction.input),
      output(reduction.output),
      reduction(reduction) {
  if (!reduces(this->pattern.kind)) throw InputError("this collective takes no op");
}

Collective::Collective(Pattern pattern, DType dtype)
    : pattern(std::move(pattern)), input(dtype), output(dtype) {
  if (reduces(this->pattern.kind)) throw InputError("this collective needs an op");
}

void fold_source(Engine& engine, const Reduction& reduction, Source& source, Range ranks,
                 Range columns, Fold step) {
  if (ranks.empty() || columns.empty()) return;
  const Index tile = source.tile_elements();
  if (columns.size() <= tile / ranks.size()) {
    return fold_tile(engine, reduction, source.fetch(ranks, columns), ranks.begin, step);
  }
  // Tiles keep runs long enough to read well, and are whole subtrees where they cannot hold all
  // rows.
  constexpr Index kShortestRun = 4096;
  const Index width =
      std::min(columns.size(), std::max(tile / ranks.size(), std::min(tile, kShortestRun)));
  const Index height =
      tile / width >= ranks.size() ? ceil_power(ranks.size()) : floor_power(tile / width);
  const Index span = std::min(step.span, ranks.size());
  const Index out_size = step.to_states ? reduction.state_size : size_of(reduction.output);
  std::byte* const out = step.out;
  for_each_slice(columns, width, [&](Range part) {
    for_each_slice(ranks, std::max(height, span), [&](Range rows) {
      step.out = out + (rows.begin - ranks.begin) / span * step.out_pitch +
                 (part.begin - columns.begin) * out_size;
      if (rows.size() <= height) {
        return fold_tile(engine, reduction, source.fetch(rows, part), rows.begin, step);
      }
      const Index tiles = ceil_div(rows.size(), height);
      const Index pitch = part.size() * reduction.state_size;
      const Scratch states(engine, tiles * pitch);
      for_each_slice(rows, height, [&](Range some) {
        std::byte* to = states.get() + (some.begin - rows.begin) / height * pitch;
        fold_tile(engine, reduction, source.fetch(some, part), some.begin,
                  {.to_states = true, .span = height, .out = to, .out_pitch = pitch});
      });
      Fold merge = step;
      merge.rows = Rows::dense(states.get(), tiles, part.size(), reduction.state_size);
      merge.from_states = true;
      merge.span = tiles;
      engine.fold(reduction, merge);
    });
  });
}

void scan_rows(Engine& engine, const Reduction& reduction, const Rows& rows, std::byte* out,
               Index out_pitch) {
  if (rows.bytes() == 0) return;
  if (rows.mask.present()) throw InputError("a scan takes no mask");
  // Chunks cost a second reading of the input, so they are for rows too short to fill the device.
  constexpr Index kShortestChunk = 32;
  const Index needed = engine.saturating_bytes() / rows.row_bytes();
  const Index chunks = needed > 1 ? 8 * needed : 1;  // spare ones even out the load
  const Index chunk = std::max(kShortestChunk, ceil_power(ceil_div(rows.count, chunks)));
  Scan step = {.rows = rows, .chunk = chunk, .out = out, .out_pitch = out_pitch};
  const Index before_last = step.chunks() - 1;
  step.leaves = ceil_power(before_last);
  const Index pitch = rows.columns * reduction.state_size;
  const Scratch subtrees(engine, before_last == 0 ? 0 : 2 * step.leaves * pitch);
  step.subtrees = subtrees.get();
  Fold level = {.rows = rows.view({0, before_last * chunk}, {0, rows.columns}),
                .to_states = true,
                .span = chunk,
                .out_pitch = pitch};
  for (int height = 0; before_last >> height > 0; ++height) {
    level.out = subtrees.get() + step.level_start(height) * pitch;
    engine.fold(reduction, level);
    level.rows =
        Rows::dense(level.out, level.spans() & ~Index{1}, rows.columns, reduction.state_size);
    level.from_states = true;
    level.span = 2;
  }
  engine.scan(reduction, step);
}

void deal_rows(Engine& engine, const Rows& rows, const Partition& blocks, Range receivers,
               std::byte* out) {
  for (const Range run : blocks.even_runs(receivers)) {
    const Index width = blocks[run.begin].size() * rows.element_size;
    if (width == 0) continue;
    const Index before = blocks.offset(run.begin) - blocks.offset(receivers.begin);
    engine.copy_blocks({.from = rows.at(0, before),
                        .to = out + before * rows.count * rows.element_size,
                        .width = width,
                        .outer = {run.size(), width, rows.count * width},
                        .inner = {rows.count, rows.pitch, width}});
  }
}

void run(Engine& engine, const Collective& collective, Source& source, Range units,
         std::byte* out) {
  const Pattern& pattern = collective.pattern;
  if (pattern.elements(units).empty()) return;
  const Index size = size_of(collective.input);
  switch (pattern.kind) {
    case Kind::kAllReduce:
    case Kind::kReduce:
    case Kind::kReduceScatter:
      if (collective.rounding)
        return replay(engine, *collective.rounding, collective.input, source, units, out);
      return fold_source(engine, *collective.reduction, source, {0, pattern.ranks}, units,
                         {.span = pattern.ranks, .ranks = pattern.ranks, .out = out});
    case Kind::kScan: return scan_source(engine, collective, source, units, out);
    case Kind::kAllGather:
    case Kind::kGather:
      for (const Range run : pattern.blocks.even_runs(units)) {
        copy_source(engine, source, run, {0, pattern.blocks[run.begin].size()}, size,
                    out + collective.bytes({units.begin, run.begin}));
      }
      return;
    case Kind::kScatter:
    case Kind::kBroadcast:
      return copy_source(engine, source, {pattern.root, pattern.root + 1}, units, size, out);
    case Kind::kAllToAll: return deal_source(engine, collective, source, units, out);
  }
}

void run(Engine& engine, const Collective& collective, const Rows& rows, void* out) {
  const Pattern& pattern = collective.pattern;
  if (rows.count != pattern.ranks || rows.columns != pattern.columns ||
      rows.element_size != size_of(collective.input)) {
    throw InputError(fmt::format(
        "the collective is over {} rows of {} {} elements, but got {} rows of {} {}-byte elements",
        pattern.ranks, pattern.columns, name_of(collective.input), rows.count, rows.columns,
        rows.element_size));
  }
  Resident source(rows);
  run(engine, collective, source, pattern.units(), static_cast<std::byte*>(out));
}

void reduce_groups(Engine& engine, const Reduction& reduction, const Mesh& mesh, const Rows& rows,
                   std::byte* out) {
  // Groups whose members lie side by side are just more columns.
  const Index columns = rows.columns * mesh.stride();
  engine.fold(reduction, {.rows = Rows::dense(rows.data, rows.count / mesh.stride(), columns,
                                              rows.element_size),
                          .span = mesh.members(),
                          .ranks = mesh.members(),
                          .out = out,
                          .out_pitch = columns * size_of(reduction.output)});
}

}  // namespace vrank::packed

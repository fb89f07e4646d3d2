#include <vrank/packed/rounding.hpp>

#include <algorithm>

#include <vrank/packed/collective.hpp>

namespace vrank::packed {

void for_each_slab(Engine& engine, DType dtype, Source& source, Index ranks, Range columns,
                   const std::function<void(const Rows&, Range)>& take) {
  // An order takes the ranks in any sequence, so a tile must have them all.
  const Index tile = source.tile_elements();
  constexpr Index kShortestRow = 64;
  const Index width = std::max({Index{1}, tile / ranks, std::min(kShortestRow, 4 * tile / ranks)});
  for_each_slice(columns, width, [&](Range part) {
    const Rows rows = source.fetch({0, ranks}, part);
    if (!rows.mask.present()) return take(rows, part);
    const Index copied = std::max<Index>(1, (Index{engine.on_host() ? 1 : 16} << 20) / ranks);
    for_each_slice({0, part.size()}, copied, [&](Range some) {
      const Scratch space(engine, ranks * some.size() * rows.element_size);
      const Rows zeroed = Rows::dense(space.get(), ranks, some.size(), rows.element_size);
      engine.fold(find_reduction("sum", dtype), {.rows = rows.view({0, ranks}, some),
                                                 .span = 1,
                                                 .ranks = 1,
                                                 .out = space.get(),
                                                 .out_pitch = zeroed.pitch});
      take(zeroed, some.shifted(part.begin));
    });
  });
}

void replay(Engine& engine, const Rounding& rounding, DType dtype, Source& source, Range columns,
            std::byte* out) {
  for_each_slab(engine, dtype, source, rounding.order->ranks, columns,
                [&](const Rows& rows, Range part) {
                  engine.replay({rounding, dtype, rows, part.begin,
                                 out + (part.begin - columns.begin) * rows.element_size});
                });
}

}  // namespace vrank::packed

#include "scattered.hpp"

#include <cstdlib>
#include <cstring>

#include <vrank/cache.hpp>
#include <vrank/packed/parallel.hpp>

namespace vrank::python {

Index Scattered::tile_elements() const { return (Index{1} << 20) / size_of(dtype_); }

Rows Scattered::fetch(Range ranks, Range columns) {
  const Index size = size_of(dtype_);
  Rows tile = Rows::dense(nullptr, ranks.size(), columns.size(), size);
  if (room_ < tile.bytes()) tile_ = host_.allocate(room_ = tile.bytes());
  tile.data = tile_.get();
  const auto gather = [&]<class T>(std::type_identity<T>, Range some, Range part) {
    const Index step = step_;
    const Index count = part.size();
    for (Index row = some.begin; row < some.end; ++row) {
      const std::byte* from = rows_[ranks.begin + row] + (columns.begin + part.begin) * step;
      std::byte* to = tile_.get() + row * tile.pitch + part.begin * size;
      if (step == size) {
        std::memcpy(to, from, count * size);
        continue;
      }
      // Elements that are gathered in a register take fewer stores.
      constexpr Index kLanes = sizeof(T) == 1 ? 4 : 16 / sizeof(T);
      Index c = 0;
      for (; c + kLanes <= count; c += kLanes) {
        Bits<T> lanes[kLanes];
        for (Index k = 0; k < kLanes; ++k) std::memcpy(&lanes[k], from + (c + k) * step, sizeof(T));
        std::memcpy(to + c * sizeof(T), lanes, sizeof(lanes));
      }
      for (; c < count; ++c) std::memcpy(to + c * sizeof(T), from + c * step, sizeof(T));
    }
  };
  // Threads share the work out as those of the kernels will. Short strips use each cache line of a
  // transposed array for all its ranks.
  const bool wide = columns.size() >= ranks.size();
  const Index strip = std::abs(step_) <= kCacheLine ? columns.size() : 256;
  packed::in_parallel(tile.bytes() >> 16, wide ? columns.size() : ranks.size(), [&](Range own) {
    visit(dtype_, [&](auto type) {
      for_each_slice(wide ? own : Range{0, columns.size()}, strip,
                     [&](Range part) { gather(type, wide ? Range{0, ranks.size()} : own, part); });
    });
  });
  return tile;
}

}  // namespace vrank::python

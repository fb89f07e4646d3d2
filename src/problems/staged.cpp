#include <algorithm>
#include <cstring>

#include <vrank/packed/parallel.hpp>
#include <vrank/partition.hpp>

#include "input.hpp"

namespace vrank::problems {

Index Staged::tile_elements() const {
  if (kept_) return kept_->tile_elements();
  // On the host a tile is still in the cache when it is folded; a GPU needs more to be busy.
  return (Index{engine_.on_host() ? 8 : 256} << 20) / size_of(input_.dtype);
}

void Staged::keep(Range ranks) {
  kept_.reset();
  kept_.emplace(fetch(ranks, {0, input_.columns()}), ranks.begin);
  on_host_ = {};
}

Rows Staged::fetch(Range ranks, Range columns) {
  if (kept_) return kept_->fetch(ranks, columns);
  const Index size = size_of(input_.dtype);
  Rows rows = Rows::dense(nullptr, ranks.size(), columns.size(), size);
  if (input_.seed) {
    std::byte* out = reserve(values_, rows.bytes());
    const Range generated = Range{0, ranks.size()}.shifted(first_ + ranks.begin * step_);
    engine_.generate(
        {input_.dtype, *input_.seed, generated, step_, columns, out, input_.distribution});
    rows.data = out;
  } else {
    rows.data = load(input_.read, ranks, columns, size, values_);
  }
  if (input_.read_mask) {
    rows.mask.valid =
        reinterpret_cast<const std::uint8_t*>(load(input_.read_mask, ranks, columns, 1, mask_));
    rows.mask.pitch = columns.size();
  } else if (input_.length_of) {
    const Reader read_lengths = [&](Range some, Range /*columns*/, std::byte* out) {
      for (Index row = some.begin; row < some.end; ++row, out += sizeof(Index)) {
        const Index length = input_.length_of(row);
        std::memcpy(out, &length, sizeof(length));
      }
    };
    rows.mask.lengths =
        reinterpret_cast<const Index*>(load(read_lengths, ranks, {0, 1}, sizeof(Index), mask_));
    rows.mask.first_column = columns.begin;
  }
  return rows;
}

std::byte* Staged::reserve(Space& space, Index bytes) {
  if (!space.buffer || space.bytes < bytes) {
    space = {};  // first, so that the old and the new never exist together
    space = {engine_.allocate(bytes), bytes};
  }
  return space.buffer.get();
}

void Staged::read_on_threads(const Reader& read, Range rows, Range columns, Index element_size,
                             std::byte* out) const {
  constexpr Index kBytesAThread = Index{256} << 10;
  const Index pitch = columns.size() * element_size;
  const Index threads = std::min<Index>(threads_, rows.size() * pitch / kBytesAThread);
  const Partition pieces(columns.size(), std::max<Index>(1, threads / rows.size()));
  const auto read_share = [&](Range own) {
    if (pieces.parts() == 1) return read(own.shifted(rows.begin), columns, out + own.begin * pitch);
    for (Index at = own.begin; at < own.end; ++at) {
      const Index row = at / pieces.parts();
      const Range piece = pieces[at % pieces.parts()];
      read(rows.slice(row, 1), piece.shifted(columns.begin),
           out + row * pitch + piece.begin * element_size);
    }
  };
  packed::in_parallel(threads, rows.size() * pieces.parts(), read_share, threads_);
}

const std::byte* Staged::load(const Reader& read, Range ranks, Range columns, Index element_size,
                              Space& space) {
  const Index pitch = columns.size() * element_size;
  std::byte* const loaded = reserve(space, ranks.size() * pitch);
  if (pitch == 0) return loaded;
  constexpr Index kPieceBytes = Index{32} << 20;
  for_each_slice(ranks, step_ == 1 ? greater<Index>(1, kPieceBytes / pitch) : 1, [&](Range some) {
    const Range rows = Range{0, some.size()}.shifted(first_ + some.begin * step_);
    std::byte* to = loaded + (some.begin - ranks.begin) * pitch;
    if (engine_.on_host()) return read_on_threads(read, rows, columns, element_size, to);
    on_host_.resize(some.size() * pitch);
    read_on_threads(read, rows, columns, element_size, on_host_.data());
    engine_.copy(to, on_host_.data(), std::ssize(on_host_));
  });
  return loaded;
}

}  // namespace vrank::problems

// Views of a packed tensor: row r is what rank r holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include <vrank/tensor.hpp>

namespace vrank {

/// Which slots count. The others are taken as +0, whatever they hold. At most one form is set.
struct Mask {
  const std::uint8_t* valid = nullptr;  ///< one byte a slot, nonzero where valid
  Index pitch = 0;                      ///< bytes between rows of `valid`
  const Index* lengths = nullptr;       ///< the valid prefix of each row
  Index first_column = 0;  ///< where the view starts in the rows that `lengths` measure

  [[nodiscard]] VRANK_HD bool present() const { return valid != nullptr || lengths != nullptr; }
};

/// Throws an InputError unless there is a length for each rank, and each fits in a row.
void check_lengths(std::span<const Index> lengths, Index ranks, Index columns);

/// A matrix in host or device memory, with contiguous rows. Elements are naturally aligned.
struct Rows {
  const std::byte* data = nullptr;
  Index count = 0;
  Index columns = 0;
  Index element_size = 1;
  Index pitch = 0;  ///< bytes between rows
  Mask mask = {};

  static Rows dense(const void* data, Index count, Index columns, Index element_size) {
    return {static_cast<const std::byte*>(data), count, columns, element_size,
            columns * element_size};
  }

  [[nodiscard]] VRANK_HD Index row_bytes() const { return columns * element_size; }
  [[nodiscard]] VRANK_HD Index bytes() const { return count * row_bytes(); }
  [[nodiscard]] VRANK_HD bool is_dense() const { return count <= 1 || pitch == row_bytes(); }
  [[nodiscard]] VRANK_HD const std::byte* at(Index row, Index column = 0) const {
    return data + row * pitch + column * element_size;
  }

  /// `rows.size()` rows, `step` apart from `rows.begin` on. A step over 1 needs no `lengths`.
  [[nodiscard]] Rows view(Range rows, Range part, Index step = 1) const {
    Mask moved = {nullptr, mask.pitch * step, nullptr, mask.first_column + part.begin};
    if (mask.valid != nullptr) moved.valid = mask.valid + rows.begin * mask.pitch + part.begin;
    if (mask.lengths != nullptr) moved.lengths = mask.lengths + rows.begin;
    return {
        at(rows.begin, part.begin), rows.size(), part.size(), element_size, pitch * step, moved};
  }
};

/// Hands out a packed tensor tile by tile, so that it need never exist whole.
class Source {
 public:
  virtual ~Source() = default;

  /// Valid until the next call, unless the source keeps its rows.
  virtual Rows fetch(Range ranks, Range columns) = 0;
  [[nodiscard]] virtual bool keeps_rows() const { return false; }

  /// The size of tile that callers should keep to, where they can.
  [[nodiscard]] virtual Index tile_elements() const = 0;
};

/// Rows that are in memory already: those of the ranks from `first_rank` on.
class Resident final : public Source {
 public:
  explicit Resident(const Rows& rows, Index first_rank = 0)
      : rows_(rows), first_rank_(first_rank) {}

  Rows fetch(Range ranks, Range columns) override {
    return rows_.view(ranks.shifted(-first_rank_), columns);
  }
  [[nodiscard]] bool keeps_rows() const override { return true; }
  [[nodiscard]] Index tile_elements() const override {
    return std::numeric_limits<Index>::max() / 4;
  }

 private:
  Rows rows_;
  Index first_rank_;
};

}  // namespace vrank

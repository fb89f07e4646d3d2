// Rows on the host that the kernels cannot read where they lie.
#pragma once

#include <vector>

#include <vrank/packed/engine.hpp>

namespace vrank::python {

/// Brings them together tile by tile, in the cache: a copy of them all would take longer than the
/// collective.
class Scattered final : public Source {
 public:
  /// Rank r's elements start at `rows[r]`, and are `step` bytes apart.
  Scattered(packed::Engine& host, std::span<const std::byte* const> rows, Index step, DType dtype)
      : host_(host), rows_(rows), step_(step), dtype_(dtype) {}

  Rows fetch(Range ranks, Range columns) override;
  [[nodiscard]] Index tile_elements() const override;

 private:
  packed::Engine& host_;
  std::span<const std::byte* const> rows_;
  Index step_;
  DType dtype_;
  packed::Buffer tile_ = packed::no_buffer();
  Index room_ = 0;
};

}  // namespace vrank::python

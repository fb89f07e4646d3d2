// Shapes, index ranges and tensors in host memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <vrank/dtype.hpp>
#include <vrank/portable.hpp>

namespace vrank {

/// The indices from `begin` up to, but without, `end`.
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] constexpr Index size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end == begin; }
  [[nodiscard]] constexpr bool contains(Index i) const { return begin <= i && i < end; }
  [[nodiscard]] constexpr Range shifted(Index by) const { return {begin + by, end + by}; }
  /// At most `count` indices, from the `offset`-th on.
  [[nodiscard]] constexpr Range slice(Index offset, Index count) const {
    return {lesser(begin + offset, end), lesser(begin + offset + count, end)};
  }
  friend constexpr bool operator==(Range, Range) = default;
};

/// Calls `visit` with consecutive parts of `range`, each of at most `step` indices.
template <class Visit>
void for_each_slice(Range range, Index step, Visit visit) {
  for (Index at = 0; at < range.size(); at += step) visit(range.slice(at, step));
}

using Shape = std::vector<Index>;

/// Throws an InputError for a negative extent, or for more than 2^56 elements.
Index element_count(const Shape& shape);

/// As NumPy prints it: "(4, 16, 48)", "(20,)", "()".
std::string to_string(const Shape& shape);

struct TensorInfo {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape;

  [[nodiscard]] Index bytes() const { return element_count(shape) * size_of(dtype); }
};

}  // namespace vrank

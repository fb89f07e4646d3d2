// The memory of a Python array.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include <vrank/rows.hpp>

#include "library.hpp"

namespace vrank::python {

/// The axes before that of the ranks number groups, and those after it make a row.
struct Groups {
  Rows first;
  Index count = 1;
  Index pitch = 0;  ///< bytes between groups

  [[nodiscard]] Rows operator[](Index group) const {
    Rows rows = first;
    rows.data += group * pitch;
    return rows;
  }
  [[nodiscard]] bool is_dense() const { return first.is_dense() && pitch == first.bytes(); }
};

/// An array as a matrix with a row for each rank, in bytes.
struct Strides {
  Index pitch = 0;
  Index step = 0;
};

/// Keeps its memory alive. Made and destroyed under the GIL.
class Array {
 public:
  /// `name` is the argument's, for messages. A list is stacked.
  Array(nb::handle value, const char* name);
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { PyBuffer_Release(&buffer_); }

  [[nodiscard]] Index axes() const { return std::ssize(extents); }
  [[nodiscard]] Shape shape() const { return {extents.begin(), extents.end()}; }
  [[nodiscard]] Index elements() const { return elements({0, axes()}); }
  [[nodiscard]] Index bytes() const { return elements() * size_of(dtype); }

  /// Counts a negative `axis` from the end. Throws an InputError for one that is not there.
  [[nodiscard]] Index rank_axis(Index axis) const;

  /// In C order, with no gaps.
  [[nodiscard]] bool is_dense() const;

  /// With ranks along `axis`. Nothing if the kernels cannot read the array where it lies.
  [[nodiscard]] std::optional<Groups> groups(Index axis) const;

  /// With ranks along the first or last `axis`, if the others can be flattened.
  [[nodiscard]] std::optional<Strides> strides(Index axis) const;

  /// Whether the two may share memory, going by their first and last bytes.
  [[nodiscard]] bool overlaps(const Array& other) const;

  /// Whether several elements may share one place, as in a broadcast.
  [[nodiscard]] bool repeats() const;

  [[nodiscard]] bool needs_gradient() const;

  const char* name;
  nb::object object;
  Library* library;
  std::byte* data = nullptr;
  DType dtype = DType::kFloat32;
  int device = kHost;
  bool writable = true;
  std::span<const Index> extents;

 private:
  nb::dlpack::dltensor export_dlpack();
  void read_buffer();
  void read_dlpack(const nb::dlpack::dltensor& tensor);

  [[nodiscard]] Index elements(Range axes) const;
  [[nodiscard]] Index stride(Index axis) const;
  /// Bytes between neighbours if `axes` can be flattened, and `alone` if there are none.
  [[nodiscard]] std::optional<Index> step(Range axes, Index alone) const;
  [[nodiscard]] Range addresses() const;
  [[nodiscard]] bool is_plain() const;

  const Index* strides_ = nullptr;
  Index stride_bytes_ = 1;
  bool negated_ = false;  ///< PyTorch may put off a change of sign
  Py_buffer buffer_ = {};
  std::optional<nb::ndarray<nb::ro>> capsule_;
};

std::string device_name(int device);

/// From any library's dtype, or a name.
DType take_dtype(nb::handle dtype);

nb::dlpack::dtype to_dlpack(DType dtype);

}  // namespace vrank::python

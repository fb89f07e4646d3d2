// The array libraries, as the compiled code sees them. What need not be fast is in _libraries.py.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <map>
#include <utility>

#include <vrank/tensor.hpp>

namespace vrank::python {

namespace nb = nanobind;

/// A device is this, or the number of a GPU.
inline constexpr int kHost = -1;

/// DLPack's table of C functions, as far as we use it. It describes an array many times faster than
/// `__dlpack__` does. Debian's dlpack.h is too old to have it.
struct ExchangeTable {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* unused[4];
  int (*describe)(void* array, nb::dlpack::dltensor* out);
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** out);
};

/// A function of _libraries.py.
nb::object helper(const char* name);

class Library {
 public:
  explicit Library(nb::object adapter);

  /// Null for what is no array. Raises for a kind of array that cannot be used.
  static Library* of(nb::handle value);

  [[nodiscard]] void* current_stream(int device) const;

  /// PyTorch may put off a change of sign.
  [[nodiscard]] bool is_negated(nb::handle array) const;
  [[nodiscard]] bool needs_gradient(nb::handle array) const;
  /// In elements; 0 except for PyTorch.
  [[nodiscard]] Index storage_offset(nb::handle array) const;
  /// Lets autograd notice if a tensor that it has saved is overwritten.
  void mark_changed(nb::handle array) const;

  /// A dense array from the library's own allocator, which knows of its streams and graphs.
  nb::object empty(int device, DType dtype, const Shape& shape);

  nb::object adapter;  ///< a `_libraries.Library`
  const ExchangeTable* exchange = nullptr;
  bool has_buffers;
  bool immutable;

 private:
  // None, except for PyTorch. Looking them up in each call would show in its time.
  nb::object is_neg_ = adapter.attr("is_neg");
  nb::object requires_grad_ = adapter.attr("requires_grad");
  nb::object storage_offset_ = adapter.attr("storage_offset");
  nb::object increment_version_ = adapter.attr("increment_version");
  std::map<std::pair<int, DType>, nb::object> allocators_;
};

}  // namespace vrank::python

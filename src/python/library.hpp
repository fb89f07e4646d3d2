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

  /// A dense array from the library's own allocator, which knows of its streams and graphs.
  nb::object empty(int device, DType dtype, const Shape& shape);

  nb::object adapter;  ///< a `_libraries.Library`
  const ExchangeTable* exchange = nullptr;
  bool has_buffers;
  bool has_autograd;
  bool immutable;

 private:
  std::map<std::pair<int, DType>, nb::object> allocators_;
};

/// A Python string that lasts as long as the process.
inline nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

}  // namespace vrank::python

// What a header says about one tensor, whatever the format.
#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <vrank/tensor.hpp>

#include "failure.hpp"

namespace vrank::files {

static_assert(std::endian::native == std::endian::little, "lengths and data are copied as stored");

/// For a file's list of tensors. This is the limit of the safetensors format.
inline constexpr Index kMaxIndexBytes = 100'000'000;

struct Layout {
  TensorInfo info;
  Index offset = 0;  // Of the first element, in bytes.
  bool fortran_order = false;
  bool big_endian = false;
};

/// A file to be written: its first bytes, and where the elements of each tensor go.
struct Frame {
  std::string header;
  std::vector<Index> offsets;
};

inline void check_dimensions(std::size_t count) {
  constexpr std::size_t kMaxDimensions = 64;  // NumPy's own limit.
  if (count > kMaxDimensions) fail("the shape has more than {} dimensions", kMaxDimensions);
}

template <class Count>
void check_not_truncated(Count promised, Index held) {
  if (std::cmp_greater(promised, held)) {
    fail("the file is truncated: its header promises {} bytes, but there are {}", promised, held);
  }
}

}  // namespace vrank::files

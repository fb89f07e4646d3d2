// Reading a tile of a stored tensor, with few system calls and a fixed amount of memory.
#pragma once

#include <cstddef>

#include "descriptor.hpp"
#include "layout.hpp"

namespace vrank::files {

/// The arguments of TensorFile::read().
struct Tile {
  Index row_length = 0;
  Range rows;
  Range columns;
};

/// `tile` is not empty and lies within the tensor, whose layout counts from `origin` in `file`.
void read_tile(const Descriptor& file, Index origin, const Layout& layout, Tile tile,
               std::byte* out);

}  // namespace vrank::files

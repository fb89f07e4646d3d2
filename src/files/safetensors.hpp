// The header of a .safetensors file.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "descriptor.hpp"
#include "layout.hpp"

namespace vrank::files::safetensors {

/// Whether a file that begins with `start` is of this format, which has no magic number.
bool matches(std::string_view start);

/// A tensor as the header lists it. Its dtype matters only once it is the one to be read.
struct Entry {
  std::string dtype;
  Shape shape;
  Range bytes;  // In the file.

  [[nodiscard]] Layout layout() const;
};

std::map<std::string, Entry> parse_header(const Descriptor& file, Index size);

Frame make_frame(const std::vector<TensorInfo>& tensors);

}  // namespace vrank::files::safetensors

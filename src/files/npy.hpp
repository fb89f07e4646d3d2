// The header of a .npy file, which is also that of an entry of a .npz file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "layout.hpp"

namespace vrank::files::npy {

inline constexpr std::string_view kMagic = "\x93NUMPY";
inline constexpr std::string_view kExtension = ".npy";
inline constexpr Index kMaxHeaderBytes = Index{64} << 10;

/// `start` is the first kMaxHeaderBytes, or all, of the `size` bytes of a file or entry.
Layout parse_header(std::string_view start, Index size, std::optional<DType> expected);

std::string make_header(const TensorInfo& tensor);

}  // namespace vrank::files::npy

// The style and the script that every page carries.
#pragma once

#include <cstddef>
#include <string_view>

namespace vrank::plot {

/// How many classes c0, c1, ... and d0, d1, ... the style has.
inline constexpr std::size_t kColours = 8;
inline constexpr std::size_t kDashes = 4;

std::string_view style();
std::string_view script();

}  // namespace vrank::plot

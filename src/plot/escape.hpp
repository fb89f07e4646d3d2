#pragma once

#include <string>
#include <string_view>

namespace vrank::plot {

/// Safe as the text of an element, and in a quoted attribute. Control characters, and bytes that
/// are not UTF-8, become U+FFFD.
std::string escape(std::string_view text);

}  // namespace vrank::plot

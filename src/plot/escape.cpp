#include "escape.hpp"

#include <fmt/format.h>

#include <bit>

namespace vrank::plot {
namespace {

/// The bytes of the printable character at the start; 0 if there is none.
std::size_t character_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<std::size_t>(std::countl_one(first));
  if (size == 0) return first >= ' ' || first == '\n' || first == '\t' ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  unsigned code = first & (0x7FU >> size);
  for (const unsigned char next : text.substr(1, size - 1)) {
    if (std::countl_one(next) != 1) return 0;
    code = code << 6 | (next & 0x3FU);
  }
  const unsigned least = size == 2 ? 0xA0 : size == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10FFFF && code >> 11 != 0xD800 >> 11 ? size : 0;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    if (size == 0) {
      safe += "\uFFFD";
    } else if (std::string_view("<>&\"'").find(text[0]) != std::string_view::npos) {
      safe += fmt::format("&#{};", int{text[0]});
    } else {
      safe += text.substr(0, size);
    }
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return safe;
}

}  // namespace vrank::plot

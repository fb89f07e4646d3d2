// Taking lines of text apart.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/portable.hpp>
#include <vrank/text.hpp>

namespace vrank::report {

using Words = std::vector<std::string_view>;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Words words_of(std::string_view text);

/// The word that follows the first `marker`, or none.
std::string_view word_after(std::string_view text, std::string_view marker);

/// All of `text`, as a finite number that is not negative.
std::optional<double> to_number(std::string_view text);

/// All of `text`, as a whole number that is not negative. "8.0" is one; "1.7E+10" is not, since it
/// has lost digits.
std::optional<Index> to_count(std::string_view text);

/// With no control characters, which a terminal would obey.
std::string printable(std::string_view text);

/// Short, and in quotes.
std::string excerpt(std::string_view text);

}  // namespace vrank::report

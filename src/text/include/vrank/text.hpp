// Small pieces of text, as users write them and read them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <vrank/portable.hpp>

namespace vrank {

inline constexpr std::string_view kBlanks = " \t\r\n";

std::string_view trim(std::string_view text);

/// Of ASCII letters alone, whatever the locale.
std::string lower(std::string_view text);

/// In lower case, and nothing else: the same for "all-reduce" and "AllReduce".
std::string letters_of(std::string_view text);

/// All of `text`, as a finite number.
std::optional<double> parse_real(std::string_view text);

/// Such as "1 rank" or "2 processes".
std::string counted(Index count, std::string_view noun);

/// As a shell must be given it, to take it for one word.
std::string shell_word(std::string_view text);

}  // namespace vrank

// Small files that are read or written in one piece.
#pragma once

#include <string>
#include <string_view>

#include <vrank/portable.hpp>

namespace vrank::files {

/// The text as UTF-8: a byte order mark is dropped, and UTF-16 that has one is converted. Pipes
/// work too. Throws an InputError that names the file, also if it holds more than `most_bytes`.
std::string read_text(const std::string& path, Index most_bytes);

/// Throws an InputError unless `write_text` could write there. Changes nothing.
void check_text_writable(const std::string& path);

/// The file appears whole or not at all.
void write_text(const std::string& path, std::string_view text);

}  // namespace vrank::files

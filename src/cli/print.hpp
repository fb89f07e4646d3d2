// Text on standard output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vrank::cli {

/// Aligned columns; the first row is the header. `right` marks the columns of numbers with 'r'.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view right);

/// Writes a result. Throws if that fails.
void print(const std::string& text);

}  // namespace vrank::cli

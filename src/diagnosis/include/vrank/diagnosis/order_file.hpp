// Orders as JSON files. docs/orders.md has the format.
#pragma once

#include <string>
#include <string_view>

#include <vrank/packed/collective.hpp>
#include <vrank/packed/rounding.hpp>

namespace vrank::diagnosis {

/// `origin` says whose order it is, such as a library's version.
std::string format_order(const packed::Rounding& rounding, const packed::Collective& collective,
                         std::string_view origin);

/// Throws an InputError if the text is no order, or the order of another collective.
packed::Rounding parse_order(std::string_view text, const packed::Collective& collective);

/// The order is named after the file.
packed::Rounding read_order(const std::string& path, const packed::Collective& collective);

}  // namespace vrank::diagnosis

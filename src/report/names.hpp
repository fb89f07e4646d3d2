#pragma once

#include <string_view>

namespace vrank::report {

/// The collective that a benchmark's name or title mentions, in any spelling; or none.
std::string_view collective_in(std::string_view title);

}  // namespace vrank::report

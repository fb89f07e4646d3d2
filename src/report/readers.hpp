// One reader for each kind of file. Their InputErrors do not name the file.
#pragma once

#include <string_view>

#include <vrank/report/records.hpp>

namespace vrank::report {

/// Whether the first line names the columns of a table of records.
bool is_csv(std::string_view text);
Reading read_csv(std::string_view text);

}  // namespace vrank::report

#pragma once

#include <string_view>

namespace vrank::report {

/// The collective that a benchmark's name or title mentions, in any spelling; or none.
std::string_view collective_in(std::string_view title);

/// "all-reduce" for "AllReduce" or "all_reduce". Any other name stays as it is.
std::string_view usual_spelling(std::string_view collective);

/// OSU's size is one rank's block, where that of nccl-tests is all of them.
bool osu_counts_one_block(std::string_view collective);

}  // namespace vrank::report

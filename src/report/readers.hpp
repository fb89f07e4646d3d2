// One reader for each kind of file. Their InputErrors do not name the file.
#pragma once

#include <string>
#include <string_view>

#include <vrank/report/records.hpp>

namespace vrank::report {

/// Whether one of the first lines names the columns of a table of records.
bool is_csv(std::string_view text);
Reading read_csv(std::string_view text);

Reading read_json(std::string_view text, const ReadOptions& options);
Reading read_log(std::string_view text, const ReadOptions& options);

inline Note unread_row(Index line, const std::string& why) {
  return {line, "a row cannot be read: " + why, true};
}

/// Takes from the options the ranks and nodes that the record lacks, unless it contradicts them.
/// With the ranks, a size of OSU's becomes that of nccl-tests.
void place_ranks(Record& record, const ReadOptions& options);

/// Gives each node as many ranks, if the record has both counts and they allow it.
void spread_ranks(Record& record);

}  // namespace vrank::report

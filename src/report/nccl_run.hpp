// What one run of nccl-tests says, in its log or in its JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <vrank/report/records.hpp>

namespace vrank::report {

struct NcclTiming {
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  std::optional<double> wrong;  ///< a count, or in old logs the largest error
  std::optional<double> p99_us;
};

struct NcclRow {
  Index bytes = 0;
  Index count = 0;
  std::string dtype;
  std::string op;
  bool has_root = false;
  NcclTiming out_of_place;
  std::optional<NcclTiming> in_place;
};

struct NcclDevice {
  std::string host;
  std::string group;
  std::string name;
};

/// "2.29.2" for 22902.
std::string nccl_version_of(Index code);

struct NcclRun {
  Index line = 0;
  std::string program;
  std::string tests_version;
  std::string nccl_version;
  std::vector<NcclDevice> devices;
  Index ranks_a_device = 1;  ///< the JSON lists only the first GPU of each process
  std::vector<NcclRow> rows;

  bool op_column = true;
  bool root_column = true;
  bool counts_wrong = true;
  bool cpu_time = false;
  bool failed = false;  ///< its own verdict on the results

  [[nodiscard]] Reading finish(const ReadOptions& options) const;
};

}  // namespace vrank::report

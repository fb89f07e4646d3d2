// Measured latencies, from whichever tool measured them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <vrank/portable.hpp>

namespace vrank::report {

/// Of the CSV and the JSON that hold records. Adding a field does not change it.
inline constexpr Index kFormatVersion = 1;

/// One size of one run, and one row of the CSV. What the source does not say is empty, or 0.
struct Record {
  std::string system;  ///< a log's is the name of its file, without folder and ending
  std::string gpu;
  std::string intra_link;
  std::string inter_link;
  std::optional<double> inter_gbps_per_node;
  Index nodes = 0;
  Index gpus_per_node = 0;  ///< ranks on each node; 0 also if the nodes differ
  std::string nccl_version;
  std::string collective;  ///< such as "all-reduce" or "sendrecv", or a named problem
  std::string dtype;       ///< as the source spells it: "float" or "float32"
  Index bytes = 0;         ///< as nccl-tests counts them; may be 0
  double time_us = 0;      ///< out of place

  Index ranks = 0;  ///< in one collective
  std::string op;
  std::string backend;  ///< "nccl" for nccl-tests, "mpi" for OSU, or one of vrank's
  std::string route;
  std::optional<double> p99_us;
  std::optional<double> skew_us;
  std::optional<double> launch_us;
  std::optional<Index> wrong;  ///< elements, if the result was checked
  std::optional<double> in_place_time_us;
  std::optional<Index> in_place_wrong;
  std::string cache;  ///< "warm" or "cold"
  std::string order;  ///< this and the next two: as `bench` was given them, where they apply
  std::string accumulate;
  std::string divide;
  bool shared_gpu = false;
  bool oversubscribed = false;
  std::string cpu;
  std::string library;  ///< its name and version
  std::string tool;     ///< that measured, and its version
  Index run = 0;        ///< tells the runs of one file apart; the first is 1

  [[nodiscard]] bool is_wrong() const { return wrong > 0 || in_place_wrong > 0; }

  /// Such as "ring, in float32"; empty for the default order, precision and division.
  [[nodiscard]] std::string rounding() const;

  bool operator==(const Record&) const = default;
};

/// What a log may leave out. An option never overrides what the log does say.
struct ReadOptions {
  std::string collective;  ///< as `parse_collective` gives it
  Index ranks = 0;
  Index nodes = 0;
  std::string system;                         ///< stands in for the name of the file
  std::string_view ranks_option = "--ranks";  ///< what notes call the option that gives `ranks`
};

struct Note {
  Index line = 0;  ///< the first is 1; 0 if the note is about the whole file
  std::string text;
  bool loses_data = false;  ///< a row could not be read, or a run was cut short

  /// As "FILE:LINE: TEXT".
  [[nodiscard]] std::string message(std::string_view file) const;
};

struct Reading {
  std::vector<Record> records;
  std::vector<Note> notes;  ///< to be shown to the user
  Index runs = 0;           ///< that a log starts, also those without rows
};

/// Reads a table of records, the JSON of `vrank bench` or of nccl-tests, or a log of nccl-tests or
/// OSU; the content tells which. Throws an InputError that names the file if it is none of these.
Reading read_records(const std::string& path, const ReadOptions& options = {});

/// The same, of text in memory. `path` only names it.
Reading parse_records(std::string_view text, const std::string& path,
                      const ReadOptions& options = {});

/// "all-reduce" for that, "allreduce" or "all_reduce_perf". Throws an InputError that lists the
/// names.
std::string parse_collective(std::string_view name);

/// Reads back to the same records. No cell of text is a formula to a spreadsheet.
std::string to_csv(std::span<const Record> records);

/// In 10^9 bytes a second, if the collective and the number of ranks are known.
std::optional<double> bus_bandwidth(const Record& record);

}  // namespace vrank::report

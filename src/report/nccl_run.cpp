#include "nccl_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "names.hpp"
#include "readers.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

/// What tells one benchmark's rows from another's.
struct Signature {
  std::string_view collective;
  bool op;
  bool root;
  bool per_rank_count;  ///< the count is one rank's block, and the size that of all blocks
  bool checks_in_place;
};

constexpr Signature kSignatures[] = {
    {"all-reduce", true, false, false, true}, {"reduce-scatter", true, false, true, true},
    {"reduce", true, true, false, true},      {"broadcast", false, true, false, true},
    {"all-gather", false, false, true, true}, {"all-to-all", false, false, true, false},
    {"gather", false, true, true, true},      {"scatter", false, true, true, true},
    {"sendrecv", true, false, false, false},  {"hypercube", false, false, true, true}};

Index element_size(std::string_view dtype) {
  if (dtype == "double" || dtype.ends_with("64")) return 8;
  if (dtype == "float" || dtype == "int" || dtype.ends_with("32")) return 4;
  return dtype == "half" || dtype.ends_with("16") ? 2 : 1;
}

bool has_op(const NcclRow& row) { return !row.op.empty() && row.op != "none"; }

/// `ranks` is 0 if it is not known.
bool fits(const Signature& signature, const NcclRun& run, const NcclRow& row, Index ranks) {
  const std::string_view name = signature.collective;
  // Old benchmarks each had columns of their own.
  const bool old = !run.op_column || !run.root_column;
  const bool op = signature.op && (!old || name != "sendrecv");
  if (op != has_op(row) || signature.root != row.has_root) return false;
  if (old && run.op_column != (op || name == "all-to-all")) return false;
  if (ranks != 1 && row.count > 0 &&
      signature.per_rank_count != (row.bytes / element_size(row.dtype) > row.count))
    return false;
  if (row.in_place && row.out_of_place.wrong && run.counts_wrong &&
      signature.checks_in_place != row.in_place->wrong.has_value())
    return false;

  // Where nothing else does, the ratio of the two bandwidths tells these from their neighbours.
  const double algbw = row.out_of_place.algbw;
  const double slack = 0.011 + 0.002 * algbw;
  const bool equal = std::abs(row.out_of_place.busbw - algbw) <= slack;
  if (name == "sendrecv") return equal;
  if (name == "hypercube") return equal && !has_op(row) && row.op != "none";
  const bool differ = name == "all-reduce" ? ranks > 2 && algbw / 3 > 2 * slack
                                           : signature.per_rank_count && ranks > 0 &&
                                                 algbw / static_cast<double>(ranks) > 2 * slack;
  return !(differ && equal);
}

std::string find_collective(const NcclRun& run, Index ranks, const ReadOptions& options,
                            std::vector<Note>& notes) {
  std::vector<std::string_view> possible;
  if (const std::string_view named = collective_in(run.program); !named.empty()) {
    possible = {named};
  } else {
    for (const Signature& signature : kSignatures) {
      if (std::ranges::all_of(run.rows,
                              [&](const NcclRow& row) { return fits(signature, run, row, ranks); }))
        possible.push_back(signature.collective);
    }
  }
  const std::string& given = options.collective;
  if (!given.empty() && (possible.empty() || std::ranges::count(possible, given) > 0)) return given;
  const std::string which = possible.empty() ? "a collective that the log does not name"
                                             : fmt::format("{}", fmt::join(possible, " or "));
  if (!given.empty()) {
    notes.push_back({run.line, fmt::format("this run is of {}, not of {}", which, given)});
  } else if (possible.size() != 1) {
    notes.push_back(
        {run.line, fmt::format("this run is of {}; say which with --collective", which)});
  }
  return std::string(possible.size() == 1 ? possible[0] : "");
}

/// The ranks, nodes and GPU of the group that rank 0 is in.
Record hardware_of(const NcclRun& run) {
  std::map<std::string, Index> ranks_on;
  std::set<std::string> gpus;
  Record record;
  for (const NcclDevice& device : run.devices) {
    if (device.group != run.devices[0].group) continue;
    ranks_on[device.host] += run.ranks_a_device;
    record.ranks += run.ranks_a_device;
    gpus.insert(device.name);
  }
  record.gpu = fmt::format("{}", fmt::join(gpus, " + "));
  record.nodes = std::ssize(ranks_on);
  const auto even = [&](const auto& host) { return host.second * record.nodes == record.ranks; };
  if (record.nodes > 0 && std::ranges::all_of(ranks_on, even))
    record.gpus_per_node = record.ranks / record.nodes;
  return record;
}

/// An old log gives the largest error, to one digit. Past the tolerance of nccl-tests, that is at
/// least one wrong element.
std::optional<Index> count_wrong(const NcclRun& run, const NcclRow& row, const NcclTiming& timing,
                                 Index ranks) {
  if (!timing.wrong) return std::nullopt;
  if (run.counts_wrong) return static_cast<Index>(std::min(std::ceil(*timing.wrong), 1e18));
  const bool narrow = element_size(row.dtype) == 2;
  const double unit = narrow                  ? 1e-2
                      : row.dtype == "float"  ? 1e-5
                      : row.dtype == "double" ? 1e-12
                                              : 0;
  constexpr Index kManyRanks = 4096;
  return *timing.wrong > 1.5 * unit * static_cast<double>(ranks > 0 ? ranks - 1 : kManyRanks);
}

}  // namespace

std::string nccl_version_of(Index code) {
  const Index major = code < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

Reading NcclRun::finish(const ReadOptions& options) const {
  Reading reading = {.runs = 1};
  if (rows.empty()) return reading;
  Record common = hardware_of(*this);
  if (common.ranks == 0) place_ranks(common, options);
  common.collective = find_collective(*this, common.ranks, options, reading.notes);
  common.nccl_version = nccl_version;
  common.backend = "nccl";
  common.library = nccl_version.empty() ? "" : "NCCL " + nccl_version;
  common.tool = trim("nccl-tests " + tests_version);
  if (common.ranks == 0)
    reading.notes.push_back({line, fmt::format("this run lists no ranks; give their number with {}",
                                               options.ranks_option)});
  if (cpu_time) {
    common.route = "cputime";
    reading.notes.push_back(
        {line, "this run gives the CPU's time to launch, not the collective's"});
  }
  for (const NcclRow& row : rows) {
    Record& record = reading.records.emplace_back(common);
    record.dtype = row.dtype;
    record.op = has_op(row) && common.collective != "sendrecv" ? row.op : "";
    record.bytes = row.bytes;
    record.time_us = row.out_of_place.time_us;
    record.p99_us = row.out_of_place.p99_us;
    record.wrong = count_wrong(*this, row, row.out_of_place, common.ranks);
    if (!row.in_place) continue;
    record.in_place_time_us = row.in_place->time_us;
    record.in_place_wrong = count_wrong(*this, row, *row.in_place, common.ranks);
  }
  if (failed && std::ranges::none_of(reading.records, &Record::is_wrong)) {
    for (Record& record : reading.records) record.wrong = 1;
    reading.notes.push_back({line, "this run found wrong results at a size that it does not name"});
  }
  return reading;
}

}  // namespace vrank::report

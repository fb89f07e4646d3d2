#include <vrank/report/records.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include <vrank/error.hpp>
#include <vrank/files/text_file.hpp>
#include <vrank/latency/conventions.hpp>
#include <vrank/problems/problem.hpp>

#include "names.hpp"
#include "readers.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

Reading read_any(std::string_view text, const ReadOptions& options) {
  const std::string_view content = trim(text);
  if (content.empty()) throw InputError("the file is empty");
  if (content.starts_with("\x1f\x8b")) throw InputError("the file is compressed; unpack it first");
  if (content.starts_with('{')) return read_json(text, options);
  return is_csv(text) ? read_csv(text) : read_log(text, options);
}

}  // namespace

void place_ranks(Record& record, const ReadOptions& options) {
  const auto differ = [](Index stated, Index given) {
    return stated > 0 && given > 0 && stated != given;
  };
  if (options.ranks == 0 && options.nodes == 0) return;
  if (differ(record.ranks, options.ranks) || differ(record.nodes, options.nodes)) return;
  if (record.ranks == 0 && options.ranks > 0) {
    record.ranks = options.ranks;
    if (record.tool.starts_with("OSU") && osu_counts_one_block(record.collective) &&
        __builtin_mul_overflow(record.bytes, record.ranks, &record.bytes))
      throw InputError("a size is too large to count for all ranks");
  }
  if (record.nodes == 0) record.nodes = options.nodes;
  spread_ranks(record);
}

void spread_ranks(Record& record) {
  if (record.gpus_per_node == 0 && record.nodes > 0 && record.ranks % record.nodes == 0)
    record.gpus_per_node = record.ranks / record.nodes;
}

std::string Record::rounding() const {
  std::string text = order;
  const auto add = [&](const char* word, const std::string& value) {
    if (!value.empty()) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", word, value);
  };
  add("in", accumulate);
  add("divide", divide);
  return text;
}

std::string Note::message(std::string_view file) const {
  return printable(line > 0 ? fmt::format("{}:{}: {}", file, line, text)
                            : fmt::format("{}: {}", file, text));
}

Reading read_records(const std::string& path, const ReadOptions& options) {
  constexpr Index kMostBytes = Index{1} << 30;
  return parse_records(files::read_text(path, kMostBytes), path, options);
}

Reading parse_records(std::string_view text, const std::string& path, const ReadOptions& options) {
  Reading reading = concerning(path, [&] { return read_any(text, options); });
  const std::string system =
      options.system.empty() ? std::filesystem::path(path).stem().string() : options.system;
  for (Record& record : reading.records) {
    if (record.system.empty()) record.system = system;
    record.collective = std::string(usual_spelling(record.collective));
    // A log's reader has already weighed the options against the log.
    if (record.collective.empty() && reading.runs == 0) record.collective = options.collective;
    if (record.ranks == 0 && record.nodes <= kMaxRanks && record.gpus_per_node <= kMaxRanks)
      record.ranks = record.nodes * record.gpus_per_node;
    if (reading.runs == 0) concerning(path, [&] { place_ranks(record, options); });
  }
  return reading;
}

std::optional<double> bus_bandwidth(const Record& record) {
  // nccl-tests gives these the factor of a broadcast.
  const bool direct = record.collective == "sendrecv" || record.collective == "hypercube" ||
                      record.collective == "point-to-point";
  const auto kind = direct ? Kind::kBroadcast : problems::kind_named(record.collective);
  if (!kind || (record.ranks == 0 && !direct)) return std::nullopt;
  return latency::algorithm_bandwidth(record.bytes, record.time_us) *
         latency::bus_factor(*kind, std::max<Index>(record.ranks, 1));
}

}  // namespace vrank::report

#include <vrank/report/records.hpp>

#include <fmt/format.h>

#include <filesystem>

#include <vrank/error.hpp>
#include <vrank/files/text_file.hpp>
#include <vrank/latency/conventions.hpp>

#include "readers.hpp"

namespace vrank::report {

std::string Note::message(std::string_view file) const {
  return line > 0 ? fmt::format("{}:{}: {}", file, line, text) : fmt::format("{}: {}", file, text);
}

Reading read_records(const std::string& path, const ReadOptions& options) {
  constexpr Index kMostBytes = Index{1} << 30;
  return parse_records(files::read_text(path, kMostBytes), path, options);
}

Reading parse_records(std::string_view text, const std::string& path, const ReadOptions& options) {
  Reading reading;
  try {
    if (!is_csv(text)) throw InputError("this is not a table with the columns bytes and time_us");
    reading = read_csv(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path, error.what()));
  }
  const std::string system = std::filesystem::path(path).stem();
  for (Record& record : reading.records) {
    if (record.system.empty()) record.system = system;
    if (record.collective.empty()) record.collective = options.collective;
    if (record.ranks == 0 && record.nodes <= kMaxRanks && record.gpus_per_node <= kMaxRanks)
      record.ranks = record.nodes * record.gpus_per_node;
  }
  return reading;
}

std::optional<double> bus_bandwidth(const Record& record) {
  const auto kind = latency::kind_named(record.collective);
  if (!kind || record.ranks == 0) return std::nullopt;
  return latency::algorithm_bandwidth(record.bytes, record.time_us) *
         latency::bus_factor(*kind, record.ranks);
}

}  // namespace vrank::report

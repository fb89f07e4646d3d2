#include "series.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "text.hpp"

namespace vrank::report {
namespace {

constexpr std::size_t kTraitCount = 11;
using Traits = std::array<std::string, kTraitCount>;

/// What may tell two series of one collective apart, the most telling first.
Traits traits_of(const Record& record) {
  return {record.system,
          std::string(trim(record.backend + " " + record.route)),
          ranks_text(record),
          record.dtype,
          record.op,
          record.rounding(),
          record.cache.empty() ? "" : record.cache + " cache",
          record.nccl_version.empty() ? record.library : "NCCL " + record.nccl_version,
          record.gpu,
          record.inter_link,
          record.run == 0 ? "" : fmt::format("run {}", record.run)};
}

void name_peers(const std::vector<Series*>& peers) {
  std::vector<Traits> traits;
  traits.reserve(peers.size());
  for (const Series* series : peers) traits.push_back(traits_of(series->records[0]));
  // The system, backend and ranks are named where they differ; the rest only where they must be.
  constexpr std::size_t kAlwaysTelling = 3;
  std::vector<std::string> names(peers.size());
  for (std::size_t trait = 0; trait < kTraitCount; ++trait) {
    const auto scope = [&](std::size_t i) { return trait < kAlwaysTelling ? "" : names[i]; };
    std::map<std::string, std::set<std::string>> values;
    for (std::size_t i = 0; i < peers.size(); ++i) values[scope(i)].insert(traits[i][trait]);
    for (std::size_t i = 0; i < peers.size(); ++i) {
      if (!traits[i][trait].empty() && (trait == 0 || values[scope(i)].size() > 1))
        names[i] += (names[i].empty() ? "" : ", ") + traits[i][trait];
    }
  }
  for (std::size_t i = 0; i < peers.size(); ++i) {
    Series& series = *peers[i];
    series.name = printable(names[i]) + (series.baseline ? " (baseline)" : "");
    series.full_name = fmt::format("{}, {}", collective_title(series.records[0]), series.name);
  }
}

}  // namespace

void add_series(std::span<const Record> records, bool baseline, std::vector<Series>& all) {
  std::map<std::pair<std::string, Traits>, std::size_t> places;
  for (const Record& record : records) {
    const auto [place, added] =
        places.emplace(std::pair(record.collective, traits_of(record)), all.size());
    if (added) all.push_back({.baseline = baseline});
    all[place->second].records.push_back(record);
  }
}

void name_series(std::vector<Series>& all) {
  std::map<std::string, std::vector<Series*>> by_collective;
  for (Series& series : all) by_collective[series.records[0].collective].push_back(&series);
  for (const auto& [collective, peers] : by_collective) name_peers(peers);
}

std::string collective_title(const Record& record) {
  return record.collective.empty() ? "unknown collective" : printable(record.collective);
}

std::string ranks_text(const Record& record) {
  if (record.nodes > 1 && record.gpus_per_node > 0)
    return fmt::format("{}x{} ranks", record.nodes, record.gpus_per_node);
  return record.ranks == 0 ? "" : counted(record.ranks, "rank");
}

std::string caveats(const Series& series) {
  std::vector<std::string> all;
  if (const auto wrong = std::ranges::count_if(series.records, &Record::is_wrong))
    all.push_back(fmt::format("wrong results in {} of {} rows", wrong, series.records.size()));
  if (std::ranges::any_of(series.records, &Record::shared_gpu)) all.emplace_back("shared GPU");
  if (std::ranges::any_of(series.records, &Record::oversubscribed))
    all.emplace_back("oversubscribed cores");
  return fmt::format("{}", fmt::join(all, "; "));
}

}  // namespace vrank::report

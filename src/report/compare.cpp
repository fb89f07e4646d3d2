#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <vrank/latency/conventions.hpp>
#include <vrank/latency/statistics.hpp>

#include "series.hpp"
#include "text.hpp"

namespace vrank::report {
namespace {

/// By size, and whether in place.
using Times = std::map<std::pair<Index, bool>, std::vector<double>>;

void add_times(const Series& series, Times& times) {
  for (const Record& record : series.records) {
    if (record.bytes == 0 && record.collective != "barrier") continue;  // nothing was sent
    times[{record.bytes, false}].push_back(record.time_us);
    if (record.in_place_time_us) times[{record.bytes, true}].push_back(*record.in_place_time_us);
  }
}

Conditions conditions_of(const Record& record) {
  const auto count = [](Index value) { return value == 0 ? "" : std::to_string(value); };
  return {count(record.ranks),
          count(record.nodes),
          record.backend,
          record.route.empty() && record.backend == "nccl" ? "library" : record.route,
          std::string(latency::own_name(record.dtype)),
          std::string(latency::own_name(record.op)),
          record.cache,
          record.rounding().empty() ? "default" : record.rounding()};
}

/// A condition that one side does not state may be the same.
bool contradict(const std::string& ours, const std::string& theirs) {
  return !ours.empty() && !theirs.empty() && ours != theirs;
}

constexpr const char* kBeforeFile = " in ";

/// The less, the closer.
struct Distance {
  unsigned conflicts = 0;
  unsigned unstated = 0;
  bool other_system = false;

  Distance(const Record& record, const Record& baseline)
      : other_system(record.system != baseline.system &&
                     !record.system.starts_with(baseline.system + kBeforeFile)) {
    const auto ours = conditions_of(record);
    const auto theirs = conditions_of(baseline);
    for (std::size_t i = 0; i < ours.size(); ++i) {
      conflicts = 2 * conflicts + contradict(ours[i], theirs[i]);
      unstated = 2 * unstated + (ours[i] != theirs[i]);
    }
  }

  auto operator<=>(const Distance&) const = default;
};

/// The series that is closest, and the times of all that are as close.
struct Match {
  std::size_t series;
  Distance distance;
  Times times;
};

std::optional<Match> find_baseline(const Record& record, const std::vector<Series>& all) {
  std::optional<Match> best;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!all[i].baseline || all[i].records[0].collective != record.collective) continue;
    const Record& other = all[i].records[0];
    const Distance distance(record, other);
    if (!best || distance < best->distance) best = {i, distance, {}};
    const Record& chosen = all[best->series].records[0];
    if (other.system == chosen.system && conditions_of(other) == conditions_of(chosen))
      add_times(all[i], best->times);
  }
  return best;
}

/// How many of the subjects that were compared end at a smaller size than their baseline. A table
/// or an OSU log has no other way to show that its run was cut short.
Index count_early_stops(const Report& report) {
  const auto subject = [&](std::size_t i) {
    return std::pair(report.series[i].baseline, subject_of(report.series[i].records[0]));
  };
  std::map<std::pair<bool, Subject>, Index> last;
  for (std::size_t i = 0; i < report.series.size(); ++i) {
    Index& bytes = last[subject(i)];
    for (const Record& record : report.series[i].records) bytes = std::max(bytes, record.bytes);
  }
  std::set<Subject> early;
  for (const Ratio& ratio : report.ratios) {
    if (ratio.alike && last[subject(ratio.series)] < last[subject(ratio.baseline)])
      early.insert(subject(ratio.series).second);
  }
  return std::ssize(early);
}

}  // namespace

Subject subject_of(const Record& record) {
  return {record.system, record.collective, conditions_of(record)};
}

std::string conflict(const Record& record, const Record& baseline) {
  constexpr std::array kNames = {"ranks", "nodes", "backend", "route",
                                 "dtype", "op",    "cache",   "order"};
  const Conditions ours = conditions_of(record);
  const Conditions theirs = conditions_of(baseline);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (contradict(ours[i], theirs[i]))
      return fmt::format("{} {}, against {} in the baseline", kNames.at(i), excerpt(ours[i]),
                         excerpt(theirs[i]));
  }
  return "";
}

std::string qualified(const std::string& system, const std::string& file) {
  return system + kBeforeFile + file;
}

std::vector<Ratio> compare(const std::vector<Series>& all) {
  std::vector<Ratio> ratios;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto match = all[i].baseline ? std::nullopt : find_baseline(all[i].records[0], all);
    if (!match) continue;
    Times times;
    add_times(all[i], times);
    for (const auto& [point, repeats] : times) {
      const auto found = match->times.find(point);
      if (found == match->times.end() || latency::median(found->second) == 0) continue;
      ratios.push_back({i, match->series, point.first, point.second, latency::median(repeats),
                        latency::median(found->second), match->distance.conflicts == 0});
    }
  }
  return ratios;
}

Gate judge(const Report& report, double percent, bool whole) {
  // Repeated runs of one thing are judged together, as those of the baseline are.
  using Key = std::tuple<Subject, Index, bool>;
  const auto key_of = [&](std::size_t series, Index bytes, bool in_place) {
    return Key(subject_of(report.series[series].records[0]), bytes, in_place);
  };
  std::map<Key, std::pair<Ratio, std::vector<double>>> repeats;
  std::set<Key> used;
  for (const Ratio& ratio : report.ratios) {
    if (!ratio.alike) continue;
    auto& [first, times] = repeats[key_of(ratio.series, ratio.bytes, ratio.in_place)];
    if (times.empty()) first = ratio;
    times.push_back(ratio.time_us);
    used.insert(key_of(ratio.baseline, ratio.bytes, ratio.in_place));
  }

  Gate gate = {.percent = percent, .compared = std::ssize(repeats)};
  for (auto& [key, entry] : repeats) {
    Ratio& ratio = entry.first;
    ratio.time_us = latency::median(entry.second);
    // Decimal times exactly at the limit must not fail by a rounding.
    if (ratio.value() > (1 + percent / 100) * (1 + 1e-12)) gate.slower.push_back(ratio);
  }
  std::ranges::stable_sort(gate.slower, std::greater(), &Ratio::value);
  for (std::size_t i = 0; i < report.series.size(); ++i) {
    const Series& series = report.series[i];
    if (!series.baseline) gate.wrong += std::ranges::count_if(series.records, &Record::is_wrong);
    Times times;
    add_times(series, times);
    for (const auto& [point, ignored] : times) {
      const Key key = key_of(i, point.first, point.second);
      if (series.baseline) gate.only_in_baseline += !used.contains(key);
      if (!series.baseline) gate.not_in_baseline += !repeats.contains(key);
    }
  }
  gate.stop_early = count_early_stops(report);
  if (!whole || gate.stop_early > 0) gate.outcome = Outcome::kIncomplete;
  if (!gate.slower.empty() || gate.wrong > 0) gate.outcome = Outcome::kFailed;
  return gate;
}

}  // namespace vrank::report

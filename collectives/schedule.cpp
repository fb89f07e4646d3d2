#include <vrank/schedule.hpp>

#include <fmt/format.h>

#include <array>
#include <charconv>

#include <vrank/error.hpp>

namespace vrank {
namespace {

using Family = Algorithm::Family;

constexpr std::array<std::string_view, 6> kNames = {
    "sequential", "ring", "tree", "recursive-doubling", "recursive-halving", "two-level"};

void add_chain(Schedule& schedule, Index members, Index parts) {
  if (members > 1) schedule.steps.push_back({members, 1, members - 1, parts});
}

void add_tree(Schedule& schedule, Index nearest, bool halves) {
  for (Index distance = nearest; distance < schedule.active(); distance *= 2)
    schedule.steps.push_back({2 * distance, distance, 1, halves ? 2 * distance : 1});
}

}  // namespace

std::string Algorithm::name() const {
  const std::string_view base = kNames.at(static_cast<std::size_t>(family));
  return family == Family::kTwoLevel ? fmt::format("{}:{}", base, group) : std::string(base);
}

std::optional<Algorithm> Algorithm::parse(std::string_view name) {
  for (const Algorithm& algorithm : plain_algorithms()) {
    if (algorithm.name() == name) return algorithm;
  }
  if (name.substr(0, name.find(':')) != kNames.back()) return std::nullopt;
  const std::string_view size = name.substr(std::min(name.size(), kNames.back().size() + 1));
  Index group = 0;
  if (std::from_chars(size.begin(), size.end(), group).ptr != size.end() || group < 1) {
    throw InputError(fmt::format("'{}' lacks a group size of 1 or more, as in two-level:8", name));
  }
  return Algorithm{Family::kTwoLevel, group};
}

std::vector<Algorithm> plain_algorithms() {
  return {{Family::kSequential},
          {Family::kRing},
          {Family::kTree},
          {Family::kRecursiveDoubling},
          {Family::kRecursiveHalving}};
}

Schedule make_schedule(const Algorithm& algorithm, Kind kind, Index ranks) {
  Schedule schedule = {ranks};
  switch (algorithm.family) {
    case Family::kSequential: add_chain(schedule, ranks, 1); break;
    case Family::kRing:
      add_chain(schedule, ranks, ranks);
      schedule.rotates = true;
      break;
    case Family::kTree: add_tree(schedule, 1, false); break;
    case Family::kRecursiveDoubling:
      schedule.pairs = ranks - floor_power(ranks);
      schedule.symmetric = true;
      add_tree(schedule, 1, false);
      break;
    case Family::kRecursiveHalving:
      schedule.pairs = ranks - floor_power(ranks);
      if (kind != Kind::kReduceScatter) {
        add_tree(schedule, 1, true);
        break;
      }
      // Blocks must end up in rank order, so here the farthest partner comes first.
      for (Index parts = 2; parts <= schedule.active(); parts *= 2)
        schedule.steps.push_back({1, schedule.active() / parts, 1, parts});
      break;
    case Family::kTwoLevel:
      add_chain(schedule, lesser(algorithm.group, ranks), 1);
      add_tree(schedule, algorithm.group, false);
      break;
  }
  return schedule;
}

}  // namespace vrank

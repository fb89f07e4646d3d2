#include "names.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vrank/error.hpp>
#include <vrank/problems/problem.hpp>
#include <vrank/report/records.hpp>

#include "text.hpp"

namespace vrank::report {
namespace {

/// A name comes before those that are part of it.
constexpr std::string_view kCollectives[] = {
    "all-reduce", "reduce-scatter", "all-gather-v", "all-gather", "all-to-all-v", "all-to-all-w",
    "all-to-all", "broadcast",      "reduce",       "gather-v",   "gather",       "scatter-v",
    "scatter",    "scan",           "sendrecv",     "hypercube",  "barrier",      "point-to-point"};

}  // namespace

std::string_view collective_in(std::string_view title) {
  const std::string letters = letters_of(title);
  for (const std::string_view name : kCollectives) {
    if (contains(letters, letters_of(name))) return name;
  }
  return contains(letters, "bcast") ? "broadcast" : "";
}

std::string_view usual_spelling(std::string_view collective) {
  if (problems::kind_named(collective)) return collective;
  const std::string_view known = collective_in(collective);
  return !known.empty() && letters_of(known) == letters_of(collective) ? known : collective;
}

bool osu_counts_one_block(std::string_view collective) {
  if (collective.ends_with("-v") || collective.ends_with("-w")) collective.remove_suffix(2);
  const auto kind = problems::kind_named(collective);
  return kind && (gathers(*kind) || (cuts_rows(*kind) && !reduces(*kind)));
}

std::string parse_collective(std::string_view name) {
  if (problems::kind_named(name)) return std::string(name);
  if (const std::string_view found = collective_in(name); !found.empty()) return std::string(found);
  throw InputError(fmt::format("unknown collective {}; the collectives are {}", excerpt(name),
                               fmt::join(kCollectives, ", ")));
}

}  // namespace vrank::report

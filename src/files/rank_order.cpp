#include <vrank/files/rank_order.hpp>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "failure.hpp"

namespace vrank::files {
namespace {

using Parts = std::vector<std::string_view>;

/// Text and numbers by turns: the parts at odd positions are the numbers.
Parts split_at_numbers(std::string_view spec) {
  constexpr std::string_view kDigits = "0123456789";
  Parts parts;
  while (!spec.empty()) {
    const bool number = parts.size() % 2 == 1;
    parts.push_back(
        spec.substr(0, number ? spec.find_first_not_of(kDigits) : spec.find_first_of(kDigits)));
    spec.remove_prefix(parts.back().size());
  }
  return parts;
}

/// The position of the only part in which the names differ, if that part is a number.
std::optional<std::size_t> find_rank_part(const std::vector<Parts>& names) {
  std::optional<std::size_t> found;
  for (const Parts& parts : names) {
    if (parts.size() != names.front().size()) return std::nullopt;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (parts[i] == names.front()[i]) continue;
      if (i % 2 == 0 || found.value_or(i) != i) return std::nullopt;
      found = i;
    }
  }
  return found;
}

std::uint64_t parse_rank(std::string_view digits) {
  auto rank = std::numeric_limits<std::uint64_t>::max();  // Stays if the number is too long.
  std::from_chars(digits.begin(), digits.end(), rank);
  return rank;
}

}  // namespace

std::vector<std::string> in_rank_order(std::vector<std::string> specs) {
  std::vector<Parts> names(specs.size());
  std::ranges::transform(specs, names.begin(), split_at_numbers);
  const std::optional<std::size_t> rank_part = find_rank_part(names);
  if (!rank_part) return specs;

  std::vector<std::pair<std::uint64_t, std::string>> ranked;
  ranked.reserve(specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    ranked.emplace_back(parse_rank(names[i][*rank_part]), specs[i]);
  }
  std::ranges::sort(ranked);
  const std::uint64_t first = ranked.front().first;
  if (first > 1) {
    fail("rank 0 is missing: the files are numbered, but start at {}", ranked.front().second);
  }
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const auto& [rank, spec] = ranked[i];
    if (rank < first + i) fail("rank {} is given twice: {} and {}", rank, specs[i - 1], spec);
    if (rank > first + i) {
      fail("rank {} is missing: the files jump from {} to {}", first + i, specs[i - 1], spec);
    }
    specs[i] = spec;
  }
  return specs;
}

}  // namespace vrank::files

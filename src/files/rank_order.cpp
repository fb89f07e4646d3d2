#include <vrank/files/rank_order.hpp>

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include <vrank/text.hpp>

#include "failure.hpp"

namespace vrank::files {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// A number in a name, and the text between it and the one before.
struct Part {
  std::string_view text;
  std::string_view digits;  // Empty at the name's end.

  [[nodiscard]] std::uint64_t number() const {
    auto value = std::numeric_limits<std::uint64_t>::max();  // Stays if the number is too long.
    std::from_chars(digits.begin(), digits.end(), value);
    return value;
  }

  [[nodiscard]] bool follows_rank() const {
    const std::string word = lower(text.substr(0, text.find_last_not_of("_-=. ") + 1));
    return !digits.empty() && word.ends_with("rank");
  }

  bool operator<(const Part& other) const {
    return std::pair(text, number()) < std::pair(other.text, other.number());
  }
};
using Name = std::vector<Part>;

Name split_at_numbers(std::string_view spec) {
  Name name;
  do {
    const std::string_view text = spec.substr(0, spec.find_first_of(kDigits));
    spec.remove_prefix(text.size());
    name.push_back({text, spec.substr(0, spec.find_first_not_of(kDigits))});
    spec.remove_prefix(name.back().digits.size());
  } while (!name.back().digits.empty());
  return name;
}

/// One part of each name.
struct Column {
  std::vector<const Part*> parts;

  [[nodiscard]] bool varies() const {
    return std::ranges::any_of(parts,
                               [&](const Part* part) { return part->digits != parts[0]->digits; });
  }
  [[nodiscard]] std::vector<std::uint64_t> numbers() const {
    std::vector<std::uint64_t> numbers(parts.size());
    std::ranges::transform(parts, numbers.begin(), &Part::number);
    return numbers;
  }
  [[nodiscard]] bool is_distinct() const {
    std::vector<std::uint64_t> sorted = numbers();
    std::ranges::sort(sorted);
    return std::ranges::adjacent_find(sorted) == sorted.end();
  }
  /// Whether it has each number from 0 or 1 on, once.
  [[nodiscard]] bool counts() const {
    const auto [least, most] = std::ranges::minmax(numbers());
    return least <= 1 && most - least + 1 == parts.size() && is_distinct();
  }
};

/// The columns that vary, among the parts that `takes`.
std::vector<Column> varying_columns(const std::vector<Name>& names, bool (*takes)(const Part&)) {
  std::vector<Column> columns;
  for (const Name& name : names) {
    std::size_t at = 0;
    for (const Part& part : name) {
      if (!takes(part)) continue;
      if (at == columns.size()) columns.emplace_back();
      columns[at++].parts.push_back(&part);
    }
  }
  std::erase_if(columns, [&](const Column& column) {
    return column.parts.size() < names.size() || !column.varies();
  });
  return columns;
}

std::optional<Column> find_rank_column(const std::vector<Name>& names) {
  const bool alike = std::ranges::all_of(names, [&](const Name& name) {
    return std::ranges::equal(name, names[0], {}, &Part::text, &Part::text);
  });
  std::vector<Column> any;
  if (alike) any = varying_columns(names, [](const Part& part) { return !part.digits.empty(); });
  if (any.size() == 1) return any[0];

  const auto called_rank =
      varying_columns(names, [](const Part& part) { return part.follows_rank(); });
  for (const Column& column : called_rank) {
    if (column.is_distinct()) return column;
  }
  std::optional<Column> counting;
  for (const Column& column : any) {
    if (!column.counts()) continue;
    if (counting && counting->numbers() != column.numbers()) return std::nullopt;
    counting = column;
  }
  if (counting) return counting;
  if (!called_rank.empty()) return called_rank.back();
  if (any.empty() || std::ranges::any_of(any, &Column::is_distinct)) return std::nullopt;
  return any.back();
}

/// A pattern such as rank*.npy may have caught another file, and then the shell's order would
/// stand.
void refuse_stray(const std::vector<Name>& names, const std::vector<std::string>& specs) {
  const std::string* stray = nullptr;
  std::vector<std::uint64_t> ranks;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto part = std::ranges::find_if(names[i].rbegin(), names[i].rend(), &Part::follows_rank);
    if (part != names[i].rend()) {
      ranks.push_back(part->number());
    } else {
      stray = &specs[i];
    }
  }
  if (stray != nullptr && !std::ranges::is_sorted(ranks))
    fail("{} has no rank in its name, but the other files have, and are not in order", *stray);
}

struct Ranked {
  Name host;  // What comes before the rank, if ranks are counted on each host.
  std::uint64_t rank;
  std::string spec;

  bool operator<(const Ranked& other) const {
    return std::tie(host, rank, spec) < std::tie(other.host, other.rank, other.spec);
  }
};

}  // namespace

std::vector<std::string> in_rank_order(std::vector<std::string> specs) {
  std::vector<Name> names(specs.size());
  std::ranges::transform(specs, names.begin(), split_at_numbers);
  const std::optional<Column> column = find_rank_column(names);
  if (!column) {
    refuse_stray(names, specs);
    return specs;
  }
  const bool by_host = !column->is_distinct();
  std::vector<Ranked> files;
  files.reserve(specs.size());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const Part* part = column->parts[i];
    Name host(std::as_const(names[i]).data(), part);
    host.push_back({part->text, {}});
    files.push_back({by_host ? host : Name(), part->number(), specs[i]});
  }
  std::sort(files.begin(), files.end());  // NOLINT(modernize-use-ranges): it has only operator<

  const std::uint64_t first = std::ranges::min(column->numbers()) == 1 ? 1 : 0;
  std::vector<std::string> sorted;
  sorted.reserve(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& [host, rank, spec] = files[i];
    if (i == 0 || files[i - 1].host < host) {
      if (rank != first)
        fail("rank {} is missing: the files are numbered, but start at {}", first, spec);
    } else if (const std::uint64_t before = files[i - 1].rank; rank == before) {
      fail("rank {} is given twice: {} and {}", rank, sorted.back(), spec);
    } else if (rank != before + 1) {
      fail("rank {} is missing: the files jump from {} to {}", before + 1, sorted.back(), spec);
    }
    sorted.push_back(spec);
  }
  return sorted;
}

std::vector<std::string> rank_files(const std::vector<std::string>& specs) {
  std::vector<std::string> all;
  for (const std::string& spec : specs) {
    const std::size_t colon = std::min(spec.find(':', spec.find_first_of("*?[")), spec.size());
    const std::string pattern = spec.substr(0, colon);
    glob_t found = {};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (colon == spec.size() || access(spec.c_str(), F_OK) == 0 ||
        access(pattern.c_str(), F_OK) == 0 || glob(pattern.c_str(), 0, nullptr, &found) != 0) {
      all.push_back(spec);
      continue;
    }
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
      all.push_back(path + spec.substr(colon));
  }
  return in_rank_order(std::move(all));
}

}  // namespace vrank::files

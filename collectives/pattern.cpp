#include <vrank/pattern.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <vrank/error.hpp>

namespace vrank {
namespace {

Partition counted_blocks(const Pattern& pattern, const std::vector<Index>& counts) {
  if (!gathers(pattern.kind) && !cuts_rows(pattern.kind)) {
    throw InputError("this collective has no parts, so it takes no counts");
  }
  if (std::ssize(counts) != pattern.ranks) {
    throw InputError(fmt::format("there are {} counts for {} ranks", counts.size(), pattern.ranks));
  }
  Partition blocks(counts);
  if (cuts_rows(pattern.kind) && blocks.total() != pattern.columns) {
    throw InputError(fmt::format("the counts add up to {}, but a rank holds {} elements",
                                 blocks.total(), pattern.columns));
  }
  if (const auto most = std::ranges::max_element(counts); *most > pattern.columns) {
    throw InputError(fmt::format("the count of rank {} is {}, but it holds {} elements",
                                 most - counts.begin(), *most, pattern.columns));
  }
  return blocks;
}

}  // namespace

std::optional<Kind> parse_kind(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return static_cast<Kind>(found - kKindNames.begin());
}

Pattern::Pattern(Kind kind, Index ranks, Index columns, Index root,
                 const std::optional<std::vector<Index>>& counts)
    : kind(kind), ranks(ranks), columns(columns), root(root) {
  if (ranks < 1 || ranks > kMaxRanks) {
    throw InputError(fmt::format("there must be 1 to {} ranks, not {}", kMaxRanks, ranks));
  }
  if (root < 0 || root >= ranks) {
    throw InputError(fmt::format("the root is {}, but the ranks are 0 to {}", root, ranks - 1));
  }
  const Index elements = element_count({ranks, columns});
  blocks = counts ? counted_blocks(*this, *counts)
                  : Partition(gathers(kind) ? elements : columns, ranks);
}

Range Pattern::elements(Range part) const {
  if (gathers(kind)) return blocks[part];
  if (kind == Kind::kScan) return {part.begin * columns, part.end * columns};
  if (kind == Kind::kAllToAll) return {blocks[part].begin * ranks, blocks[part].end * ranks};
  return part;
}

Range Pattern::held_by(Range holders) const {
  if (holders.empty()) return {};
  if (replicated()) return units();
  if (gives_row_a_rank(kind)) return holders;
  if (cuts_rows(kind)) return blocks[holders];
  return holders.contains(root) ? units() : Range{};
}

Index Pattern::holder_of(Index index, Range holders) const {
  if (replicated()) return holders.begin;
  if (kind == Kind::kScan) return index / columns;
  if (kind == Kind::kAllToAll) return blocks.part_of(index / ranks);
  return cuts_rows(kind) ? blocks.part_of(index) : root;
}

Shape Pattern::result_shape(const Shape& row_shape) const {
  if (!units_are_ranks()) return row_shape;
  const Index total = elements(units()).size();
  const bool ragged = kind == Kind::kAllToAll ? !blocks.is_even() : total != ranks * columns;
  if (ragged) return {total};
  Shape shape = row_shape;
  shape.insert(shape.begin(), ranks);
  return shape;
}

}  // namespace vrank

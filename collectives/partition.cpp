#include <vrank/partition.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include <vrank/error.hpp>

namespace vrank {

Partition::Partition(std::span<const Index> sizes) : parts_(std::ssize(sizes)) {
  std::vector<Index> offsets = {0};
  for (const Index size : sizes) {
    if (size < 0) throw InputError(fmt::format("a count cannot be negative, but one is {}", size));
    if (__builtin_add_overflow(total_, size, &total_)) {
      throw InputError("the counts add up to more than 2^63");
    }
    offsets.push_back(total_);
  }
  offsets_ = std::make_shared<const std::vector<Index>>(std::move(offsets));
}

Index Partition::part_of(Index index) const {
  return *std::ranges::partition_point(std::views::iota(Index{0}, parts_),
                                       [&](Index part) { return offset(part + 1) <= index; });
}

std::vector<Range> Partition::even_runs(Range parts) const {
  std::vector<Range> runs;
  for (Index begin = parts.begin; begin < parts.end; begin = runs.back().end) {
    Index end = begin + 1;
    if (offsets_) {
      while (end < parts.end && (*this)[end].size() == (*this)[begin].size()) ++end;
    } else {
      const Index longer = total_ % parts_;
      end = begin < longer ? std::min(longer, parts.end) : parts.end;
    }
    runs.push_back({begin, end});
  }
  return runs;
}

}  // namespace vrank

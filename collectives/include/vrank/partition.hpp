#pragma once

#include <memory>
#include <span>
#include <vector>

#include <vrank/tensor.hpp>

namespace vrank {

/// A range cut into consecutive parts. Cheap to copy; an even cut takes no memory at all.
class Partition {
 public:
  Partition() = default;

  /// As numpy.array_split cuts: the first `total % parts` parts are one longer.
  Partition(Index total, Index parts) : total_(total), parts_(parts) {}

  /// Parts of the given sizes. Throws an InputError for a negative one.
  explicit Partition(std::span<const Index> sizes);

  [[nodiscard]] Index total() const { return total_; }
  [[nodiscard]] Index parts() const { return parts_; }

  /// Where `part` starts; `offset(parts())` is the total.
  [[nodiscard]] Index offset(Index part) const {
    if (offsets_) return (*offsets_)[part];
    return part * (total_ / parts_) + lesser(part, total_ % parts_);
  }
  [[nodiscard]] Range operator[](Index part) const { return {offset(part), offset(part + 1)}; }
  [[nodiscard]] Range operator[](Range parts) const {
    return {offset(parts.begin), offset(parts.end)};
  }

  /// The part that holds `index`.
  [[nodiscard]] Index part_of(Index index) const;

  /// `parts` as the longest runs whose parts have one size.
  [[nodiscard]] std::vector<Range> even_runs(Range parts) const;

  [[nodiscard]] bool is_even() const { return even_runs({0, parts_}).size() <= 1; }

 private:
  Index total_ = 0;
  Index parts_ = 1;
  std::shared_ptr<const std::vector<Index>> offsets_;
};

}  // namespace vrank

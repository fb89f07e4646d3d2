#include <vrank/mesh.hpp>

#include <fmt/format.h>

#include <vrank/error.hpp>
#include <vrank/pattern.hpp>

namespace vrank {

Mesh::Mesh(Shape extents, Index axis) : group_shape_(std::move(extents)) {
  const Index axes = std::ssize(group_shape_);
  if (axis < -axes || axis >= axes) {
    throw InputError(fmt::format("the mesh {} has no axis {}", to_string(group_shape_), axis));
  }
  if (const Index all = element_count(group_shape_); all < 1 || all > kMaxRanks) {
    throw InputError(fmt::format("there must be 1 to {} ranks, not {}", kMaxRanks, all));
  }
  const auto along = group_shape_.begin() + (axis + axes) % axes;
  members_ = *along;
  stride_ = element_count({along + 1, group_shape_.end()});
  group_shape_.erase(along);
  groups_ = element_count(group_shape_);
}

}  // namespace vrank

#pragma once

#include <vrank/tensor.hpp>

namespace vrank {

/// Ranks laid out on a grid in C order, and taken in groups along one axis of it.
class Mesh {
 public:
  /// All ranks in one group.
  explicit Mesh(Index ranks) : Mesh({ranks}, 0) {}

  /// A negative axis counts from the end. Throws an InputError for an axis that is not there.
  Mesh(Shape extents, Index axis);

  [[nodiscard]] Index ranks() const { return groups_ * members_; }
  [[nodiscard]] Index groups() const { return groups_; }
  [[nodiscard]] Index members() const { return members_; }  ///< ranks in one group
  [[nodiscard]] Index stride() const { return stride_; }    ///< ranks between two members

  /// The extents of the other axes.
  [[nodiscard]] const Shape& group_shape() const { return group_shape_; }

  [[nodiscard]] Index rank_of(Index group, Index member) const {
    return (group / stride_ * members_ + member) * stride_ + group % stride_;
  }
  [[nodiscard]] Index group_of(Index rank) const {
    return rank / (stride_ * members_) * stride_ + rank % stride_;
  }
  [[nodiscard]] Index member_of(Index rank) const { return rank / stride_ % members_; }

 private:
  Shape group_shape_;
  Index groups_ = 1;
  Index members_ = 1;
  Index stride_ = 1;
};

}  // namespace vrank

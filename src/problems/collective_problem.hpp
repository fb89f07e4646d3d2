// Every problem but importance sampling: one collective in each group of a mesh.
#pragma once

#include "catalog.hpp"

namespace vrank::problems {

struct CollectiveJob {
  Input input;
  Mesh mesh;
  packed::Collective collective;  ///< of one group
  /// The options that state the collective, and their values.
  Terms options = {};
  bool order_is_given = false;
  std::optional<Index> processes = {};  ///< if the user has said how many

  /// Whether the whole result is a row for each rank, in rank order. Else it is group after group.
  [[nodiscard]] bool result_by_rank() const {
    const Pattern& pattern = collective.pattern;
    return pattern.kind == Kind::kScan ||
           (pattern.kind == Kind::kAllToAll && pattern.blocks.is_even());
  }

  /// Whether a group's rows lie apart in the whole result.
  [[nodiscard]] bool interleaves_groups() const { return result_by_rank() && mesh.stride() > 1; }

  /// Where an element of one group's result is in the whole result.
  [[nodiscard]] Index whole_index(Index group, Index index) const;

  /// Turns the ranks and the index in one group's finding into those of the whole mesh.
  void locate(Index group, oracle::Finding& finding) const;
};

std::unique_ptr<Execution> prepare_collective(const CollectiveJob& job, const Summary& summary,
                                              const Backend& backend, const Setup& setup);

diagnosis::Checked check_collective(const CollectiveJob& job, const Summary& summary,
                                    const std::vector<std::string>& results,
                                    const diagnosis::CheckOptions& options);

}  // namespace vrank::problems

// Every problem but importance sampling: one collective in each group of a mesh.
#pragma once

#include "catalog.hpp"

namespace vrank::problems {

struct CollectiveJob {
  Input input;
  Mesh mesh;
  packed::Collective collective;  ///< of one group

  /// Whether the whole result is a row for each rank, in rank order. Else it is group after group.
  [[nodiscard]] bool result_by_rank() const {
    const Pattern& pattern = collective.pattern;
    return pattern.kind == Kind::kScan ||
           (pattern.kind == Kind::kAllToAll && pattern.blocks.is_even());
  }
};

std::unique_ptr<Execution> prepare_collective(const CollectiveJob& job, const Backend& backend,
                                              const Setup& setup);

}  // namespace vrank::problems

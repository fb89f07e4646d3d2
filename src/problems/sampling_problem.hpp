#pragma once

#include "catalog.hpp"
#include "model.hpp"

namespace vrank::problems {

struct SamplingJob {
  Input samples;     ///< a row each
  Partition shards;  ///< one a rank
  HostModel model;
};

std::unique_ptr<Execution> prepare_sampling(const SamplingJob& job, const Backend& backend,
                                            const Setup& setup);

}  // namespace vrank::problems

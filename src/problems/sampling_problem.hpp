#pragma once

#include "catalog.hpp"
#include "model.hpp"

namespace vrank::problems {

struct SamplingJob {
  Input samples;     ///< a row each
  Partition shards;  ///< one a rank
  HostModel model;
};

std::unique_ptr<Execution> prepare_sampling(const SamplingJob& job, const Summary& summary,
                                            const Backend& backend, const Setup& setup);

/// Each file holds both results, as one rank or all of them got them.
oracle::Finding check_sampling(const SamplingJob& job, const Summary& summary,
                               const std::vector<std::string>& results);

}  // namespace vrank::problems

// Importance sampling over virtual ranks.
#pragma once

#include <vrank/importance.hpp>
#include <vrank/packed/engine.hpp>

namespace vrank::packed {

/// The samples are the rows of a source, and have `model.dimensions` columns.
struct Sampling {
  DType dtype = DType::kFloat32;
  Index samples = 0;
  Model model;
};

/// Writes the weighted mean, in the samples' dtype, and the effective sample size, in its wide
/// dtype. Samples that are in memory already take one pass, and on the GPU no wait.
void run(Engine& engine, const Sampling& sampling, Source& source, std::byte* mean, std::byte* ess);

/// The state of `part` of the samples, on the host.
WeightedState weigh_part(Engine& engine, const Sampling& sampling, Source& source, Range part);

/// Writes the results of `state` to the engine's memory.
void write_results(Engine& engine, const Sampling& sampling, const WeightedState& state,
                   std::byte* mean, std::byte* ess);

}  // namespace vrank::packed

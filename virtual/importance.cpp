#include <vrank/packed/importance.hpp>

#include <algorithm>
#include <vector>

namespace vrank::packed {
namespace {

Index samples_a_tile(const Sampling& sampling, const Source& source) {
  return std::max<Index>(1, source.tile_elements() / std::max<Index>(1, sampling.model.dimensions));
}

Weigh step_for(const Sampling& sampling, Source& source, Range part) {
  return {sampling.dtype, source.fetch(part, {0, sampling.model.dimensions}), sampling.model};
}

}  // namespace

void run(Engine& engine, const Sampling& sampling, Source& source, std::byte* mean,
         std::byte* ess) {
  const Range all = {0, sampling.samples};
  if (all.size() > samples_a_tile(sampling, source)) {
    return write_results(engine, sampling, weigh_part(engine, sampling, source, all), mean, ess);
  }
  Weigh step = step_for(sampling, source, all);
  step.mean = mean;
  step.ess = ess;
  engine.weigh(step);
}

WeightedState weigh_part(Engine& engine, const Sampling& sampling, Source& source, Range part) {
  WeightedState total(sampling.model.dimensions);
  WeightedState tile(sampling.model.dimensions);
  const Scratch state(engine, tile.bytes());
  for_each_slice(part, samples_a_tile(sampling, source), [&](Range some) {
    Weigh step = step_for(sampling, source, some);
    step.state = reinterpret_cast<double*>(state.get());
    engine.weigh(step);
    engine.download(tile.entries().data(), state.get(), tile.bytes());
    total.merge(tile.entries());
  });
  return total;
}

void write_results(Engine& engine, const Sampling& sampling, const WeightedState& state,
                   std::byte* mean, std::byte* ess) {
  const Index mean_bytes = sampling.model.dimensions * size_of(sampling.dtype);
  const Index ess_bytes = size_of(wide_dtype(sampling.dtype));
  std::vector<std::byte> results(mean_bytes + ess_bytes);
  state.finish(sampling.dtype, results.data(), results.data() + mean_bytes);
  engine.copy(mean, results.data(), mean_bytes);
  engine.copy(ess, results.data() + mean_bytes, ess_bytes);
}

}  // namespace vrank::packed

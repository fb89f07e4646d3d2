// Picks the kernels of importance sampling from the size of the model.
#include <algorithm>

#include "steps.hpp"

namespace vrank::packed::cuda {
namespace {

Index real_size(const Weigh& step) { return size_of(wide_dtype(step.dtype)); }

/// As many as run at once; more where the rounding error of a long run calls for it.
Index blocks_for(const Context& context, const Launch& launch, Index tiles, Index adds_a_tile) {
  if (tiles <= context.processors) return tiles;
  constexpr Index kLongestRun = 512;  // as in the oracle's bound
  int resident = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &resident, launch.kernel, static_cast<int>(launch.threads_x), launch.shared_bytes),
        "sizing a launch");
  return std::min(
      tiles, round_up(ceil_div(tiles * adds_a_tile, kLongestRun), resident * context.processors));
}

Index merging_blocks(const Weigh& step) {
  return ceil_div<Index>(step.model.dimensions + 1, Index{kWarps} * kEntriesAWarp);
}

void weigh_and_merge(const Context& context, const Launch& launch, WeighPass pass) {
  const Weigh& step = pass.weigh;
  const Scratch partials(
      context.engine,
      launch.blocks * (weighted::kSamples + step.model.dimensions) * real_size(step));
  pass.blocks = static_cast<unsigned>(launch.blocks);
  pass.partials = partials.get();
  context.launch(launch, pass);
  if (pass.arrived == nullptr)
    context.launch(
        {.kernel = merge_blocks_kernel(step.dtype), .blocks = merging_blocks(step), .early = true},
        pass);
}

void weigh_any(const Context& context, const Weigh& step) {
  const Index dimensions = step.model.dimensions;
  const Index gaussians = round_up<Index>(step.model.components + 1, kGaussiansASweep);
  Launch launch = {
      .kernel = weigh_any_kernel(step.dtype),
      .threads_x = std::clamp<Index>(
          ceil_power(dimensions / (step.samples.count > 256 * context.processors ? 8 : 4)), kWarp,
          kThreads)};
  launch.blocks =
      blocks_for(context, launch, ceil_div<Index>(step.samples.count, kSamplesATile), 1);
  const Scratch sweeps(context.engine, gaussians * (2 * dimensions + 1) * real_size(step));
  const Scratch running(context.engine, launch.blocks * dimensions * real_size(step));
  const WeighPass pass = {.weigh = step, .sweeps = sweeps.get(), .running = running.get()};
  context.launch({lay_out_sweeps_kernel(step.dtype), gaussians}, pass);
  weigh_and_merge(context, launch, pass);
}

}  // namespace

void weigh(const Context& context, const Weigh& step) {
  const Rows& samples = step.samples;
  const Index dimensions = step.model.dimensions;
  const TeamKernel teams = weigh_in_registers_kernel(
      step.dtype, dimensions, samples.count * dimensions <= context.processors * kThreads * 8);
  const Index shared_bytes = ((step.model.components + 1) * (2 * teams.dimensions + 1) +
                              kWarps * (weighted::kSamples + teams.dimensions)) *
                             real_size(step);
  if (teams.dimensions < dimensions || shared_bytes > kSharedBytes) return weigh_any(context, step);

  Launch launch = {.kernel = teams.kernel, .shared_bytes = shared_bytes, .early = true};
  launch.blocks = blocks_for(context, launch, ceil_div(samples.count, teams.count * teams.samples),
                             teams.samples);
  // One block merges few states sooner than a launch could.
  const bool few = launch.blocks * merging_blocks(step) <= 256;
  const Index quad = std::min<Index>(4 * samples.element_size, kVectorBytes);
  weigh_and_merge(
      context, launch,
      {.weigh = step,
       .aligned = dimensions % 4 == 0 && (address_bits(samples.data) | samples.pitch) % quad == 0,
       .arrived = few ? context.arrived : nullptr});
}

}  // namespace vrank::packed::cuda

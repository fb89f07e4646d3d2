#include <algorithm>

#include "steps.hpp"

namespace vrank::packed::cuda {

void weigh(const Context& context, const Weigh& step) {
  const Rows& samples = step.samples;
  const Index dimensions = step.model.dimensions;
  const Index gaussians = step.model.components + 1;
  const Index entries = weighted::kSamples + dimensions;
  const Index real = size_of(wide_dtype(step.dtype));

  // Fewer elements a thread mean more threads and a shorter wait, but more work in all.
  const bool small = samples.count * dimensions <= context.processors * kThreads * 8;
  const int elements = dimensions <= 4 || (small && dimensions <= Index{4} * kWarp) ? 4 : 16;
  const Index team = ceil_power(ceil_div<Index>(dimensions, elements));
  const Index quad = std::min<Index>(4 * samples.element_size, kVectorBytes);
  WeighPass pass = {
      .weigh = step,
      .aligned = dimensions % 4 == 0 && (address_bits(samples.data) | samples.pitch) % quad == 0,
      .arrived = context.arrived};
  Launch launch = {.shared_bytes = (gaussians * (2 * elements * team + 1) +
                                    kWarps * (weighted::kSamples + elements * team)) *
                                   real};
  const bool in_registers = team <= kWarp && launch.shared_bytes <= kSharedBytes;
  const Scratch log_scales(context.engine, in_registers ? 0 : gaussians * real);
  if (in_registers) {
    launch.kernel = weigh_in_registers_kernel(step.dtype, elements, team);
  } else {
    pass.log_scales = log_scales.get();
    context.launch({log_scales_kernel(step.dtype), gaussians, kWarp}, pass);
    launch = {weigh_any_kernel(step.dtype)};
  }

  // As many blocks as run at once; more where the rounding error of a long run calls for it.
  constexpr Index kLongestRun = 512;
  const Index tiles =
      ceil_div(samples.count, in_registers ? kThreads / team : Index{kWarps} * kSamplesAWarp);
  launch.blocks = tiles;
  if (tiles > context.processors) {
    int resident = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, launch.kernel, kThreads,
                                                        launch.shared_bytes),
          "sizing a launch");
    const Index wave = resident * context.processors;
    launch.blocks = std::min(tiles, round_up(ceil_div(tiles, kLongestRun), wave));
  }
  const Index states_bytes = launch.blocks * entries * real;
  const Scratch states(context.engine, (in_registers ? 1 : 2) * states_bytes);
  pass.partials = states.get();
  pass.running = states.get() + states_bytes;
  context.launch(launch, pass);
}

}  // namespace vrank::packed::cuda

#include <algorithm>
#include <cmath>

#include "steps.hpp"

namespace vrank::packed::cuda {

void copy_blocks(const Context& context, const BlockCopy& step) {
  if (step.bytes() == 0) return;
  constexpr Index kWideBlock = 256;
  if (step.width >= kWideBlock || step.outer.count == 1 || step.outer.from_step != step.width ||
      step.inner.to_step != step.width) {
    const Index across = ceil_div<Index>(step.width, Index{kCopyVectors} * kVectorBytes);
    const Index width = std::clamp<Index>(ceil_power(across), step.width < 16 ? 1 : 8, kThreads);
    const Index pieces = ceil_div(across, width);
    const Index down = kThreads / width;
    return context.launch({.kernel = copy_runs_kernel(),
                           .blocks = ceil_div(step.outer.count * step.inner.count, down) * pieces,
                           .threads_x = width,
                           .threads_y = down,
                           .early = true},
                          step, static_cast<unsigned>(pieces));
  }
  const Index all = address_bits(step.from) | address_bits(step.to) | step.width | kVectorBytes |
                    step.outer.from_step | step.outer.to_step | step.inner.from_step |
                    step.inner.to_step;
  const Index word = all & -all;
  // Square tiles have the longest runs on both sides.
  constexpr Index kVectors = Index{kTileVectors} * kThreads;
  const Index blocks_a_tile = kVectors * kVectorBytes / step.width;
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(blocks_a_tile)));
  const Index outer_side = ceil_div(step.outer.count, ceil_div(step.outer.count, side));
  const Index row_vectors =
      ceil_div<Index>(outer_side * step.width + kVectorBytes - word, kVectorBytes);
  const Index pitch =
      (row_vectors + 1) * kVectorBytes + (step.inner.from_step & (kVectorBytes - 1));
  const Index inner_side =
      std::min({kVectors / row_vectors, kSharedBytes / pitch - 1, step.inner.count});
  const TileCopy tile = {step,
                         static_cast<int>(outer_side),
                         static_cast<int>(inner_side),
                         Divisor(row_vectors),
                         static_cast<unsigned>(pitch),
                         Divisor(std::max<Index>(1, inner_side * step.width / kVectorBytes))};
  context.launch(
      {.kernel = copy_tiles_kernel(word),
       .blocks = ceil_div(step.outer.count, outer_side) * ceil_div(step.inner.count, inner_side),
       .shared_bytes = (inner_side + 1) * pitch},
      tile);
}

}  // namespace vrank::packed::cuda

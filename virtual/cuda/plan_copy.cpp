#include <algorithm>

#include "steps.hpp"

namespace vrank::packed::cuda {

void copy_blocks(const Context& context, const BlockCopy& step) {
  if (step.bytes() == 0) return;
  constexpr Index kWideBlock = 256;
  if (step.width >= kWideBlock || step.outer.count == 1) {
    const Index across = ceil_div<Index>(step.width, Index{kCopyVectors} * kVectorBytes);
    const Index width = std::clamp<Index>(ceil_power(across), step.width < 16 ? 1 : 8, kThreads);
    const Index pieces = ceil_div(across, width);
    const Index down = kThreads / width;
    return context.launch(
        {copy_runs_kernel(), ceil_div(step.outer.count * step.inner.count, down) * pieces, width,
         down},
        step, static_cast<unsigned>(pieces));
  }
  const Index all = address_bits(step.from) | address_bits(step.to) | step.width | kVectorBytes |
                    step.outer.from_step | step.outer.to_step | step.inner.from_step |
                    step.inner.to_step;
  const Index word = all & -all;
  // Tiles of about 16 KiB, with runs of 256 bytes or more on both sides where the widths allow.
  constexpr Index kTileBytes = Index{16} << 10;
  const Index outer_side =
      std::min(step.outer.count, std::clamp<Index>(ceil_power(kWideBlock / step.width), 8, 128));
  const Index words = step.width / word;
  const Index pitch = round_up<Index>(outer_side * words, 8) + ceil_div<Index>(4, word);
  const Index inner_side =
      std::max<Index>(8, floor_power(kTileBytes / ((pitch - ceil_div<Index>(4, word)) * word)));
  const TileCopy tile = {step, static_cast<int>(words), static_cast<int>(outer_side),
                         static_cast<int>(inner_side), static_cast<int>(pitch)};
  context.launch({copy_tiles_kernel(word),
                  ceil_div(step.outer.count, outer_side) * ceil_div(step.inner.count, inner_side),
                  kWarp, kWarps, inner_side * pitch * word},
                 tile);
}

}  // namespace vrank::packed::cuda

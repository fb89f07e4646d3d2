// Scans a tile of columns down one chunk of rows, keeping the subtrees so far on a stack.
#include <cstring>

#include <vrank/packed/cpu_kernels.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {

void scan(const Context& context, const Reduction& reduction, const Scan& step) {
  constexpr Index kTileBytes = Index{4} << 10;
  const CpuKernels& kernels = reduction.cpu[static_cast<int>(context.options.instruction_set)];
  const Index width = std::max<Index>(1, kTileBytes / reduction.state_size);
  const Index tiles = ceil_div(step.rows.columns, width);
  const Index slot_bytes =
      round_up(std::min(width, step.rows.columns) * reduction.state_size, kCacheLine);
  const Index slots = log2_of(ceil_power(step.apart ? step.chunk : step.rows.count)) + 2;

  const auto scan_tile = [&](Index task, std::byte* workspace) {
    const Index chunk = task / tiles;
    const Range columns = Range{0, step.rows.columns}.slice(task % tiles * width, width);
    const Index count = columns.size();
    const Index bytes = count * reduction.state_size;
    // Slots trade places instead of being copied; the one above the top is always spare.
    std::array<std::byte*, 34> stack{};
    for (Index slot = 0; slot < slots; ++slot) stack[slot] = workspace + slot * slot_bytes;
    int depth = 0;
    const auto merge_top = [&] {
      kernels.combine(stack[depth - 2], stack[depth - 1], count);
      std::swap(stack[depth - 2], stack[depth - 1]);
      --depth;
    };
    step.for_each_subtree_before(chunk, [&](Index row) {
      const Index first = row * step.rows.columns + columns.begin;
      std::memcpy(stack[depth++], step.subtrees + first * reduction.state_size, bytes);
      if (reduction.any_order && depth > 1) merge_top();
    });
    const Range rows = Range{0, step.rows.count}.slice(chunk * step.chunk, step.chunk);
    for (Index row = rows.begin, rank = step.first_rank(chunk); row < rows.end; ++row, ++rank) {
      kernels.lift[0](step.rows.at(row, columns.begin), 0, 1, count, {rank}, stack[depth++]);
      for (Index bits = reduction.any_order ? depth - 1 : rank; (bits & 1) != 0; bits >>= 1) {
        merge_top();
      }
      std::byte* total = stack[0];
      if (depth > 1) {
        total = static_cast<std::byte*>(std::memcpy(stack[depth], stack[depth - 1], bytes));
        for (int left = depth - 2; left >= 0; --left) kernels.combine(stack[left], total, count);
      }
      kernels.finish(total, count, rank + 1,
                     step.out + row * step.out_pitch + columns.begin * size_of(reduction.output));
    }
  };
  for_each_task(context, context.threads_for(2 * step.rows.bytes()), step.chunks() * tiles,
                slots * slot_bytes, scan_tile);
}

}  // namespace vrank::packed::cpu

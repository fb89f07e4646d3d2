#include <cstring>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

/// `kWidth` is the number of bytes where that is known, which turns memcpy into one move.
template <Index kWidth>
void copy_tile(const BlockCopy& step, Range outer, Range inner, Range bytes) {
  const BlockCopy::Axis along = step.inner;
  for (Index i = outer.begin; i < outer.end; ++i) {
    const std::byte* from = step.from + i * step.outer.from_step + bytes.begin;
    std::byte* to = step.to + i * step.outer.to_step + bytes.begin;
    for (Index j = inner.begin; j < inner.end; ++j) {
      std::memcpy(to + j * along.to_step, from + j * along.from_step,
                  kWidth != 0 ? kWidth : bytes.size());
    }
  }
}

auto tile_copier(Index width) {
  switch (width) {
    case 1: return &copy_tile<1>;
    case 2: return &copy_tile<2>;
    case 4: return &copy_tile<4>;
    case 8: return &copy_tile<8>;
    case 16: return &copy_tile<16>;
    default: return &copy_tile<0>;
  }
}

}  // namespace

void copy_blocks(const Context& context, const BlockCopy& step) {
  if (step.bytes() == 0) return;
  const int threads = context.threads_for(step.bytes());
  // Long pieces let memcpy use stores that bypass the cache.
  const Index blocks = step.outer.count * step.inner.count;
  const Index piece = round_up(ceil_div(step.width, ceil_div(Index{threads}, blocks)), kCacheLine);
  // Narrow blocks go in tiles that use whole cache lines on both sides.
  const Index outer_side = std::max<Index>(1, 256 / step.width);
  const Index inner_side =
      step.outer.count == 1 ? 16 * outer_side : std::min<Index>(outer_side, 32);
  const Index pieces = ceil_div(step.width, piece);
  const Index inner_tiles = ceil_div(step.inner.count, inner_side);
  const Index tasks = ceil_div(step.outer.count, outer_side) * inner_tiles * pieces;
  const auto copy = tile_copier(step.width);
  for_each_task(context, threads, tasks, 0, [&](Index task, std::byte* /*workspace*/) {
    const Index tile = task / pieces;
    copy(step, Range{0, step.outer.count}.slice(tile / inner_tiles * outer_side, outer_side),
         Range{0, step.inner.count}.slice(tile % inner_tiles * inner_side, inner_side),
         Range{0, step.width}.slice(task % pieces * piece, piece));
  });
}

}  // namespace vrank::packed::cpu

#include "replay.hpp"
#include "steps.hpp"

namespace vrank::packed::cuda {

void replay(const Context& context, const Replay& step, const std::byte* tables) {
  const Rows& rows = step.rows;
  if (rows.columns == 0) return;
  const Order& order = *step.rounding.order;
  const Index runs = std::ssize(order.runs);
  const Index stack_bytes =
      Index{order.depth} * kReplayThreads * size_of(wide_dtype(step.rounding.accumulate));
  const Index in_vector = kVectorBytes / rows.element_size;
  // A vector that lies across two runs is taken element by element, and holds up its warp.
  constexpr Index kFewestVectorsARun = 512;
  const bool vectors = (address_bits(rows.data) | rows.pitch) % kVectorBytes == 0 &&
                       rows.row_bytes() >= 4 * context.engine.saturating_bytes() &&
                       order.runs.back().end / runs >= kFewestVectorsARun * in_vector &&
                       stack_bytes * in_vector <= kSharedBytes;
  const Index lanes = vectors ? in_vector : 1;
  context.launch({.kernel = replay_kernel(step.dtype, step.rounding.accumulate, vectors),
                  .blocks = ceil_div(rows.columns, lanes * kReplayThreads),
                  .threads_x = kReplayThreads,
                  .shared_bytes = stack_bytes * lanes},
                 ReplayPass{.rows = rows,
                            .first_column = step.first_column,
                            .leaves = reinterpret_cast<const Leaf*>(tables),
                            .runs = reinterpret_cast<const Order::Run*>(
                                tables + order.leaves.size() * sizeof(Leaf)),
                            .run_count = runs,
                            .divide = step.rounding.divide,
                            .product = step.rounding.product,
                            .out = step.out});
}

void tally(const Context& context, const Tally& step) {
  if (step.rows.columns == 0) return;
  context.launch({.kernel = tally_kernel(step.dtype),
                  .blocks = ceil_div<Index>(step.rows.columns, kReplayThreads),
                  .threads_x = kReplayThreads},
                 step);
}

}  // namespace vrank::packed::cuda

#include "replay.hpp"
#include "steps.hpp"

namespace vrank::packed::cuda {

void replay(const Context& context, const Replay& step, const std::byte* tables) {
  const Rows& rows = step.rows;
  if (rows.columns == 0) return;
  const Order& order = *step.rounding.order;
  const auto run_of = [&](Index column) {
    return run_at(order.runs.data(), std::ssize(order.runs), step.first_column + column) -
           order.runs.data();
  };
  const Index runs = run_of(rows.columns - 1) - run_of(0) + 1;
  const Index stack_bytes =
      Index{order.depth} * kReplayThreads * size_of(wide_dtype(step.rounding.accumulate));
  const Index in_vector = kVectorBytes / rows.element_size;
  // Short rows need all the threads that they can get.
  const bool vectors = rows.row_bytes() >= 2 * context.engine.saturating_bytes() &&
                       stack_bytes * in_vector <= kSharedBytes;
  const Index lanes = vectors ? in_vector : 1;
  context.launch(
      {.kernel = replay_kernel(step.dtype, step.rounding.accumulate, vectors),
       .blocks = ceil_div<Index>(ceil_div(rows.columns, lanes) + runs - 1, kReplayThreads),
       .threads_x = kReplayThreads,
       .shared_bytes = stack_bytes * lanes},
      ReplayPass{
          .rows = rows,
          .aligned = (address_bits(rows.data) | rows.pitch) % kVectorBytes == 0,
          .first_column = step.first_column,
          .leaves = reinterpret_cast<const Leaf*>(tables),
          .runs = reinterpret_cast<const Order::Run*>(tables + order.leaves.size() * sizeof(Leaf)) +
                  run_of(0),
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

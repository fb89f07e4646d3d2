// Follows an order leaf by leaf, on a tile of columns at a time.
#include <vrank/cpu_dispatch.hpp>
#include <vrank/packed/rounding.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

constexpr Index kTileColumns = 1024;

/// `columns` lie in one run. The workspace has a tile for each level of the stack, and two more.
template <class T, class A>
VRANK_HD void walk(const Replay& step, const Order::Run& run, Range columns, std::byte* workspace) {
  using State = Wide<A>;
  const Order& order = *step.rounding.order;
  const Stepwise<T, A> math(order.ranks, step.rounding.divide, step.rounding.product);
  const Index count = columns.size();
  State* top = reinterpret_cast<State*>(workspace);
  const auto combine = [&](State* __restrict sums, auto term) {
    if (math.product) {
      for (Index c = 0; c < count; ++c) sums[c] = math.rounded(sums[c] * term(c));
    } else {
      for (Index c = 0; c < count; ++c) sums[c] = math.rounded(sums[c] + term(c));
    }
  };
  const auto row_of = [&](const Leaf& leaf) {
    const Index turned = Index{leaf.rank} + run.rotation;
    return reinterpret_cast<const T*>(
        step.rows.at(turned < order.ranks ? turned : turned - order.ranks, columns.begin));
  };
  const std::span<const Leaf> leaves = order.tree(run.tree);
  for (const Leaf& leaf : leaves) {
    // Short runs jump from row to row, which no processor foresees.
    constexpr Index kAhead = 16;
    if (&leaves.back() - &leaf >= kAhead) __builtin_prefetch(row_of((&leaf)[kAhead]));
    const T* row = row_of(leaf);
    int merges = leaf.merges;
    if (leaf.join == Join::kFused) {
      for (Index c = 0; c < count; ++c) top[c] = math.fuse(top[c], row[c]);
    } else if (leaf.join == Join::kAdd && math.divide <= Divide::kAfter) {
      combine(top, [&](Index c) { return math.load(row[c]); });
    } else {
      State* __restrict lifted = top += count;
      for (Index c = 0; c < count; ++c) lifted[c] = math.lift(row[c]);
      merges += leaf.join == Join::kAdd ? 1 : 0;
    }
    for (; merges > 0; --merges, top -= count)
      combine(top - count, [&](Index c) { return top[c]; });
  }
  T* __restrict out = reinterpret_cast<T*>(step.out) + columns.begin;
  for (Index c = 0; c < count; ++c) out[c] = math.finish(top[c]);
}

template <class T>
VRANK_HD void tally_tile(const Tally& step, Range columns) {
  Total* __restrict totals = step.out + columns.begin;
  std::fill_n(totals, columns.size(), Total{});
  for (Index rank = 0; rank < step.rows.count; ++rank) {
    const T* row = reinterpret_cast<const T*>(step.rows.at(rank, columns.begin));
    for (Index c = 0; c < columns.size(); ++c) totals[c].add(widen(row[c]));
  }
}

template <class Work>
void for_each_tile(const Context& context, const Rows& rows, Index levels, Work work) {
  const int threads = context.threads_for(rows.bytes());
  const Index width =
      std::min(kTileColumns, round_up<Index>(ceil_div<Index>(rows.columns, threads), 16));
  if (width == 0) return;
  for_each_task(context, threads, ceil_div(rows.columns, width),
                levels * width * Index{sizeof(double)}, [&](Index tile, std::byte* workspace) {
                  work(Range{0, rows.columns}.slice(tile * width, width), workspace);
                });
}

}  // namespace

void replay(const Context& context, const Replay& step) {
  const auto walk_run = visit_float(step.dtype, [&]<class T>(std::type_identity<T>) {
    return visit_float(step.rounding.accumulate, [&]<class A>(std::type_identity<A>) {
      return Compiled<&walk<T, A>>::pick(context.options.instruction_set);
    });
  });
  const Order& order = *step.rounding.order;
  for_each_tile(context, step.rows, order.depth + 3, [&](Range tile, std::byte* workspace) {
    const Order::Run* run =
        run_at(order.runs.data(), std::ssize(order.runs), step.first_column + tile.begin);
    for (Index at = tile.begin; at < tile.end; ++run) {
      const Index end = std::min(tile.end, run->end - step.first_column);
      walk_run(step, *run, {std::exchange(at, end), end}, workspace);
    }
  });
}

void tally(const Context& context, const Tally& step) {
  const auto tally_columns = visit_float(step.dtype, [&]<class T>(std::type_identity<T>) {
    return Compiled<&tally_tile<T>>::pick(context.options.instruction_set);
  });
  for_each_tile(context, step.rows, 0,
                [&](Range tile, std::byte* /*workspace*/) { tally_columns(step, tile); });
}

}  // namespace vrank::packed::cpu

// Picks the fold kernel and the shape of its launch from the shape of the rows.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include <vrank/error.hpp>

#include "steps.hpp"

namespace vrank::packed::cuda {
namespace {

constexpr Index kSectorBytes = 32;
constexpr Index kStageBytes = Index{36} << 10;
constexpr Index kSmallBytes = Index{20} << 20;  // fits the L2 cache of any recent GPU

const CudaKernels& kernels_of(const Reduction& reduction) {
  if (reduction.cuda == nullptr) {
    throw BackendError(fmt::format("the op '{}' was not compiled for the GPU", reduction.name));
  }
  return *reduction.cuda;
}

/// Shared memory for the subtrees that wait in a block whose threads take `rows_per_thread` each.
Index levels_bytes(const Reduction& reduction, Index lanes, Index rows_per_thread) {
  const Index levels = reduction.any_order ? 1 : std::max(1, log2_of(rows_per_thread / kGroup));
  return levels * kThreads * lanes * reduction.state_size;
}

struct Plan {
  Launch launch;  ///< with no blocks yet, if a span may need several
  FoldPass pass;
};

/// The fewest threads across that a block may have. One launch in place of two is worth narrow
/// blocks, and the more so the less data there is.
Index narrowest_block(const Rows& rows, Index lanes) {
  if (rows.bytes() > kSmallBytes) return 16;
  if (rows.bytes() <= Index{64} << 10) return 2;
  return std::clamp<Index>(kSectorBytes / (lanes * rows.element_size), 2, 8);
}

/// Fills up a block that has one span to itself with further ones.
void stack_spans(Plan& plan) {
  constexpr Index kDeepest = 64;
  Launch& launch = plan.launch;
  const Fold& step = plan.pass.fold;
  const Index height =
      ceil_power(launch.threads_y);  // so that no span starts within a warp's subtree
  const Index room = std::min({kThreads / (launch.threads_x * height), step.spans(), kDeepest});
  if (room < 2 || launch.threads_y * plan.pass.rows_per_thread < step.span) return;
  launch.threads_y = height;
  launch.threads_z = room;
}

/// For rows that are read where they lie, `lanes` columns a thread. The numbers are from tuning on
/// an H100; none of them changes a result.
void shape_direct(const Context& context, const Reduction& reduction, Index lanes, Plan& plan) {
  const Fold& step = plan.pass.fold;
  const bool small = step.rows.bytes() <= kSmallBytes;
  const Index across = ceil_div(step.rows.columns, lanes);
  const Index height = std::max<Index>(kGroup, ceil_power(step.span));
  const Index narrowest = std::min(across, narrowest_block(step.rows, lanes));
  const Index tallest = floor_power(kThreads / narrowest);

  // Longer runs leave less to merge, but there must be enough threads to fill the GPU.
  const bool short_rows = !small && across <= 64 && (lanes == 1 || step.rows.element_size >= 4);
  Index longest = std::min<Index>(short_rows ? 16 : 64, height);
  while (longest > kGroup && levels_bytes(reduction, lanes, longest) > kSharedBytes) longest /= 2;
  const Index plenty = context.processors * (small && across >= kThreads ? kThreads : 4 * kThreads);
  Index run = std::clamp<Index>(floor_power(across * step.rows.count / plenty), kGroup, longest);
  // In a narrow block, long runs of states cost more than a further launch.
  if (small &&
      height / tallest <= std::min<Index>(longest, step.from_states && across < 4 ? 16 : 32))
    run = std::max(run, height / tallest);

  Index down = reduction.any_order ? height / run : ceil_div(step.span, run);
  if (down > tallest) down = floor_power(kThreads / std::min<Index>(across, small ? 8 : kWarp));
  Index width = across <= kThreads / down
                    ? across
                    : floor_power(std::min<Index>(kThreads / down, kThreads / 2));
  // Small inputs are spread over more, smaller blocks.
  while (width >= 2 * narrowest && width * down > 2 * kWarp &&
         ceil_div(across, width) * ceil_div(step.rows.count, down * run) < context.processors / 3) {
    width = ceil_div<Index>(width, 2);
  }
  const Index column_blocks = ceil_div(across, width);
  plan.pass.column_blocks = Divisor(column_blocks);
  plan.pass.rows_per_thread = static_cast<int>(run);
  plan.launch.threads_x = std::min(width, round_up<Index>(ceil_div(across, column_blocks), 2));
  plan.launch.threads_y = down;
  plan.launch.shared_bytes = levels_bytes(reduction, lanes, run);
  stack_spans(plan);
}

void shape_staged(const Context& context, const Reduction& reduction, Plan& plan) {
  const Rows& rows = plan.pass.fold.rows;
  const Index height = ceil_power(plan.pass.fold.span);
  const Index shortest = std::max<Index>(kGroup, 2 * kVectorBytes / rows.element_size);
  const Index most_down = floor_power(kThreads / rows.columns);
  const Index longest = floor_power(kStageBytes / (most_down * rows.pitch));
  const Index filling = floor_power(rows.count / (most_down * 4 * context.processors));
  const Index run =
      std::clamp(height / most_down <= longest ? height / most_down : filling, shortest, longest);
  const Index down = std::clamp<Index>(height / run, 1, most_down);
  const Index segment = (reduction.any_order ? down : 1) * run * rows.pitch;
  // An odd number of vectors apart, with room for the bytes that misalignment adds.
  const Index pitch = ((segment / kVectorBytes + 1) | 1) * kVectorBytes;
  const Index stage = round_up<Index>(levels_bytes(reduction, 1, run), kVectorBytes);
  plan.pass.rows_per_thread = static_cast<int>(run);
  plan.pass.stage_offset = static_cast<int>(stage);
  plan.pass.segment_bytes = static_cast<int>(segment);
  plan.pass.segment_pitch = static_cast<int>(pitch);
  plan.pass.per_segment_pitch = static_cast<std::uint32_t>(ceil_div(Index{1} << 32, pitch));
  plan.launch.threads_x = rows.columns;
  plan.launch.threads_y = down;
  plan.launch.shared_bytes = stage + (reduction.any_order ? 1 : down) * pitch;
}

Plan plan_pass(const Context& context, const Reduction& reduction, const Fold& step) {
  const CudaKernels& kernels = kernels_of(reduction);
  const Rows& rows = step.rows;
  const int masked = rows.mask.present() ? 1 : 0;
  const Index lanes = kVectorBytes / rows.element_size;
  Plan plan = {.launch = {.blocks = 0, .early = true},
               .pass = {.fold = step,
                        .aligned = (address_bits(rows.data) | rows.pitch) % kVectorBytes == 0,
                        .ranks_restart = !step.to_states,
                        .end_rows = rows.pitch == 0
                                        ? rows.count
                                        : ceil_div<Index>(2 * kVectorBytes, std::abs(rows.pitch))}};
  plan.pass.fold.span = std::min(step.span, rows.count);

  if (!step.from_states && step.spans() == 1 && rows.count <= kGroup) {
    // Scalars wait least, and a vector's results may be too many for one thread to store well.
    const bool scalars =
        rows.columns <= context.processors * 512 || lanes * size_of(reduction.output) > 64;
    plan.launch.kernel = (scalars ? kernels.few_scalars : kernels.few_vectors)[masked];
    if (!scalars && masked == 0 && rows.count <= kGroup / 2)
      plan.launch.kernel = kernels.fewer_vectors;
    plan.launch.threads_x = kThreads / 2;
    plan.launch.blocks = ceil_div(rows.columns, plan.launch.threads_x * (scalars ? 1 : lanes));
    return plan;
  }
  if (step.from_states) {
    plan.launch.kernel = kernels.many_states;
    shape_direct(context, reduction, 1, plan);
    return plan;
  }
  const Index short_row = plan.pass.aligned ? 64 : rows.element_size >= 4 ? 128 : 256;
  const bool stages = rows.row_bytes() < short_row && rows.is_dense() && masked == 0;
  if (stages && step.span <= kGroup) {
    plan.launch.kernel = kernels.few_each;
    plan.launch.threads_x = rows.columns;
    plan.launch.threads_y = kThreads / rows.columns;
    plan.launch.blocks = ceil_div(step.spans(), plan.launch.threads_y);
    return plan;
  }
  // While there are few elements, waiting is all that counts, and scalars wait least.
  const Index few = stages && rows.element_size == 1 && rows.columns < kVectorBytes ? 1024 : 16384;
  const bool short_spans = stages && plan.pass.fold.span * rows.row_bytes() <= Index{2} << 10;
  if (rows.count * rows.columns <= context.processors * few || short_spans) {
    plan.launch.kernel = kernels.many_scalars[masked];
    shape_direct(context, reduction, 1, plan);
    return plan;
  }
  if (stages) {
    plan.launch.kernel = kernels.many_staged;
    shape_staged(context, reduction, plan);
    if (plan.launch.shared_bytes <= kSharedBytes) return plan;
  }
  plan.launch.kernel = kernels.many_vectors[masked];
  shape_direct(context, reduction, lanes, plan);
  return plan;
}

}  // namespace

void fold(const Context& context, const Reduction& reduction, const Fold& step) {
  if (step.rows.bytes() == 0) return;
  auto [launch, pass] = plan_pass(context, reduction, step);
  if (launch.blocks != 0) return context.launch(launch, pass);

  const Index span = pass.fold.span;
  const Index block_rows = launch.threads_y * pass.rows_per_thread;
  const Index splits = ceil_div(span, block_rows);
  const Index out_rows =
      step.rows.count / span * splits + ceil_div(step.rows.count % span, block_rows);
  pass.splits = Divisor(splits);
  launch.blocks = ceil_div(out_rows, launch.threads_z) * pass.column_blocks.value();
  if (splits == 1) return context.launch(launch, pass);

  const Index pitch = round_up<Index>(step.rows.columns * reduction.state_size,
                                      step.rows.columns < kWarp ? 1 : kVectorBytes);
  const Scratch states(context.engine, out_rows * pitch);
  pass.fold.to_states = true;
  pass.fold.out = states.get();
  pass.fold.out_pitch = pitch;
  context.launch(launch, pass);
  Fold rest = step;
  rest.rows = {states.get(), out_rows, step.rows.columns, reduction.state_size, pitch};
  rest.from_states = true;
  rest.span = splits;
  fold(context, reduction, rest);
}

void scan(const Context& context, const Reduction& reduction, const Scan& step) {
  const Rows& rows = step.rows;
  const Index lanes = std::max<Index>(1, kWordBytes / rows.element_size);
  const bool words =
      (address_bits(rows.data) | rows.pitch | rows.row_bytes()) % kWordBytes == 0 &&
      (address_bits(step.out) | step.out_pitch) % (lanes * size_of(reduction.output)) == 0;
  const CudaKernels& kernels = kernels_of(reduction);
  const Index threads = step.chunks() * rows.columns / (words ? lanes : 1);
  context.launch({.kernel = words ? kernels.scan_words : kernels.scan_scalars,
                  .blocks = ceil_div<Index>(threads, kThreads),
                  .early = true},
                 step);
}

}  // namespace vrank::packed::cuda

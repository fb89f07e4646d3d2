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
constexpr Index kSmallBytes = Index{16} << 20;  // fits the L2 cache of any recent GPU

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
  Launch launch;
  FoldPass pass;
};

/// The fewest threads across that a block may have. One launch in place of two is worth narrow
/// blocks, and the more so the less data there is.
Index narrowest_block(const Rows& rows, Index lanes) {
  if (rows.bytes() > kSmallBytes) return 16;
  if (rows.bytes() <= Index{64} << 10) return 2;
  return std::clamp<Index>(kSectorBytes / (lanes * rows.element_size), 2, 8);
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
  Index longest = std::min<Index>(64, height);
  while (longest > kGroup && levels_bytes(reduction, lanes, longest) > kSharedBytes) longest /= 2;
  const Index plenty = context.processors * (small && across >= kThreads ? kThreads : 4 * kThreads);
  Index run = std::clamp<Index>(floor_power(across * step.rows.count / plenty), kGroup, longest);
  if (small && height / tallest <= std::min<Index>(longest, 32))
    run = std::max(run, height / tallest);

  Index down = reduction.any_order ? height / run : ceil_div(step.span, run);
  if (down > tallest) down = floor_power(kThreads / std::min<Index>(across, small ? 8 : kWarp));
  Index width = across <= kThreads / down
                    ? across
                    : floor_power(std::min<Index>(kThreads / down, kThreads / 2));
  // Small inputs are spread over more, smaller blocks.
  while (width >= 2 * narrowest && width * down > 2 * kWarp &&
         ceil_div(across, width) * ceil_div(step.rows.count, down * run) < context.processors) {
    width = ceil_div<Index>(width, 2);
  }
  const Index column_blocks = ceil_div(across, width);
  plan.pass.column_blocks = static_cast<std::uint32_t>(column_blocks);
  plan.pass.rows_per_thread = static_cast<int>(run);
  plan.launch.threads_x = std::min(width, round_up<Index>(ceil_div(across, column_blocks), 2));
  plan.launch.threads_y = down;
  plan.launch.shared_bytes = levels_bytes(reduction, lanes, run);
}

void shape_staged(const Context& context, const Reduction& reduction, Plan& plan) {
  const Rows& rows = plan.pass.fold.rows;
  const Index height = ceil_power(plan.pass.fold.span);
  const Index shortest = std::max<Index>(kGroup, kVectorBytes / rows.element_size);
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
  Plan plan = {.launch = {},
               .pass = {.fold = step,
                        .aligned = (address_bits(rows.data) | rows.pitch) % kVectorBytes == 0,
                        .ranks_restart = !step.to_states,
                        .end_rows = rows.pitch == 0
                                        ? rows.count
                                        : ceil_div<Index>(2 * kVectorBytes, std::abs(rows.pitch))}};
  plan.pass.fold.span = std::min(step.span, rows.count);

  if (!step.from_states && step.spans() == 1 && rows.count <= kGroup) {
    const bool small = rows.columns <= context.processors * 512;
    plan.launch.kernel = (small ? kernels.few_scalars : kernels.few_vectors)[masked];
    if (!small && masked == 0 && rows.count <= kGroup / 2)
      plan.launch.kernel = kernels.fewer_vectors;
    plan.launch.threads_x = kThreads / 2;
    plan.launch.blocks = ceil_div(rows.columns, plan.launch.threads_x * (small ? 1 : lanes));
    return plan;
  }
  if (step.from_states) {
    plan.launch.kernel = kernels.many_states;
    plan.launch.early = true;
    shape_direct(context, reduction, 1, plan);
    return plan;
  }
  // While there are few elements, waiting is all that counts, and scalars wait least.
  if (rows.count * rows.columns <= context.processors * 16384) {
    plan.launch.kernel = kernels.many_scalars[masked];
    shape_direct(context, reduction, 1, plan);
    return plan;
  }
  const Index short_row = plan.pass.aligned ? 64 : 256;
  if (rows.row_bytes() < short_row && rows.is_dense() && masked == 0) {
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
  const Index span = pass.fold.span;
  if (span <= kGroup && step.spans() == 1 && !step.from_states) return context.launch(launch, pass);

  const Index block_rows = launch.threads_y * pass.rows_per_thread;
  const Index splits = ceil_div(span, block_rows);
  const Index out_rows =
      step.rows.count / span * splits + ceil_div(step.rows.count % span, block_rows);
  pass.splits = static_cast<std::uint32_t>(splits);
  launch.blocks = out_rows * pass.column_blocks;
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
  context.launch(
      {words ? kernels.scan_words : kernels.scan_scalars, ceil_div<Index>(threads, kThreads)},
      step);
}

}  // namespace vrank::packed::cuda

#include <array>
#include <cstring>

#include <vrank/cpu_dispatch.hpp>
#include <vrank/random.hpp>

#include "steps.hpp"

namespace vrank::packed::cpu {
namespace {

constexpr Index kBatch = 256;

template <class T>
Range positions(const Generate& step) {
  constexpr Index kSize = random::Draw<T>::kSize;
  return {step.columns.begin / kSize, ceil_div(step.columns.end, kSize)};
}

/// Calls `visit(row, positions, offset in batch)` for each row that `batch` touches. Draws are
/// numbered across rows, so that short rows fill the vectors as well as long ones.
template <class Visit>
VRANK_HD void for_each_run(Range batch, Range in_row, Visit visit) {
  Index row = batch.begin / in_row.size();
  for (Index at = batch.begin; at < batch.end; ++row) {
    const Range run = in_row.slice(at - row * in_row.size(), batch.end - at);
    visit(row, run, at - batch.begin);
    at += run.size();
  }
}

template <class T, bool kShaped>
VRANK_HD void generate_batch(const Generate& step, Range batch) {
  constexpr Index kSize = random::Draw<T>::kSize;
  std::array<Index, kBatch> ranks;
  std::array<Index, kBatch> places;
  std::array<T, kBatch * kSize> values;
  for_each_run(batch, positions<T>(step), [&](Index row, Range run, Index offset) {
    for (Index i = 0; i < run.size(); ++i) {
      ranks[offset + i] = step.ranks.begin + row * step.rank_step;
      places[offset + i] = run.begin + i;
    }
  });
  const std::uint64_t seed = step.seed;
  const Distribution distribution = step.distribution;
  for (Index i = 0; i < batch.size(); ++i) {
    const random::Draw<T> draw =
        random::draw_from<T, kShaped>(distribution, seed, ranks[i], places[i]);
    for (Index k = 0; k < kSize; ++k) values[i * kSize + k] = draw.at[k];
  }
  for_each_run(batch, positions<T>(step), [&](Index row, Range run, Index offset) {
    const Index begin = std::max(run.begin * kSize, step.columns.begin);
    const Index end = std::min(run.end * kSize, step.columns.end);
    std::memcpy(step.out + (row * step.columns.size() + begin - step.columns.begin) * sizeof(T),
                &values[(offset - run.begin) * kSize + begin], (end - begin) * sizeof(T));
  });
}

}  // namespace

void generate(const Context& context, const Generate& step) {
  if (step.ranks.empty() || step.columns.empty()) return;
  visit(step.dtype, [&]<class Element>(std::type_identity<Element>) {
    using T = random::Drawn<Element>;
    const InstructionSet set = context.options.instruction_set;
    const auto fill = step.distribution.is_default()
                          ? Compiled<&generate_batch<T, false>>::pick(set)
                          : Compiled<&generate_batch<T, Float<T>>>::pick(set);
    const Range draws = {0, step.ranks.size() * positions<T>(step).size()};
    constexpr Index kBytesReadInADraw = 64;
    for_each_task(context, context.threads_for(draws.size() * kBytesReadInADraw),
                  ceil_div(draws.size(), kBatch), 0, [&](Index batch, std::byte* /*workspace*/) {
                    fill(step, draws.slice(batch * kBatch, kBatch));
                  });
  });
}

}  // namespace vrank::packed::cpu

// The loops that depend on the op. They work on tiles that fit the cache; walking the tree and
// sharing out the work is the same for all ops, and compiled once.
#pragma once

#include <array>
#include <cstddef>

#include <vrank/cpu_dispatch.hpp>
#include <vrank/packed/engine.hpp>
#include <vrank/packed/reduction.hpp>

namespace vrank::packed {

inline constexpr Index kWidestTile = Index{16} << 10;  ///< columns

/// The rank of each element of a tile. Where several ranks' rows are read as one long row, it
/// depends on the column too.
struct TileRanks {
  Index first = 0;
  Index step = 1;                      ///< from row to row
  const std::int32_t* across = zeros;  ///< to add, for each column

  static inline std::int32_t zeros[kWidestTile] = {};  // not const, which would put it in the file

  [[nodiscard]] VRANK_HD TileRanks from(Index row) const {
    return {first + row * step, step, across};
  }
};

struct CpuKernels {
  /// Folds each of `groups` runs of a fixed number of rows into one dense row of states.
  using Tree = void (*)(const std::byte* rows, Index pitch, Index groups, Index columns,
                        const TileRanks& ranks, std::byte* states);
  static constexpr Index kWidestTree = 8;

  std::array<Tree, 4> lift;  ///< 1, 2, 4 and 8 rows of inputs
  Tree merge;                ///< 8 rows of states
  Combiner combine;
  void (*finish)(const std::byte* states, Index count, Index ranks, std::byte* out);
};

namespace cpu {

template <class Op, bool kFromStates, int kRows>
struct Subtree {
  using Element = std::conditional_t<kFromStates, typename Op::State, typename Op::Input>;
  using State = typename Op::State;

  static VRANK_HD State at(const Element* first, Index stride, Index rank, Index step) {
    if constexpr (kRows > 1 && !kFromStates && ops::LiftsMany<Op>) {
      Element elements[kRows];
      for (int k = 0; k < kRows; ++k) elements[k] = first[k * stride];
      return Op::lift_many(elements, rank, step);
    } else if constexpr (kRows > 1) {
      using Half = Subtree<Op, kFromStates, kRows / 2>;
      return Op::combine(
          Half::at(first, stride, rank, step),
          Half::at(first + kRows / 2 * stride, stride, rank + kRows / 2 * step, step));
    } else if constexpr (kFromStates) {
      return *first;
    } else {
      return ops::lift<Op>(*first, rank);
    }
  }

  static VRANK_HD void fold(const std::byte* __restrict rows, Index pitch, Index groups,
                            Index columns, const TileRanks& ranks, std::byte* __restrict states) {
    const auto* in = reinterpret_cast<const Element*>(rows);
    auto* out = reinterpret_cast<State*>(states);
    const Index stride = pitch / Index{sizeof(Element)};
    const auto [first, step, across] = ranks;
    // A single column has nothing to vectorise over but its groups.
    if constexpr (kRows == CpuKernels::kWidestTree && !ops::AnyOrder<Op>) {
      if (stride == 1 && columns == 1) {
        for (Index g = 0; g < groups; ++g) out[g] = at(in + g * kRows, 1, first + g * kRows, 1);
        return;
      }
    }
    for (Index g = 0; g < groups; ++g, in += kRows * stride, out += columns) {
      const Index rank = first + g * kRows * step;
      for (Index c = 0; c < columns; ++c)
        out[c] = at(in + c, stride, ops::UsesRank<Op> && !kFromStates ? rank + across[c] : 0, step);
    }
  }
};

template <class Op>
VRANK_HD void combine(const std::byte* __restrict left, std::byte* __restrict right, Index count) {
  const auto* a = reinterpret_cast<const typename Op::State*>(left);
  auto* b = reinterpret_cast<typename Op::State*>(right);
  for (Index i = 0; i < count; ++i) b[i] = Op::combine(a[i], b[i]);
}

template <class Op>
VRANK_HD void finish(const std::byte* __restrict states, Index count, Index ranks,
                     std::byte* __restrict out) {
  const auto* in = reinterpret_cast<const typename Op::State*>(states);
  auto* results = reinterpret_cast<typename Op::Output*>(out);
  for (Index i = 0; i < count; ++i) results[i] = Op::finish(in[i], ranks);
}

template <class Op>
constexpr CpuKernels kernels_for(InstructionSet set) {
  return {{Compiled<&Subtree<Op, false, 1>::fold>::pick(set),
           Compiled<&Subtree<Op, false, 2>::fold>::pick(set),
           Compiled<&Subtree<Op, false, 4>::fold>::pick(set),
           Compiled<&Subtree<Op, false, 8>::fold>::pick(set)},
          Compiled<&Subtree<Op, true, 8>::fold>::pick(set),
          Compiled<&combine<Op>>::pick(set),
          Compiled<&finish<Op>>::pick(set)};
}

template <class Op>
inline constexpr std::array<CpuKernels, kInstructionSets> kKernels = {
    kernels_for<Op>(InstructionSet::kBaseline), kernels_for<Op>(InstructionSet::kAvx2),
    kernels_for<Op>(InstructionSet::kAvx512)};

}  // namespace cpu

/// Makes an op of your own usable on the `cpu` and `mpi` backends. `name` must outlive it.
template <class Op>
Reduction make_reduction(std::string_view name, DType input = dtype_of<typename Op::Input>()) {
  Reduction reduction = describe<Op>(name, input);
  reduction.cpu = cpu::kKernels<Op>.data();
  return reduction;
}

}  // namespace vrank::packed

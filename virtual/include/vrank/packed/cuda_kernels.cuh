// The fold and scan kernels, generic over the op and over how rows are read. Threads, blocks and
// launches each take whole subtrees, so that every shape of launch gives the same bits.
#pragma once

#include <vrank/packed/cuda_readers.cuh>
#include <vrank/packed/reduction.hpp>

namespace vrank::packed {
namespace cuda {

template <class Op, class Reader>
using States = Lanes<typename Op::State, Reader::kLanes>;

template <class Op, class L>
VRANK_DEVICE L combine(const L& left, L right) {
  constexpr int kLanes = sizeof(left.at) / sizeof(left.at[0]);
#pragma unroll
  for (int i = 0; i < kLanes; ++i) right.at[i] = Op::combine(left.at[i], right.at[i]);
  return right;
}

template <class Op, class Reader>
VRANK_DEVICE States<Op, Reader> lift_row(const Reader& reader, int k, Index rank) {
  States<Op, Reader> states;
#pragma unroll
  for (int lane = 0; lane < Reader::kLanes; ++lane) states.at[lane] = reader.state(k, lane, rank);
  return states;
}

/// Folds the first `count` rows of the group that `reader` has loaded.
template <class Op, int kFirst = 0, int kSize = kGroup, class Reader>
VRANK_DEVICE States<Op, Reader> fold_group(const Reader& reader, int count, Index rank, int step) {
  if constexpr (kSize == 1) {
    return lift_row<Op>(reader, kFirst, rank + Index{kFirst} * step);
  } else {
    // A chain needs fewer registers than a tree.
    constexpr int kLeft = ops::AnyOrder<Op> ? kSize - 1 : kSize / 2;
    const auto left = fold_group<Op, kFirst, kLeft>(reader, count, rank, step);
    if (count <= kFirst + kLeft) return left;
    return combine<Op>(left, fold_group<Op, kFirst + kLeft, kSize - kLeft>(reader, count, rank, step));
  }
}

template <class Op, int kLanes>
VRANK_DEVICE void store_finished(std::byte* row, Index column, Index columns,
                                 const Lanes<typename Op::State, kLanes>& states, Index ranks) {
  Lanes<typename Op::Output, kLanes> results;
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) results.at[lane] = Op::finish(states.at[lane], ranks);
  store(row + column * sizeof(typename Op::Output), results,
        static_cast<int>(lesser<Index>(kLanes, columns - column)));
}

template <class Op, int kLanes>
VRANK_DEVICE void emit(const Fold& fold, Index row, Index column,
                       const Lanes<typename Op::State, kLanes>& states) {
  std::byte* out = fold.out + row * fold.out_pitch;
  if (fold.to_states) {
    store(out + column * sizeof(typename Op::State), states,
          static_cast<int>(lesser<Index>(kLanes, fold.rows.columns - column)));
  } else {
    store_finished<Op>(out, column, fold.rows.columns, states, fold.ranks);
  }
}

/// One span of at most kGroup rows.
template <class Op, class Reader>
__global__ void __launch_bounds__(kThreads) fold_few(const __grid_constant__ FoldPass pass) {
  const Fold& fold = pass.fold;
  const Index column = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * Reader::kLanes;
  if (column >= fold.rows.columns) return;
  const int count = static_cast<int>(fold.rows.count);
  Reader reader(pass, column, 0, count);
  reader.load(0, 1, count);
  emit<Op>(fold, 0, column, fold_group<Op>(reader, count, fold.first_rank, 1));
}

/// For each thread, one value at each level. Stored by words, so that no two threads share a bank.
template <class Value>
struct SharedLevels {
  using Word = std::conditional_t<sizeof(Value) % 16 == 0, uint4,
                                  std::conditional_t<sizeof(Value) % 4 == 0, unsigned, Value>>;
  static constexpr int kWords = sizeof(Value) / sizeof(Word);

  static VRANK_DEVICE Word& word(int level, int i, int thread) {
    return reinterpret_cast<Word*>(shared_bytes())[(level * kWords + i) * kThreads + thread];
  }
  static VRANK_DEVICE void put(int level, int thread, const Value& value) {
    const auto words = bit_cast<Lanes<Word, kWords>>(value);
#pragma unroll
    for (int i = 0; i < kWords; ++i) word(level, i, thread) = words.at[i];
  }
  static VRANK_DEVICE Value get(int level, int thread) {
    Lanes<Word, kWords> words;
#pragma unroll
    for (int i = 0; i < kWords; ++i) words.at[i] = word(level, i, thread);
    return bit_cast<Value>(words);
  }
};

/// Folds `count` rows, `step` apart. Subtrees wait in shared memory for their right-hand sibling.
template <class Op, class Reader>
VRANK_DEVICE States<Op, Reader> fold_run(Reader& reader, Index row, int step, int count, Index rank) {
  using Levels = SharedLevels<States<Op, Reader>>;
  States<Op, Reader> running = {};
  for (unsigned group = 0;; ++group, count -= kGroup, row += kGroup * step, rank += kGroup * step) {
    reader.load(row, step, lesser(count, kGroup));
    auto states = fold_group<Op>(reader, count, rank, step);
    const bool last = count <= kGroup;
    if constexpr (ops::AnyOrder<Op>) {
      running = group == 0 ? states : combine<Op>(running, states);
      if (last) return running;
    } else {
      int level = 0;
#pragma unroll 1
      for (unsigned bits = group; (last ? bits : bits & 1) != 0; bits >>= 1, ++level) {
        if ((bits & 1) != 0) states = combine<Op>(Levels::get(level, thread_in_block()), states);
      }
      if (last) return states;
      Levels::put(level, thread_in_block(), states);
    }
  }
}

template <class Op, class Reader>
__global__ void __launch_bounds__(kThreads) fold_many(const __grid_constant__ FoldPass pass) {
  using Levels = SharedLevels<States<Op, Reader>>;
  const Fold& fold = pass.fold;
  const unsigned out_row = blockIdx.x / pass.column_blocks;
  const unsigned span = out_row / pass.splits;
  const Index column =
      (Index{blockIdx.x % pass.column_blocks} * blockDim.x + threadIdx.x) * Reader::kLanes;
  const int height = static_cast<int>(blockDim.y);
  const int y = static_cast<int>(threadIdx.y);
  const Index in_span = Index{out_row % pass.splits} * height * pass.rows_per_thread;
  const Index first_row = span * fold.span + in_span;
  const int rows = static_cast<int>(lesser<Index>(
      lesser(fold.span - in_span, fold.rows.count - first_row), height * pass.rows_per_thread));
  const Index first_rank = fold.first_rank + (pass.ranks_restart ? in_span : first_row);

  // Where order does not matter, neighbouring threads take neighbouring rows.
  constexpr bool kInterleaved = ops::AnyOrder<Op>;
  const int run = kInterleaved ? 1 : pass.rows_per_thread;
  const int step = kInterleaved ? height : 1;
  const int count = kInterleaved ? (rows - y + height - 1) >> (__ffs(height) - 1)
                                 : lesser(rows - y * run, run);
  const bool active = count > 0 && column < fold.rows.columns;
  Reader reader(pass, column, first_row, rows);
  States<Op, Reader> states = {};
  if (active) states = fold_run<Op>(reader, first_row + y * run, step, count, first_rank + y * run);

#pragma unroll 1
  for (int gap = 1; gap < height && gap * run < rows; gap *= 2) {
    const int place = y & (2 * gap - 1);
    if (active && place == gap) Levels::put(0, thread_in_block(), states);
    __syncthreads();
    if (active && place == 0 && (y + gap) * run < rows) {
      states = combine<Op>(states, Levels::get(0, thread_in_block() + gap * blockDim.x));
    }
  }
  if (active && y == 0) emit<Op>(fold, out_row, column, states);
}

/// A thread takes a vector of columns down one chunk of rows.
template <class Op>
__global__ void __launch_bounds__(kThreads) scan_chunks(const __grid_constant__ Scan scan) {
  using Input = typename Op::Input;
  using State = typename Op::State;
  constexpr int kLanes = kVectorBytes / sizeof(Input);
  constexpr bool kRunning = ops::AnyOrder<Op>;
  const Rows& rows = scan.rows;
  const Index vectors = ceil_div<Index>(rows.columns, kLanes);
  const Index thread = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  const Index chunk = thread / vectors;
  const Index column = (thread - chunk * vectors) * kLanes;
  const Index end = lesser((chunk + 1) * scan.chunk, rows.count);
  Index rank = chunk * scan.chunk;
  if (rank >= end) return;

  // The subtrees to the left, largest first; or just their total.
  Lanes<State, kLanes> stack[kRunning ? 1 : 31];
  int depth = 0;
  const auto push = [&](Lanes<State, kLanes>& states, Index merges) {
    if constexpr (kRunning) {
      stack[0] = states = depth == 0 ? states : combine<Op>(stack[0], states);
      depth = 1;
    } else {
#pragma unroll 1
      for (; (merges & 1) != 0; merges >>= 1) states = combine<Op>(stack[--depth], states);
      stack[depth++] = states;
    }
  };
  scan.for_each_subtree_before(chunk, [&](Index row) {
    const State* first = reinterpret_cast<const State*>(scan.subtrees) + row * rows.columns;
    Lanes<State, kLanes> states;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) states.at[i] = first[lesser(column + i, rows.columns - 1)];
    push(states, 0);
  });

  const Bounds bounds = bounds_of(rows);
  uint4 next = load_anywhere(rows.at(rank, column), bounds);
#pragma unroll 1
  for (; rank < end; ++rank) {
    Lanes<State, kLanes> states;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) states.at[i] = ops::lift<Op>(lane_of<Input>(next, i), rank);
    if (rank + 1 < end) next = load_anywhere(rows.at(rank + 1, column), bounds);
    push(states, rank);
    if constexpr (!kRunning) {
#pragma unroll 1
      for (int left = depth - 2; left >= 0; --left) states = combine<Op>(stack[left], states);
    }
    store_finished<Op>(scan.out + rank * scan.out_pitch, column, rows.columns, states, rank + 1);
  }
}

}  // namespace cuda

/// Set a Reduction's `cuda` to this to run an op of your own on the `cuda` and `nccl` backends.
template <class Op>
const CudaKernels* make_cuda_kernels() {
  using namespace cuda;
  constexpr bool kMask = TakesMask<Op>;
  static const CudaKernels kernels = {
      {address_of(fold_few<Op, ScalarReader<Op, false>>),
       address_of(fold_few<Op, ScalarReader<Op, false, kMask>>)},
      {address_of(fold_few<Op, VectorReader<Op>>), address_of(fold_few<Op, VectorReader<Op, kMask>>)},
      {address_of(fold_many<Op, VectorReader<Op>>),
       address_of(fold_many<Op, VectorReader<Op, kMask>>)},
      address_of(fold_many<Op, StagedReader<Op>>),
      address_of(fold_many<Op, ScalarReader<Op, true>>),
      address_of(scan_chunks<Op>)};
  return &kernels;
}

}  // namespace vrank::packed

// The fold kernels, generic over the op and over how rows are read. Threads, blocks and launches
// each take whole subtrees, so that every shape of launch gives the same bits.
#pragma once

#include <vrank/packed/cuda_readers.cuh>

namespace vrank::packed::cuda {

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
  for (int lane = 0; lane < Reader::kLanes; ++lane) {
    if constexpr (Reader::kStates) {
      states.at[lane] = reader.element(k, lane);
    } else {
      states.at[lane] = ops::lift<Op>(reader.element(k, lane), rank);
    }
  }
  return states;
}

template <class Op, int kRows, class Reader>
VRANK_DEVICE States<Op, Reader> lift_rows(const Reader& reader, Index rank, int step) {
  States<Op, Reader> states;
#pragma unroll
  for (int lane = 0; lane < Reader::kLanes; ++lane) {
    typename Op::Input inputs[kRows];
#pragma unroll
    for (int k = 0; k < kRows; ++k) inputs[k] = reader.element(k, lane);
    states.at[lane] = Op::lift_many(inputs, rank, step);
  }
  return states;
}

/// Folds the first `count` rows of the group that `reader` has loaded.
template <class Op, int kFirst = 0, int kSize = kGroup, class Reader>
VRANK_DEVICE States<Op, Reader> fold_group(const Reader& reader, int count, Index rank, int step) {
  if constexpr (kSize == 1) {
    return lift_row<Op>(reader, kFirst, rank + Index{kFirst} * step);
  } else {
    if constexpr (ops::LiftsMany<Op> && !Reader::kStates && kSize % 4 == 0) {
      if (count >= kSize) return lift_rows<Op, kSize>(reader, rank, step);
    }
    // A chain needs fewer registers than a tree.
    constexpr int kLeft = ops::AnyOrder<Op> ? kSize - 1 : kSize / 2;
    const auto left = fold_group<Op, kFirst, kLeft>(reader, count, rank, step);
    if (count <= kFirst + kLeft) return left;
    return combine<Op>(left,
                       fold_group<Op, kFirst + kLeft, kSize - kLeft>(reader, count, rank, step));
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

/// One span of at most kRows rows.
template <class Op, class Reader, int kRows = kGroup>
__global__ void __launch_bounds__(kThreads) fold_few(const __grid_constant__ FoldPass pass) {
  const Fold& fold = pass.fold;
  const Index column = (Index{blockIdx.x} * blockDim.x + threadIdx.x) * Reader::kLanes;
  if (column >= fold.rows.columns) return;
  const int count = static_cast<int>(fold.rows.count);
  wait_for_previous_kernel();
  Reader reader(pass, column, 0, count);
  reader.load(0, 1, count);
  emit<Op>(fold, 0, column, fold_group<Op, 0, kRows>(reader, count, fold.first_rank, 1));
}

/// Spans of at most a group of rows, one for each row of threads, which is as wide as they are.
template <class Op>
__global__ void __launch_bounds__(kThreads) fold_few_each(const __grid_constant__ FoldPass pass) {
  const Fold& fold = pass.fold;
  const Index span = Index{blockIdx.x} * blockDim.y + threadIdx.y;
  const Index row = span * fold.span;
  if (row >= fold.rows.count) return;
  const int count = static_cast<int>(lesser(fold.span, fold.rows.count - row));
  const Index rank = fold.first_rank + (pass.ranks_restart ? 0 : row);
  wait_for_previous_kernel();
  ScalarReader<Op, false> reader(pass, threadIdx.x, row, count);
  reader.load(row, 1, count);
  emit<Op>(fold, span, threadIdx.x, fold_group<Op>(reader, count, rank, 1));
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

/// Loads and folds kRows rows, a whole number of groups.
template <class Op, int kRows, class Reader>
VRANK_DEVICE States<Op, Reader> fold_whole(Reader& reader, Index row, int step, Index rank) {
  if constexpr (kRows == kGroup) {
    reader.load(row, step, kGroup);
    return fold_group<Op>(reader, kGroup, rank, step);
  } else {
    const int half = kRows / 2 * step;
    const auto left = fold_whole<Op, kRows / 2>(reader, row, step, rank);
    return combine<Op>(left, fold_whole<Op, kRows / 2>(reader, row + half, step, rank + half));
  }
}

/// Folds `count` rows, `step` apart, kRows at a time; more than a group must divide `count`.
/// Subtrees wait in shared memory for their right-hand sibling.
template <class Op, int kRows, class Reader>
VRANK_DEVICE States<Op, Reader> fold_run(Reader& reader, Index row, int step, int count,
                                         Index rank) {
  using Levels = SharedLevels<States<Op, Reader>>;
  States<Op, Reader> running = {};
  for (unsigned group = 0;; ++group, count -= kRows, row += kRows * step, rank += kRows * step) {
    States<Op, Reader> states;
    // With one lane, the tests for a short group would cost as much as the work.
    if (kRows > kGroup || (Reader::kLanes == 1 && count >= kGroup)) {
      states = fold_whole<Op, kRows>(reader, row, step, rank);
    } else {
      reader.load(row, step, lesser(count, kGroup));
      states = fold_group<Op>(reader, count, rank, step);
    }
    const bool last = count <= kRows;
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

/// The states of the threads below this one, as a reader.
template <class Value, int kCount>
struct Neighbours {
  static constexpr bool kStates = true;
  static constexpr int kLanes = sizeof(Value::at) / sizeof(Value::at[0]);
  Value values[kCount];

  [[nodiscard]] VRANK_DEVICE auto element(int k, int lane) const { return values[k].at[lane]; }
};

/// Folds the rows of threads within each warp, if they fit it exactly, and says how many levels of
/// the tree that was.
template <class Op, class Value>
VRANK_DEVICE int fold_warps(Value& states, int holders) {
  constexpr int kWords = ceil_div<int>(sizeof(Value), kWordBytes);
  if (kWords > 2 || (blockDim.x & (blockDim.x - 1)) != 0) return 0;
  const unsigned lanes =
      ~0U >> greater(0, (thread_in_block() | (kWarp - 1)) + 1 - threads_in_block());
  int level = 0;
#pragma unroll 1
  for (unsigned apart = blockDim.x; apart < kWarp; apart *= 2, ++level) {
    unsigned words[kWords] = {};
    memcpy(words, &states, sizeof(Value));
#pragma unroll
    for (unsigned& word : words) word = __shfl_down_sync(lanes, word, apart);
    Value below;
    memcpy(&below, words, sizeof(Value));
    if (static_cast<int>(threadIdx.y) + (1 << level) < holders) states = combine<Op>(states, below);
  }
  return level;
}

/// Folds the states of the first `holders` rows of threads into the first row.
template <class Op, class Value>
VRANK_DEVICE void fold_block(Value& states, bool active, int holders) {
  using Levels = SharedLevels<Value>;
  // Wide steps mean few barriers, but only small states leave the registers for them.
  constexpr int kRadixBits = sizeof(Value) <= 8 ? 3 : 1;
  constexpr int kRadix = 1 << kRadixBits;
  const int y = static_cast<int>(threadIdx.y);
#pragma unroll 1
  for (int bits = fold_warps<Op>(states, holders); 1U << bits < blockDim.y; bits += kRadixBits) {
    const int place = y & ((kRadix << bits) - 1);
    if (active && place != 0 && place >> bits << bits == place)
      Levels::put(0, thread_in_block(), states);
    __syncthreads();
    if (!active || place != 0) continue;
    const int count = ((holders - 1 - y) >> bits) + 1;
    Neighbours<Value, kRadix> neighbours = {{states}};
    int from = thread_in_block();
#pragma unroll
    for (int k = 1; k < kRadix; ++k) {
      from += blockDim.x << bits;
      if (k < count) neighbours.values[k] = Levels::get(0, from);
    }
    states = fold_group<Op, 0, kRadix>(neighbours, count, 0, 0);
  }
}

template <class Op, class Reader>
__global__ void __launch_bounds__(kThreads, Reader::kResidentBlocks)
    fold_many(const __grid_constant__ FoldPass pass) {
  const Fold& fold = pass.fold;
  if constexpr (std::is_same_v<Reader, StagedReader<Op>>) {
    // It has one span a block, and no registers for what would else differ between threads.
    const unsigned z = threadIdx.z;
    const unsigned depth = blockDim.z;
    __builtin_assume(z == 0);
    __builtin_assume(depth == 1);
  }
  const unsigned out_row = blockIdx.x / pass.column_blocks * blockDim.z + threadIdx.z;
  const unsigned span = out_row / pass.splits;
  const Index column =
      (Index{blockIdx.x % pass.column_blocks} * blockDim.x + threadIdx.x) * Reader::kLanes;
  const int height = static_cast<int>(blockDim.y);
  const int y = static_cast<int>(threadIdx.y);
  const Index in_span = Index{out_row % pass.splits} * height * pass.rows_per_thread;
  const Index first_row = span * fold.span + in_span;
  // Threads past the last span have none.
  const Index rows_left =
      greater<Index>(0, lesser(fold.span - in_span, fold.rows.count - first_row));
  const int rows = static_cast<int>(lesser<Index>(rows_left, height * pass.rows_per_thread));
  const Index first_rank = fold.first_rank + (pass.ranks_restart ? in_span : first_row);

  // Where order does not matter, neighbouring threads take neighbouring rows.
  constexpr bool kInterleaved = ops::AnyOrder<Op>;
  const int run = kInterleaved ? 1 : pass.rows_per_thread;
  const int step = kInterleaved ? height : 1;
  const int count = kInterleaved ? (rows - y + height - 1) >> (__ffs(height) - 1)  // a power of two
                                 : lesser(rows - y * run, run);
  const bool active = count > 0 && column < fold.rows.columns;
  // The test keeps the wait from moving up above the arithmetic.
  if (rows > 0) wait_for_previous_kernel();
  if (pass.splits.value() > 1) let_next_kernel_start();
  Reader reader(pass, column, first_row, rows);
  States<Op, Reader> states = {};
  const Index row = first_row + y * run;
  const Index rank = first_rank + y * run;
  if (active && Reader::kLongRun > kGroup && count % Reader::kLongRun == 0) {
    states = fold_run<Op, Reader::kLongRun>(reader, row, step, count, rank);
  } else if (active) {
    states = fold_run<Op, kGroup>(reader, row, step, count, rank);
  }

  fold_block<Op>(states, active,
                 kInterleaved ? lesser(rows, height) : ((rows - 1) >> (__ffs(run) - 1)) + 1);
  if (active && y == 0) emit<Op>(fold, out_row, column, states);
}

}  // namespace vrank::packed::cuda

// The ways in which a thread gets at a group of rows. Each reader has:
//
//   kLanes                  adjacent columns that a thread takes
//   load(row, step, count)  starts loading up to kGroup rows
//   state(k, lane, rank)    the state of one element of row k of the group
#pragma once

#include <cuda_pipeline_primitives.h>

#include <vrank/ops.hpp>
#include <vrank/packed/cuda_memory.cuh>

namespace vrank::packed::cuda {

/// One element a thread, straight from memory. An element need not wait for its mask.
template <class Op, bool kFromStates, bool kMasked = false>
class ScalarReader {
 public:
  static constexpr int kLanes = 1;
  using Element = std::conditional_t<kFromStates, typename Op::State, typename Op::Input>;

  VRANK_DEVICE ScalarReader(const FoldPass& pass, Index column, Index /*first_row*/, Index /*rows*/)
      : rows_(pass.fold.rows), column_(column) {
    if constexpr (kFromStates) wait_for_previous_kernel();
  }

  VRANK_DEVICE void load(Index row, int step, int count) {
    const std::byte* address = rows_.data + row * rows_.pitch + column_ * sizeof(Element);
#pragma unroll
    for (int k = 0; k < kGroup; ++k, address += step * rows_.pitch) {
      if (k < count) values_[k] = *reinterpret_cast<const Element*>(address);
    }
    if constexpr (kMasked) {
      const Mask& mask = rows_.mask;
      if (mask.lengths != nullptr) {
        keep_below(mask.first_column + column_, mask.lengths + row, step, count);
      } else {
        keep_below(0, mask.valid + row * mask.pitch + column_, step * mask.pitch, count);
      }
    }
  }

  [[nodiscard]] VRANK_DEVICE typename Op::State state(int k, int /*lane*/, Index rank) const {
    if constexpr (kFromStates) {
      return values_[k];
    } else {
      return ops::lift<Op>(values_[k], rank);
    }
  }

 private:
  template <class Limit>
  VRANK_DEVICE void keep_below(Index place, const Limit* limits, Index step, int count) {
    Limit loaded[kGroup] = {};
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      if (k < count) loaded[k] = limits[k * step];
    }
#pragma unroll
    for (int k = 0; k < kGroup; ++k) values_[k] = place < loaded[k] ? values_[k] : Element{};
  }

  const Rows& rows_;
  Index column_;
  Element values_[kGroup] = {};
};

/// Which lanes of a group are valid, so that vectors of nothing but padding are never read.
template <int kLanes>
struct GroupMask {
  VRANK_DEVICE void load(const Rows& rows, Index row, int step, int count, Index column) {
    const Mask& mask = rows.mask;
    const int lanes = static_cast<int>(lesser<Index>(kLanes, rows.columns - column));
    if (mask.lengths != nullptr) {
#pragma unroll
      for (int k = 0; k < kGroup; ++k) {
        const Index length = k < count ? __ldg(mask.lengths + row + Index{k} * step) : 0;
        const Index valid = length - mask.first_column - column;
        bits[k] = (1U << static_cast<int>(greater<Index>(0, lesser<Index>(valid, lanes)))) - 1;
      }
      return;
    }
    const std::uint8_t* first = mask.valid + row * mask.pitch + column;
    if (lanes == kLanes && (reinterpret_cast<std::uintptr_t>(first) | mask.pitch) % kLanes == 0) {
      load_bytes<Flags<kLanes>>(first, step * mask.pitch, count, lanes);
    } else {
      load_bytes<Flags<1>>(first, step * mask.pitch, count, lanes);
    }
  }

  unsigned bits[kGroup];

 private:
  template <int kCount>
  struct alignas(kCount) Flags {
    std::uint8_t at[kCount];
  };

  template <class Piece>
  VRANK_DEVICE void load_bytes(const std::uint8_t* first, Index step, int count, int lanes) {
    constexpr int kSize = sizeof(Piece);
#pragma unroll
    for (unsigned& row : bits) row = 0;
#pragma unroll(kLanes / kSize < 4 ? kLanes / kSize : 4)
    for (int lane = 0; lane < kLanes; lane += kSize) {
      Piece pieces[kGroup];
#pragma unroll
      for (int k = 0; k < kGroup; ++k) {
        // Repeats stand in for what is not there, so that no load needs a branch.
        const Index offset = lesser(k, count - 1) * step + lesser(lane, lanes - kSize);
        pieces[k] = *reinterpret_cast<const Piece*>(first + offset);
      }
#pragma unroll
      for (int k = 0; k < kGroup; ++k) {
#pragma unroll
        for (int i = 0; i < kSize; ++i) bits[k] |= (pieces[k].at[i] != 0 ? 1U : 0U) << (lane + i);
      }
    }
  }
};

/// 16 bytes a thread, however the rows are aligned. Lanes past the end of a row hold anything.
template <class Op, bool kMasked = false>
class VectorReader {
 public:
  using Input = typename Op::Input;
  static constexpr int kLanes = kVectorBytes / sizeof(Input);

  VRANK_DEVICE VectorReader(const FoldPass& pass, Index column, Index /*first_row*/, Index /*rows*/)
      : pass_(pass), column_(column) {}

  VRANK_DEVICE void load(Index row, int step, int count) {
    const Rows& rows = pass_.fold.rows;
    if constexpr (kMasked) mask_.load(rows, row, step, count, column_);
    const auto wanted = [&](int k) { return k < count && (!kMasked || mask_.bits[k] != 0); };
    const std::byte* first = rows.data + row * rows.pitch + column_ * sizeof(Input);
    const Index pitch = step * rows.pitch;
    if (pass_.aligned && column_ + kLanes <= rows.columns) {
#pragma unroll
      for (int k = 0; k < kGroup; ++k) vectors_[k] = load_aligned(first + k * pitch, wanted(k));
      return;
    }
    const std::byte* last = first + (count - 1) * pitch;
    const Bounds bounds = bounds_of(rows);
    if (bounds.hold(lesser(first, last) - kVectorBytes, greater(first, last) + 2 * kVectorBytes)) {
      constexpr int kHalf = kGroup / 2;
#pragma unroll
      for (int half = 0; half < kGroup; half += kHalf) {
        if (half >= count) break;
        Straddle straddles[kHalf];
#pragma unroll
        for (int k = 0; k < kHalf; ++k) straddles[k].load(first + (half + k) * pitch, wanted(half + k));
#pragma unroll
        for (int k = 0; k < kHalf; ++k) vectors_[half + k] = straddles[k].shifted();
      }
      return;
    }
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      if (k < count) vectors_[k] = load_within(first + k * pitch, bounds);
    }
  }

  [[nodiscard]] VRANK_DEVICE typename Op::State state(int k, int lane, Index rank) const {
    const bool valid = !kMasked || (mask_.bits[k] >> lane & 1U) != 0;
    return ops::lift<Op>(valid ? lane_of<Input>(vectors_[k], lane) : Input{}, rank);
  }

 private:
  const FoldPass& pass_;
  Index column_;
  uint4 vectors_[kGroup];
  GroupMask<kLanes> mask_;
};

/// Short rows that lie end to end. The block copies all of its rows to shared memory in whole
/// vectors, and each thread then picks out one column.
template <class Op>
class StagedReader {
 public:
  using Input = typename Op::Input;
  static constexpr int kLanes = 1;

  VRANK_DEVICE StagedReader(const FoldPass& pass, Index column, Index first_row, Index rows)
      : first_row_(first_row), pitch_(static_cast<int>(pass.fold.rows.pitch)) {
    const std::byte* first = pass.fold.rows.at(first_row);
    const int skew = static_cast<int>(skew_of(first));
    const int bytes = static_cast<int>(rows) * pitch_;
    const Bounds bounds = bounds_of(pass.fold.rows);
    const bool inside = bounds.hold(first - kVectorBytes, first + bytes + kVectorBytes);
    std::byte* stage = shared_bytes() + pass.stage_offset;
    // A row of threads reads one segment; where order does not matter, all share a single one.
    const bool one = ops::AnyOrder<Op>;
    const int segment = one ? 0 : static_cast<int>(threadIdx.y);
    const int padding = pass.segment_pitch - pass.segment_bytes;
    const int vectors = (pass.segment_bytes + (skew != 0 ? kVectorBytes : 0)) / kVectorBytes;
    const float per_vector = 1.F / static_cast<float>(vectors);
    const int total = one ? ceil_div(skew + bytes, kVectorBytes) : vectors * static_cast<int>(blockDim.y);
    for (int i = thread_in_block(); i < total; i += threads_in_block()) {
      const int part = one ? 0 : static_cast<int>((static_cast<float>(i) + 0.5F) * per_vector);
      const int offset = part * pass.segment_bytes + (i - part * vectors) * kVectorBytes;
      if (!one && offset >= skew + bytes) break;
      std::byte* to = stage + offset + part * padding;
      if (inside) {
        __pipeline_memcpy_async(to, first - skew + offset, kVectorBytes);
      } else {
        copy_near_end(to, first - skew + offset, bounds);
      }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    column_ = stage + skew + segment * padding + column * sizeof(Input);
  }

  VRANK_DEVICE void load(Index row, int step, int count) {
    const std::byte* first = column_ + static_cast<int>(row - first_row_) * pitch_;
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      if (k < count) values_[k] = *reinterpret_cast<const Input*>(first + k * step * pitch_);
    }
  }

  [[nodiscard]] VRANK_DEVICE typename Op::State state(int k, int /*lane*/, Index rank) const {
    return ops::lift<Op>(values_[k], rank);
  }

 private:
  static VRANK_DEVICE void copy_near_end(std::byte* to, const std::byte* from, Bounds bounds) {
    if (bounds.hold(from, from + kVectorBytes)) {
      __pipeline_memcpy_async(to, from, kVectorBytes);
    } else {
      *reinterpret_cast<uint4*>(to) = load_within(from, bounds);
    }
  }

  Index first_row_;
  int pitch_;
  const std::byte* column_;
  Input values_[kGroup] = {};
};

}  // namespace vrank::packed::cuda

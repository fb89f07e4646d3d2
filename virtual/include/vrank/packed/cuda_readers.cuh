// The ways in which a thread gets at a group of rows. Each reader has:
//
//   kLanes                  adjacent columns that a thread takes
//   kResidentBlocks         how many blocks the compiler must leave registers for
//   kLongRun                rows to fold in straight-line code, where instructions are the limit
//   load(row, step, count)  starts loading up to kGroup rows
//   element(k, lane)        of row k of the group: an input, or with kStates a state
#pragma once

#include <cuda_pipeline_primitives.h>

#include <vrank/ops.hpp>
#include <vrank/packed/cuda_memory.cuh>

namespace vrank::packed::cuda {

/// One element a thread, straight from memory. An element need not wait for its mask.
template <class Op, bool kFromStates, bool kMasked = false>
class ScalarReader {
 public:
  static constexpr bool kStates = kFromStates;
  static constexpr int kLanes = 1;
  static constexpr int kResidentBlocks = 4;
  static constexpr int kLongRun = kGroup;
  using Element = std::conditional_t<kFromStates, typename Op::State, typename Op::Input>;

  VRANK_DEVICE ScalarReader(const FoldPass& pass, Index column, Index /*first_row*/, Index /*rows*/)
      : rows_(pass.fold.rows), column_(column) {}

  VRANK_DEVICE void load(Index row, int step, int count) {
    const std::byte* address = rows_.data + row * rows_.pitch + column_ * sizeof(Element);
    // A thread's run of a single column is far quicker to load in one piece.
    if (!ops::AnyOrder<Op> && count == kGroup && rows_.pitch == sizeof(Element) &&
        skew_of(address) == 0) {
      const auto run = *reinterpret_cast<const Packet<Element, kGroup>*>(address);
#pragma unroll
      for (int k = 0; k < kGroup; ++k) values_[k] = run.at[k];
    } else {
#pragma unroll
      for (int k = 0; k < kGroup; ++k, address += step * rows_.pitch) {
        if (k < count) values_[k] = *reinterpret_cast<const Element*>(address);
      }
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

  [[nodiscard]] VRANK_DEVICE Element element(int k, int /*lane*/) const { return values_[k]; }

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
        const Index length = k < count ? mask.lengths[row + Index{k} * step] : 0;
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
#pragma unroll 4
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
template <class Op, bool kMasked = false, int kRows = kGroup>
class VectorReader {
 public:
  using Input = typename Op::Input;
  static constexpr bool kStates = false;
  static constexpr int kLanes = kVectorBytes / sizeof(Input);
  static constexpr int kResidentBlocks = 2;
  static constexpr int kLongRun = kGroup;

  VRANK_DEVICE VectorReader(const FoldPass& pass, Index column, Index first_row, Index rows)
      : pass_(pass), column_(column) {
    // Loads overhang a row at its ends. That is harmless, except in the rows at the tensor's ends.
    const Rows& all = pass.fold.rows;
    const bool overhangs = pass.aligned ? column + kLanes > all.columns
                                        : column == 0 || column + 2 * kLanes > all.columns;
    near_end_ =
        overhangs && (first_row < pass.end_rows || first_row + rows + pass.end_rows > all.count);
  }

  VRANK_DEVICE void load(Index row, int step, int count) {
    const Rows& rows = pass_.fold.rows;
    const std::byte* first = rows.data + row * rows.pitch + column_ * sizeof(Input);
    const Index pitch = step * rows.pitch;
    if constexpr (kMasked) mask_.load(rows, row, step, count, column_);
    if (near_end_ && !bounds_of(rows).hold_vectors(first, first + (count - 1) * pitch)) {
      uint4 vectors[kRows];
      load_rows_within(first, pitch, count, bounds_of(rows), vectors);
#pragma unroll
      for (int k = 0; k < kRows; ++k) vectors_[k] = vectors[k];
    } else if (pass_.aligned) {
#pragma unroll
      for (int k = 0; k < kRows; ++k, first += pitch)
        vectors_[k] = load_aligned(first, wanted(k, count));
    } else if (kRows == kGroup && count <= 2) {
      load_shifted<2>(first, pitch, count);
    } else {
      load_shifted<kRows>(first, pitch, count);
    }
  }

  [[nodiscard]] VRANK_DEVICE Input element(int k, int lane) const {
    const bool valid = !kMasked || (mask_.bits[k] >> lane & 1U) != 0;
    return valid ? lane_of<Input>(vectors_[k], lane) : Input{};
  }

 private:
  template <int kCount>
  VRANK_DEVICE void load_shifted(const std::byte* first, Index pitch, int count) {
    Straddle<sizeof(Input)> straddles[kRows];
#pragma unroll
    for (int k = 0; k < kCount; ++k, first += pitch) straddles[k].load(first, wanted(k, count));
#pragma unroll
    for (int k = 0; k < kRows; ++k) vectors_[k] = straddles[k].shifted();
  }

  [[nodiscard]] VRANK_DEVICE bool wanted(int k, int count) const {
    return k < count && (!kMasked || mask_.bits[k] != 0);
  }

  const FoldPass& pass_;
  Index column_;
  bool near_end_;
  uint4 vectors_[kRows];
  GroupMask<kLanes> mask_;
};

/// Short rows that lie end to end. The block copies all of its rows to shared memory in whole
/// vectors, and each thread then picks out one column.
template <class Op>
class StagedReader {
 public:
  using Input = typename Op::Input;
  static constexpr bool kStates = false;
  static constexpr int kLanes = 1;
  static constexpr int kResidentBlocks = sizeof(Input) < 8 && kMostResidentBlocks >= 6 ? 6 : 4;
  static constexpr int kLongRun = sizeof(Input) <= 2 ? 4 * kGroup : kGroup;

  VRANK_DEVICE StagedReader(const FoldPass& pass, Index column, Index first_row, Index rows)
      : first_row_(static_cast<int>(first_row)), pitch_(static_cast<int>(pass.fold.rows.pitch)) {
    const std::byte* first = pass.fold.rows.at(first_row);
    const int skew = static_cast<int>(skew_of(first));
    const int bytes = skew + static_cast<int>(rows) * pitch_;
    const Bounds bounds = bounds_of(pass.fold.rows);
    first -= skew;
    if (bounds.hold(first, first + round_up(bytes, kVectorBytes))) {
      for_each_vector(pass, skew, bytes, [&](std::byte* to, int offset) {
        __pipeline_memcpy_async(to, first + offset, kVectorBytes);
      });
    } else {
      for_each_vector(pass, skew, bytes, [&](std::byte* to, int offset) {
        if (bounds.hold(first + offset, first + offset + kVectorBytes)) {
          __pipeline_memcpy_async(to, first + offset, kVectorBytes);
        } else {
          *reinterpret_cast<uint4*>(to) = load_within(first + offset, bounds);
        }
      });
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    const int segment = kOneSegment ? 0 : static_cast<int>(threadIdx.y);
    offset_ = pass.stage_offset + skew + segment * (pass.segment_pitch - pass.segment_bytes) +
              static_cast<int>(column * sizeof(Input));
  }

  VRANK_DEVICE void load(Index row, int step, int count) {
    const std::byte* first =
        shared_bytes() + offset_ + (static_cast<int>(row) - first_row_) * pitch_;
    // Segments start in only eight different banks. Mirroring a whole group's tree spreads the
    // threads over the rest, and changes nothing since `combine` is commutative.
    constexpr bool kMirrors = !kOneSegment && !ops::UsesRank<Op> && sizeof(Input) == 2;
    const int mirror = kMirrors && count == kGroup ? static_cast<int>(threadIdx.y / 8 % 4 * 2) : 0;
#pragma unroll
    for (int k = 0; k < kGroup; ++k) {
      if (k < count)
        values_[k] = *reinterpret_cast<const Bits<Input>*>(first + (k ^ mirror) * step * pitch_);
    }
  }

  [[nodiscard]] VRANK_DEVICE Input element(int k, int /*lane*/) const {
    return bit_cast<Input>(static_cast<Bits<Input>>(values_[k]));
  }

 private:
  /// A row of threads reads one segment; where order does not matter, all share a single one.
  static constexpr bool kOneSegment = ops::AnyOrder<Op>;

  /// Calls `copy(to, offset)` for this thread's share of the vectors in the first `bytes`.
  template <class Copy>
  static VRANK_DEVICE void for_each_vector(const FoldPass& pass, int skew, int bytes, Copy copy) {
    const int padding = pass.segment_pitch - pass.segment_bytes;
    const int staged = kOneSegment ? bytes : pass.segment_pitch * static_cast<int>(blockDim.y);
#pragma unroll 2
    for (int at = thread_in_block() * kVectorBytes; at < staged;
         at += threads_in_block() * kVectorBytes) {
      const int segment = kOneSegment ? 0 : static_cast<int>(__umulhi(at, pass.per_segment_pitch));
      const int offset = at - segment * padding;
      const bool needed =
          at - segment * pass.segment_pitch < skew + pass.segment_bytes && offset < bytes;
      if (kOneSegment || needed) copy(shared_bytes() + pass.stage_offset + at, offset);
    }
  }

  int first_row_;
  int pitch_;
  int offset_;
  // Whole registers, or the compiler spends instructions on packing them.
  std::conditional_t<sizeof(Input) == 8, std::uint64_t, std::uint32_t> values_[kGroup] = {};
};

}  // namespace vrank::packed::cuda

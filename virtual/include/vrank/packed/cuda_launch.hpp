// What the host, which plans a launch, and the kernels agree on.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/packed/steps.hpp>

namespace vrank::packed {

namespace cuda {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;     ///< in a block, at most
inline constexpr int kVectorBytes = 16;  ///< that a thread loads at once
inline constexpr int kWordBytes = 4;
inline constexpr int kGroup = 8;  ///< rows that a thread has in flight

/// Divides numbers below 2^31 by a multiplication, as the GPU has no instruction for it.
class Divisor {
 public:
  explicit Divisor(Index value = 1)
      : value_(static_cast<std::uint32_t>(value)), inverse_((std::uint64_t{1} << 63) / value + 1) {}

  [[nodiscard]] VRANK_HD std::uint32_t value() const { return value_; }
  friend VRANK_HD std::uint32_t operator/(std::uint32_t n, const Divisor& by) {
    return static_cast<std::uint32_t>(UInt128{2 * n} * by.inverse_ >> 64);
  }
  friend VRANK_HD std::uint32_t operator%(std::uint32_t n, const Divisor& by) {
    return n - n / by * by.value_;
  }

 private:
  std::uint32_t value_;
  std::uint64_t inverse_;
};

/// One launch of a fold. Threads run across columns in x, down the rows in y, and over short spans
/// in z.
struct FoldPass {
  Fold fold;

  bool aligned = false;        ///< every row starts on a vector boundary
  bool ranks_restart = false;  ///< each span is a collective of its own
  Index end_rows = 0;          ///< at each end of the tensor, that a vector may reach out of
  Divisor column_blocks{};
  Divisor splits{};  ///< blocks down each span; each writes a row of its own
  int rows_per_thread = kGroup;

  // Where rows are staged in shared memory: in segments, padded to spread over the banks.
  int stage_offset = 0;
  int segment_bytes = 0;
  int segment_pitch = 0;
  std::uint32_t per_segment_pitch = 0;  ///< 2^32 over it, rounded up
};

template <class Kernel>
const void* address_of(Kernel* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

}  // namespace cuda

/// An op's kernels, as cudaLaunchKernel takes them. Index 1 of an array reads a mask.
struct CudaKernels {
  const void* few_scalars[2];   ///< one group of rows, an element a thread: the shortest latency
  const void* few_vectors[2];   ///< one group of rows
  const void* fewer_vectors;    ///< half a group, with fewer registers and so more threads
  const void* few_each;         ///< many spans, each of one group of short rows
  const void* many_scalars[2];  ///< any number of rows
  const void* many_vectors[2];
  const void* many_staged;  ///< rows too short for vectors
  const void* many_states;
  const void* scan_scalars;
  const void* scan_words;  ///< aligned words of narrow elements
};

}  // namespace vrank::packed

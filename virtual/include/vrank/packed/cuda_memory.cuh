// 16-byte loads and stores, at any address.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/packed/cuda_launch.hpp>

namespace vrank::packed::cuda {

#define VRANK_DEVICE __device__ __forceinline__

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr int kMostResidentBlocks = 1024 / kThreads;
#else
inline constexpr int kMostResidentBlocks = 1536 / kThreads;
#endif

/// The values of adjacent columns.
template <class T, int kLanes>
struct Lanes {
  T at[kLanes];
};

/// Adjacent elements that are read or written in one piece.
template <class T, int kLanes>
struct alignas(lesser<std::size_t>(kLanes * alignof(T), kVectorBytes)) Packet {
  T at[kLanes];
};

/// Unrolled loops, so that the arrays which they index stay in registers.
template <int kCount, class Work>
VRANK_DEVICE void each(Work work) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) work(i);
}

template <int kOuter, int kInner, class Work>
VRANK_DEVICE void each(Work work) {
  each<kOuter * kInner>([&](int i) { work(i / kInner, i % kInner); });
}

inline constexpr int kHalfVector = kVectorBytes / 2;

VRANK_DEVICE unsigned skew_of(const void* address) {
  return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address)) % kVectorBytes;
}

/// The bytes that may be read.
struct Bounds {
  const std::byte* begin;
  const std::byte* end;

  [[nodiscard]] VRANK_DEVICE bool hold(const std::byte* first, const std::byte* last) const {
    return begin <= first && last <= end;
  }

  /// Whether the half vectors that cover 16 bytes may be read, at both addresses and between.
  [[nodiscard]] VRANK_DEVICE bool hold_vectors(const std::byte* a, const std::byte* b) const {
    const std::byte* first = lesser(a, b);
    const std::byte* last = greater(a, b) + kVectorBytes + kHalfVector - 1;
    return hold(first - skew_of(first) % kHalfVector, last - skew_of(last) % kHalfVector);
  }
};

VRANK_DEVICE Bounds bounds_of(const Rows& rows) {
  const std::byte* last = rows.at(rows.count - 1);
  return {lesser(rows.data, last), greater(rows.data, last) + rows.row_bytes()};
}

// These two are in assembly so that the compiler cannot move a load down to its first use: the
// point is to have several in flight. They give zeros unless `wanted`.
VRANK_DEVICE uint4 load_aligned(const std::byte* address, bool wanted) {
  uint4 v = {};
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
               : "l"(address), "r"(static_cast<int>(wanted)));
  return v;
}

VRANK_DEVICE uint2 load_half(const std::byte* address, bool wanted) {
  uint2 v = {};
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %3, 0; @p ld.global.v2.u32 {%0, %1}, [%2]; }"
               : "+r"(v.x), "+r"(v.y)
               : "l"(address), "r"(static_cast<int>(wanted)));
  return v;
}

/// The 16 bytes at a multiple of kAlignment, from the aligned half vectors that cover them.
template <int kAlignment>
class Straddle {
 public:
  VRANK_DEVICE void load(const std::byte* address, bool wanted) {
    skew_ = kAlignment < kHalfVector ? skew_of(address) % kHalfVector : 0;
    const std::byte* first = address - skew_;
    halves_[0] = load_half(first, wanted);
    halves_[1] = load_half(first + kHalfVector, wanted);
    if constexpr (kAlignment < kHalfVector)
      halves_[2] = load_half(first + kVectorBytes, wanted && skew_ != 0);
  }

  [[nodiscard]] VRANK_DEVICE uint4 shifted() const {
    std::uint32_t w[6] = {halves_[0].x, halves_[0].y, halves_[1].x,
                          halves_[1].y, halves_[2].x, halves_[2].y};
#pragma unroll
    for (int i = 0; i < 5; ++i) w[i] = (skew_ & 4) != 0 ? w[i + 1] : w[i];
    if constexpr (kAlignment < 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) w[i] = __funnelshift_r(w[i], w[i + 1], 8 * skew_);  // modulo 32
    }
    return {w[0], w[1], w[2], w[3]};
  }

 private:
  uint2 halves_[3] = {};
  unsigned skew_ = 0;
};

/// For the two ends of a tensor, where a whole vector would reach outside it.
__device__ __noinline__ inline uint4 load_within(const std::byte* address, Bounds bounds) {
  std::uint32_t words[4] = {};
  const auto first = static_cast<int>(greater<Index>(0, bounds.begin - address));
  const auto end = static_cast<int>(lesser<Index>(kVectorBytes, bounds.end - address));
#pragma unroll
  for (int i = 0; i < kVectorBytes; ++i) {
    const auto* byte = reinterpret_cast<const std::uint8_t*>(address + i);
    const std::uint32_t value = first <= i && i < end ? *byte : 0;
    words[i / 4] |= value << 8 * (i % 4);
  }
  return {words[0], words[1], words[2], words[3]};
}

/// Not inlined, so that the rare case costs its callers no registers.
__device__ __noinline__ inline void load_rows_within(const std::byte* first, Index pitch, int count,
                                                     Bounds bounds, uint4* vectors) {
  // The rows are taken one by one, but need not be waited for one by one.
#pragma unroll 1
  for (int k = 0; k < count; ++k)
    asm volatile("prefetch.global.L1 [%0];" : : "l"(first + k * pitch));
#pragma unroll 1
  for (int k = 0; k < count; ++k, first += pitch) {
    const bool inside = bounds.hold_vectors(first, first);
    Straddle<1> straddle;
    straddle.load(first, inside);
    vectors[k] = inside ? straddle.shifted() : load_within(first, bounds);
  }
}

template <class T>
VRANK_DEVICE T lane_of(const uint4& vector, int lane) {
  const std::uint32_t words[4] = {vector.x, vector.y, vector.z, vector.w};
  if constexpr (sizeof(T) == 8) {
    return bit_cast<T>(std::uint64_t{words[2 * lane + 1]} << 32 | words[2 * lane]);
  } else {
    constexpr int kInWord = 4 / sizeof(T);
    return bit_cast<T>(
        static_cast<Bits<T>>(words[lane / kInWord] >> 8 * sizeof(T) * (lane % kInWord)));
  }
}

/// In assembly, so that it stays one store however the vector was put together.
VRANK_DEVICE void store_aligned(void* address, const uint4& v) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(address), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
               : "memory");
}

/// Stores the first `count` lanes, if there are that many.
template <class T, int kLanes>
VRANK_DEVICE void store(std::byte* address, const Lanes<T, kLanes>& lanes, int count) {
  if constexpr (sizeof(lanes) % kVectorBytes == 0) {
    if (count >= kLanes && skew_of(address) == 0) {
      constexpr int kVectors = sizeof(lanes) / kVectorBytes;
      const auto vectors = bit_cast<Lanes<uint4, kVectors>>(lanes);
#pragma unroll
      for (int i = 0; i < kVectors; ++i) store_aligned(address + i * kVectorBytes, vectors.at[i]);
      return;
    }
  }
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) reinterpret_cast<T*>(address)[lane] = lanes.at[lane];
  }
}

extern __shared__ uint4 shared_vectors[];

VRANK_DEVICE std::byte* shared_bytes() { return reinterpret_cast<std::byte*>(shared_vectors); }
VRANK_DEVICE int thread_in_block() {
  return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}
VRANK_DEVICE int threads_in_block() {
  return static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
}

/// Lets the next kernel in the stream get ready meanwhile, if it asked to be launched early.
VRANK_DEVICE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Holds a kernel that was launched early until the one before it in the stream has ended.
VRANK_DEVICE void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

}  // namespace vrank::packed::cuda

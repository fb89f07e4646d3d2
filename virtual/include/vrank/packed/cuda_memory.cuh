// 16-byte loads and stores, at any address.
#pragma once

#include <cstddef>
#include <cstdint>

#include <vrank/packed/cuda_launch.hpp>

namespace vrank::packed::cuda {

#define VRANK_DEVICE __device__ __forceinline__

/// The values of adjacent columns.
template <class T, int kLanes>
struct Lanes {
  T at[kLanes];
};

/// The bytes that may be read.
struct Bounds {
  const std::byte* begin;
  const std::byte* end;

  [[nodiscard]] VRANK_DEVICE bool hold(const std::byte* first, const std::byte* last) const {
    return begin <= first && last <= end;
  }
};

VRANK_DEVICE Bounds bounds_of(const Rows& rows) {
  const std::byte* last = rows.at(rows.count - 1);
  return {lesser(rows.data, last), greater(rows.data, last) + rows.row_bytes()};
}

VRANK_DEVICE unsigned skew_of(const void* address) {
  return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address)) % kVectorBytes;
}

/// Zeros unless `wanted`. In assembly, so that the compiler cannot move the load down to its first
/// use: the point is to have several in flight.
VRANK_DEVICE uint4 load_aligned(const std::byte* address, bool wanted) {
  uint4 v = {0, 0, 0, 0};
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
      : "l"(address), "r"(static_cast<int>(wanted)));
  return v;
}

/// The two aligned vectors around an address.
struct Straddle {
  VRANK_DEVICE void load(const std::byte* address, bool wanted) {
    skew = skew_of(address);
    low = load_aligned(address - skew, wanted);
    high = load_aligned(address - skew + kVectorBytes, wanted && skew != 0);
  }

  /// The 16 bytes at the address.
  [[nodiscard]] VRANK_DEVICE uint4 shifted() const {
    std::uint32_t w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) w[i] = (skew & 8) != 0 ? w[i + 2] : w[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) w[i] = (skew & 4) != 0 ? w[i + 1] : w[i];
    const unsigned bits = 8 * skew;  // the funnel shift takes this modulo 32
    return {__funnelshift_r(w[0], w[1], bits), __funnelshift_r(w[1], w[2], bits),
            __funnelshift_r(w[2], w[3], bits), __funnelshift_r(w[3], w[4], bits)};
  }

  uint4 low;
  uint4 high;
  unsigned skew;
};

/// For the two ends of a tensor, where a whole vector would reach outside it.
__device__ __noinline__ inline uint4 load_within(const std::byte* address, Bounds bounds) {
  std::uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < kVectorBytes; ++i) {
    const auto* byte = reinterpret_cast<const std::uint8_t*>(address + i);
    const std::uint32_t value = bounds.hold(address + i, address + i + 1) ? *byte : 0;
    words[i / 4] |= value << 8 * (i % 4);
  }
  return {words[0], words[1], words[2], words[3]};
}

/// The 16 bytes at any address.
VRANK_DEVICE uint4 load_anywhere(const std::byte* address, Bounds bounds) {
  const std::byte* first = address - skew_of(address);
  if (!bounds.hold(first, first + 2 * kVectorBytes)) return load_within(address, bounds);
  Straddle straddle;
  straddle.load(address, true);
  return straddle.shifted();
}

template <class T>
VRANK_DEVICE T lane_of(const uint4& vector, int lane) {
  const std::uint32_t words[4] = {vector.x, vector.y, vector.z, vector.w};
  if constexpr (sizeof(T) == 8) {
    return bit_cast<T>(std::uint64_t{words[2 * lane + 1]} << 32 | words[2 * lane]);
  } else {
    constexpr int kInWord = 4 / sizeof(T);
    return bit_cast<T>(static_cast<Bits<T>>(words[lane / kInWord] >> 8 * sizeof(T) * (lane % kInWord)));
  }
}

/// Stores the first `count` lanes, if there are that many.
template <class T, int kLanes>
VRANK_DEVICE void store(std::byte* address, const Lanes<T, kLanes>& lanes, int count) {
  if constexpr (sizeof(lanes) % kVectorBytes == 0) {
    if (count >= kLanes && skew_of(address) == 0) {
      constexpr int kVectors = sizeof(lanes) / kVectorBytes;
      const auto vectors = bit_cast<Lanes<uint4, kVectors>>(lanes);
#pragma unroll
      for (int i = 0; i < kVectors; ++i) __stwb(reinterpret_cast<uint4*>(address) + i, vectors.at[i]);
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
VRANK_DEVICE int thread_in_block() { return static_cast<int>(threadIdx.y * blockDim.x + threadIdx.x); }
VRANK_DEVICE int threads_in_block() { return static_cast<int>(blockDim.x * blockDim.y); }

/// Holds a kernel that was launched early until the one before it in the stream has ended.
VRANK_DEVICE void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

}  // namespace vrank::packed::cuda

// What code needs in order to compile for both the host and the device.
#pragma once

#include <bit>
#include <cstdint>

#ifdef __CUDACC__
#define VRANK_HD __host__ __device__ __forceinline__
#else
#define VRANK_HD __attribute__((always_inline)) inline
#endif

namespace vrank {

/// Every count, rank and offset.
using Index = std::int64_t;

__extension__ using Int128 = __int128;
__extension__ using UInt128 = unsigned __int128;

template <class To, class From>
VRANK_HD To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof(To));
  return to;
}

// By value, unlike std::min and std::max: references to constants do not exist on the device.
template <class T>
VRANK_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
VRANK_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
VRANK_HD constexpr T ceil_div(T count, T unit) {
  return (count + unit - 1) / unit;
}

template <class T>
VRANK_HD constexpr T round_up(T count, T unit) {
  return ceil_div(count, unit) * unit;
}

/// The nearest powers of two, for counts that are not negative.
constexpr Index floor_power(Index count) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(count)));
}
constexpr Index ceil_power(Index count) {
  return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

/// The exponent of a power of two.
constexpr int log2_of(Index power) { return std::countr_zero(static_cast<std::uint64_t>(power)); }

}  // namespace vrank

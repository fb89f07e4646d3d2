// The 16-bit float types, and conversions that give the same bits on every CPU and GPU.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <vrank/portable.hpp>

namespace vrank {

// Enums, not structs: compilers vectorise loops over them as they do loops over integers.
enum class Float16 : std::uint16_t {};
enum class BFloat16 : std::uint16_t {};

template <class T>
concept HalfFloat = std::same_as<T, Float16> || std::same_as<T, BFloat16>;
template <class T>
concept Float = HalfFloat<T> || std::floating_point<T>;

/// The unsigned integer as wide as T.
template <class T>
using Bits = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

/// The type in which arithmetic on T is done.
template <class T>
using Wide = std::conditional_t<HalfFloat<T>, float, T>;

template <Float T>
struct Layout {
  static constexpr int kMantissaBits = std::same_as<T, Float16>    ? 10
                                       : std::same_as<T, BFloat16> ? 7
                                       : std::same_as<T, float>    ? 23
                                                                   : 52;
  static constexpr Bits<T> kSign = Bits<T>{1} << (8 * sizeof(T) - 1);
  static constexpr Bits<T> kMagnitude = kSign - 1;
  static constexpr Bits<T> kInfinity = kMagnitude >> kMantissaBits << kMantissaBits;
  /// The one NaN that reductions give: positive, quiet, no payload.
  static constexpr Bits<T> kNan = kInfinity | Bits<T>{1} << (kMantissaBits - 1);
};

template <Float T>
VRANK_HD T infinity() {
  return bit_cast<T>(Bits<T>{Layout<T>::kInfinity});
}

template <Float T>
VRANK_HD T canonical_nan() {
  return bit_cast<T>(Bits<T>{Layout<T>::kNan});
}

template <Float T>
VRANK_HD Bits<T> magnitude_bits(T x) {
  return bit_cast<Bits<T>>(x) & Layout<T>::kMagnitude;
}

template <Float T>
VRANK_HD bool is_nan(T x) {
#ifdef __CUDA_ARCH__
  if constexpr (std::same_as<T, float>) return isnan(x);  // one instruction
#endif
  return magnitude_bits(x) > Layout<T>::kInfinity;
}

template <Float T>
VRANK_HD bool is_finite(T x) {
  return magnitude_bits(x) < Layout<T>::kInfinity;
}

namespace detail {

// The host versions have no branches, so that loops around them vectorise.
VRANK_HD float from_float16(std::uint16_t bits) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  constexpr std::uint32_t kRebias = (127U - 15U) << 23;
  const std::uint32_t word = bits;
  const std::uint32_t shifted = (word & 0x7fffU) << 13;
  const std::uint32_t normal = shifted + (shifted >= 0x7c00U << 13 ? 2 * kRebias : kRebias);
  // A subnormal is read with a leading one, which is then taken off.
  const float subnormal = bit_cast<float>(shifted + kRebias + (1U << 23)) - 0x1p-14F;
  const std::uint32_t size = shifted < 1U << 23 ? bit_cast<std::uint32_t>(subnormal) : normal;
  return bit_cast<float>(size | (word & 0x8000U) << 16);
#endif
}

VRANK_HD std::uint16_t to_float16(float value) {
#ifdef __CUDA_ARCH__
  std::uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const std::uint32_t size = magnitude_bits(value);
  const std::uint32_t rebiased = size - ((127U - 15U) << 23);
  const std::uint32_t normal = lesser((rebiased + 0xfffU + (size >> 13 & 1U)) >> 13, 0x7c00U);
  // The last place of 0.5 is the smallest float16, so the addition does the rounding.
  const std::uint32_t subnormal = bit_cast<std::uint32_t>(bit_cast<float>(size) + 0.5F) & 0x7ffU;
  const std::uint32_t sign = bit_cast<std::uint32_t>(value) >> 16 & 0x8000U;
  return static_cast<std::uint16_t>(sign | (size < (127U - 14U) << 23 ? subnormal : normal));
#endif
}

VRANK_HD std::uint16_t to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  std::uint32_t pair;  // the instruction for two is four times as fast as that for one
  asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
  return static_cast<std::uint16_t>(pair);
#else
  const auto bits = bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
#endif
}

}  // namespace detail

/// Exact.
template <class T>
VRANK_HD Wide<T> widen(T x) {
  if constexpr (std::same_as<T, Float16>) {
    return detail::from_float16(static_cast<std::uint16_t>(x));
  } else if constexpr (std::same_as<T, BFloat16>) {
    return bit_cast<float>(static_cast<std::uint32_t>(x) << 16);
  } else {
    return x;
  }
}

/// Rounds to nearest even, keeps subnormals, and makes every NaN the canonical one.
template <class T>
VRANK_HD T narrow(Wide<T> x) {
  if constexpr (HalfFloat<T>) {
    const std::uint16_t bits =
        std::same_as<T, Float16> ? detail::to_float16(x) : detail::to_bfloat16(x);
    return static_cast<T>(is_nan(x) ? std::uint16_t{Layout<T>::kNan} : bits);
  } else if constexpr (Float<T>) {
    return is_nan(x) ? canonical_nan<T>() : x;
  } else {
    return x;
  }
}

/// As `narrow`, to any float type.
template <Float T>
VRANK_HD T convert(float x) {
  return narrow<T>(x);
}

/// Rounds once. `rest` is what `x` itself has lost, which can decide a tie between 16-bit floats.
template <Float T>
VRANK_HD T convert(double x, [[maybe_unused]] double rest = 0) {
  const auto near = static_cast<Wide<T>>(x);
  if constexpr (HalfFloat<T>) {
    // An inexact float is made odd, so that it cannot look like a tie.
    const double off = x == near ? rest : x - near;
    const auto bits = bit_cast<std::uint32_t>(near);
    const std::uint32_t toward_x = (off < 0) == (bits >> 31 != 0) ? bits + 1 : bits - 1;
    const bool moves = off != 0 && is_finite(near) && (bits & 1U) == 0;
    return narrow<T>(bit_cast<float>(moves ? toward_x : bits));
  } else {
    return narrow<T>(near);
  }
}

}  // namespace vrank

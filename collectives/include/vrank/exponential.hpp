// Sums of exponentials that neither overflow nor underflow.
#pragma once

#include <cmath>
#include <concepts>

#include <vrank/floats.hpp>

namespace vrank {
namespace detail {

/// Taylor's series up to x^kLast, from term kTerm on, whose coefficient is given.
template <int kLast, int kTerm = 0, class T>
VRANK_HD T exp_series(T x, T coefficient) {
  if constexpr (kTerm == kLast) {
    return coefficient;
  } else {
    return coefficient + x * exp_series<kLast, kTerm + 1>(x, coefficient / (kTerm + 1));
  }
}

}  // namespace detail

/// e^x for x <= 0, within (3 + 1.2|x|) ulp; results near the subnormal range may be 0. The host
/// version is here because a call to libm would keep the loop around it from vectorising.
template <std::floating_point T>
VRANK_HD T exp_nonpositive(T x) {
  constexpr bool kSingle = std::same_as<T, float>;
#ifdef __CUDA_ARCH__
  if constexpr (kSingle) {
    float power = x * 0x1.715476p0F;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));  // `__expf`, less its work for subnormals
    return power;
  } else {
    return exp(x);
  }
#else
  constexpr T kLowest = kSingle ? -80 : -700;
  // Adding this leaves the nearest integer, plus the exponent's bias, in the low bits.
  constexpr T kRounder = kSingle ? 0x1.8p23 + 127 : 0x1.8p52 + 1023;
  constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  constexpr T kLn2Low = kSingle ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;
  const T clamped = x < kLowest ? kLowest : x;
  const T rounded = clamped * static_cast<T>(0x1.71547652b82fep0) + kRounder;
  const T power = rounded - kRounder;
  const T rest = clamped - power * kLn2High - power * kLn2Low;
  const T series = detail::exp_series<(kSingle ? 7 : 13)>(rest, T{1});
  const T scale = bit_cast<T>(bit_cast<Bits<T> >(rounded) << Layout<T>::kMantissaBits);
  return x < kLowest ? T{0} : series * scale;
#endif
}

/// e^(shift - top) for shift <= top, taking equal infinities as equal.
template <std::floating_point T>
VRANK_HD T relative_weight(T shift, T top) {
  return exp_nonpositive(shift == top ? T{0} : shift - top);
}

/// The number `sum` * e^`shift`. A NaN on either side of an addition ends up in `sum`.
template <std::floating_point T>
struct ExpSum {
  T shift;
  T sum;

  friend VRANK_HD ExpSum operator+(ExpSum a, ExpSum b) {
    const bool rises = a.shift < b.shift;
    const T top = rises ? b.shift : a.shift;
    const T weight = relative_weight(rises ? a.shift : b.shift, top);
    return {top, (rises ? b.sum : a.sum) + (rises ? a.sum : b.sum) * weight};
  }
};

}  // namespace vrank

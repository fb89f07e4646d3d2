// Arithmetic that is rounded at every step, as a real library's is.
#pragma once

#include <cmath>
#include <cstdint>

#include <vrank/dtype.hpp>

namespace vrank {

/// Where and how a mean divides by the number of ranks.
enum class Divide : std::uint8_t {
  kNever,
  kAfter,
  kBefore,
  kReciprocal,  ///< before, by multiplying with 1/R rounded to the precision of the steps
};

/// What a + b loses when it is rounded to `sum`, exactly (Knuth's two-sum).
VRANK_HD double lost_in(double sum, double a, double b) {
  const double of_b = sum - a;
  return (a - (sum - of_b)) + (b - of_b);
}

/// Elements of type T, in steps of precision A.
template <Float T, Float A>
struct Stepwise {
  using State = Wide<A>;

  VRANK_HD Stepwise(Index count, Divide how, bool multiplies)
      : ranks(static_cast<State>(count)), divide(how), product(multiplies) {}

  State ranks;
  State reciprocal = rounded(1 / ranks);
  Divide divide;
  bool product;

  /// Float32 has bits enough that rounding to it first never changes a 16-bit result.
  static VRANK_HD State rounded(State x) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if constexpr (std::is_same_v<A, BFloat16>) {
      std::uint32_t bits;  // x in the upper half
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(x), "f"(0.F));
      return bit_cast<float>(bits);
    }
#endif
    if constexpr (HalfFloat<A>) return widen(narrow<A>(x));
    return x;
  }
  static VRANK_HD State load(T x) {
    if constexpr (std::is_same_v<T, A> || sizeof(A) > sizeof(T)) return widen(x);
    return widen(convert<A>(widen(x)));
  }

  [[nodiscard]] VRANK_HD State lift(T x) const {
    if (divide == Divide::kBefore) return rounded(load(x) / ranks);
    return divide == Divide::kReciprocal ? rounded(load(x) * reciprocal) : load(x);
  }
  [[nodiscard]] VRANK_HD State combine(State a, State b) const {
    return rounded(product ? a * b : a + b);
  }
  [[nodiscard]] VRANK_HD State fuse(State sum, T x) const {
    if constexpr (HalfFloat<A>) {
      const double scaled = static_cast<double>(load(x)) * reciprocal;
      const double total = scaled + sum;
      return widen(convert<A>(total, lost_in(total, scaled, sum)));
    } else {
      return std::fma(load(x), reciprocal, sum);
    }
  }
  [[nodiscard]] VRANK_HD T finish(State sum) const {
    return convert<T>(divide == Divide::kAfter ? rounded(sum / ranks) : sum);
  }
};

/// A column's sum in twice the precision of float64.
struct Total {
  double high = 0;
  double low = 0;
  double least = infinity<double>();  ///< the smallest magnitude above zero
  double poison = 0;                  ///< NaN once a value is not finite

  VRANK_HD void add(double x) {
    const double sum = high + x;
    low += lost_in(sum, high, x);
    high = sum;
    poison += 0 * x;
    least = x == 0 ? least : lesser(least, std::fabs(x));
  }
};

}  // namespace vrank

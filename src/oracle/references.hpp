// The exact result of each op on one column, and the bound around it. docs/verdicts.md derives the
// bounds. Each reference takes values with `add`, in rank order, and answers `expected`.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "expected.hpp"
#include "format.hpp"

namespace vrank::oracle {

/// The arithmetic that a result may have come from.
struct Arithmetic {
  /// The defined answer, or else any order with each step rounded to the claim's wire.
  Arithmetic(const Claim& claim, Index count, bool is_defined)
      : dtype(claim.input),
        defined(is_defined),
        ranks(static_cast<Number>(count)),
        depth(defined ? log2_of(ceil_power(count)) : ranks - 1),
        scale(claim.scale),
        step(!is_float(dtype) ? DType::kFloat64
             : defined        ? wide_dtype(dtype)
                              : claim.wire.value_or(dtype)),
        result(is_float(dtype) ? dtype : DType::kFloat64) {}

  DType dtype;
  bool defined;
  Number ranks;
  Number depth;  ///< roundings on the way from one input to the result
  Number scale;
  FloatFormat step;
  FloatFormat result;
  /// Whether the inputs are rounded on their way to the first step.
  bool narrows = step.precision < result.precision || step.max_exponent < result.max_exponent;
  /// Of a sum, relative to Σ|x|. The first term holds for any order (Jeannerod and Rump, 2013).
  Number sum_error = std::min((ranks - 1) * step.unit, std::expm1(depth* step.unit));
  Number product_error = std::expm1((narrows ? 2 * ranks : ranks - 1) * step.unit);

  /// Widens `expected` by the last rounding, from the precision of the steps to that of the result.
  void round_result(Expected& expected, bool always = false) const {
    if (always || step.precision != result.precision) {
      expected.bound +=
          result.unit * (std::abs(expected.exact) + expected.bound) + result.smallest / 2;
    }
    expected.may_rise |= expected.exact + expected.bound > result.largest;
    expected.may_fall |= expected.exact - expected.bound < -result.largest;
  }
};

inline bool adds_floats(const Claim& claim) {
  return is_float(claim.input) && (claim.op == "sum" || claim.op == "mean");
}

/// A rank that is taken in no times, or twice.
struct Tampering {
  Index rank = -1;
  int times = 1;
};

/// The reference of one op on one column, which holds a value for each rank.
using Predictor = Expected (*)(std::span<const Number> column, const Tampering&, const Arithmetic&);
Predictor predictor_of(const Claim& claim);

/// Real is wide enough that no sum of inputs overflows it.
template <class Real, bool kMean>
struct FloatSum {
  using Value = Real;
  Real positive = 0;
  Real negative = 0;  // and NaN

  void add(Real x, Index /*rank*/) {
    // Without a branch, which would fail on every other value.
    Real* const sides[] = {&negative, &positive};
    *sides[x > 0] += x;
  }

  [[nodiscard]] Expected expected(const Arithmetic& how) const {
    const Number magnitude = Number{positive} - negative;
    const Number divisor = kMean ? how.ranks : 1;
    const Number factor = std::abs(how.scale) / divisor;
    // A factor may be applied after the result has left the wire.
    const Number unit = how.defined ? how.step.unit : greater(how.step.unit, how.result.unit);
    const Number underflow =
        (how.defined ? how.step.smallest : greater(how.step.smallest, how.result.smallest)) / 2;
    const Number underflows = (how.defined ? 1 : how.ranks) * underflow;
    // Each rounding besides the sum's own is a relative error, or an absolute one if it underflows.
    Number error = how.sum_error + how.ranks * std::numeric_limits<Real>::epsilon();
    Number lost = 0;
    const auto rounds = [&](Number relative, Number absolute) {
      lost = lost * (1 + relative) + (1 + error) * absolute;
      error += (1 + error) * relative;
    };
    // A factor may be rounded too, and be subnormal.
    const auto of_factor = [&](Number value) {
      return value != 0 && value < how.step.smallest_normal ? underflow / value : 0;
    };
    if (how.narrows) rounds(how.step.unit, underflows * greater<Number>(1, factor));
    if (kMean) {  // R, its reciprocal and the product, before or after the sum
      rounds(3 * unit + of_factor(1 / divisor),
             underflows * greater<Number>(1, std::abs(how.scale)));
    }
    if (how.scale != 1) rounds(2 * unit + of_factor(factor), underflows);

    Expected sum = {(Number{positive} + negative) * how.scale / divisor,
                    error * factor * magnitude + lost};
    if (!kMean || !how.defined) {
      const Number growth = (1 + error) * greater<Number>(1, std::abs(how.scale));
      sum.may_rise = positive * growth > how.step.largest;
      sum.may_fall = -negative * growth > how.step.largest;
      sum.may_be_nan = sum.may_rise && sum.may_fall;
      if (how.scale < 0) std::swap(sum.may_rise, sum.may_fall);
    }
    how.round_result(sum);
    if (kMean && how.defined) sum.may_rise = sum.may_fall = false;
    return sum;
  }
};

/// Of a column of which Σ|x| and Σx are known.
template <class Real>
Expected expected_of_sum(bool mean, Real magnitude, Real sum, const Arithmetic& how) {
  const Real positive = magnitude / 2 + sum / 2;
  return mean ? FloatSum<Real, true>{positive, sum - positive}.expected(how)
              : FloatSum<Real, false>{positive, sum - positive}.expected(how);
}

struct FloatProduct {
  using Value = Number;
  Number fraction = 1;
  Index exponent = 0;
  Number growth = 1;     // of the factors above 1
  Number shrinkage = 1;  // of those below

  void add(Number x, Index /*rank*/) {
    int shift = 0;
    fraction = std::frexp(fraction * x, &shift);
    if (std::isfinite(fraction)) exponent += shift;
    (std::abs(x) > 1 ? growth : shrinkage) *= std::abs(x);
  }

  [[nodiscard]] Expected expected(const Arithmetic& how) const {
    // Far outside every dtype's range, and still within that of a Number.
    constexpr Index kFar = 8000;
    const Number exact = std::ldexp(fraction, static_cast<int>(std::clamp(exponent, -kFar, kFar)));
    const Number error = how.product_error + how.ranks * std::numeric_limits<Number>::epsilon();
    const bool overflows = growth * (1 + error) > how.step.largest;
    const bool underflows = shrinkage < how.step.smallest_normal * (1 + error);
    Expected product = {exact, exact == 0 ? 0 : error * std::abs(exact)};
    // What an underflow loses is then multiplied by the factors that come later.
    if (underflows && fraction != 0)
      product.bound += how.ranks * how.step.smallest * growth * (1 + error);
    product.may_rise = overflows && !std::signbit(exact);
    product.may_fall = overflows && std::signbit(exact);
    product.may_be_nan = overflows && underflows;
    product.keeps_sign = true;
    if (std::isinf(product.bound)) product.cleared = 0;
    how.round_result(product);
    return product;
  }
};

template <class Real>
struct LogSumExp {
  using Value = Real;
  Real top = -std::numeric_limits<Real>::infinity();
  Real sum = 0;

  void add(Real x, Index /*rank*/) {
    if (x > top) {
      sum *= std::exp(top - x);
      top = x;
    }
    sum += x == top ? 1 : std::exp(x - top);
  }

  [[nodiscard]] Expected expected(const Arithmetic& how) const {
    // vrank keeps wide states, and only the result is rounded to the dtype.
    const Number unit = how.result.precision > 24 ? how.result.unit : 0x1p-24L;
    const Number exact = top + std::log(sum);
    const Number of_sum =
        std::expm1(unit * (8 * how.depth + 4 * std::log(static_cast<double>(how.ranks))));
    const Number own = how.ranks * std::numeric_limits<Real>::epsilon();
    Expected result = {exact, of_sum + own + unit * (4 * std::log(sum) + std::abs(exact))};
    // Others keep a logarithm in the dtype at each step, whose error counts by its share of the
    // sum.
    if (!how.defined) result.bound += how.depth * how.step.unit * (std::abs(exact) + 4);
    how.round_result(result, true);
    return result;
  }
};

/// `kRank` asks for the first rank that holds the extreme, and not for its value.
template <class T, bool kLargest, bool kRank>
struct Extreme {
  using Value = T;
  T best = 0;
  Index holder = -1;

  void add(T x, Index rank) {
    // NOLINTNEXTLINE(misc-redundant-expression): a test for NaN that integers can take too
    const bool settled = best != best;
    if (holder < 0 || (!settled && !(kLargest ? x <= best : x >= best))) {
      best = x;
      holder = rank;
    }
  }
  [[nodiscard]] Expected expected(const Arithmetic& /*how*/) const {
    return {kRank ? static_cast<Number>(holder) : static_cast<Number>(best)};
  }
};

/// The value of `dtype` that has the low bits of `value`.
inline Int128 wrap(UInt128 value, DType dtype) {
  const auto spare = static_cast<int>(128 - 8 * size_of(dtype));
  value <<= spare;
  return is_signed_integer(dtype) ? static_cast<Int128>(value) >> spare
                                  : static_cast<Int128>(value >> spare);
}

/// Sums, products and bitwise ops, modulo 2^64. `kCount` asks for the number of set bits.
template <class Combine, std::uint64_t kIdentity, bool kCount = false>
struct Modular {
  using Value = std::uint64_t;
  Value total = kIdentity;

  void add(Value x, Index /*rank*/) { total = Combine{}(total, x); }
  [[nodiscard]] Expected expected(const Arithmetic& how) const {
    if (kCount) return {static_cast<Number>(std::popcount(total << (64 - 8 * size_of(how.dtype))))};
    return {static_cast<Number>(wrap(total, how.dtype))};
  }
};

struct IntegerMean {
  using Value = Int128;
  Int128 sum = 0;

  void add(Int128 x, Index /*rank*/) { sum += x; }
  [[nodiscard]] Expected expected(const Arithmetic& how) const {
    const auto ranks = static_cast<Index>(how.ranks);
    const Int128 mean = sum / ranks;
    const Int128 wrapped_mean = wrap(sum, how.dtype) / ranks;
    Expected result = {static_cast<Number>(mean)};
    if (!how.defined) result.wrapped = static_cast<Number>(wrapped_mean);
    return result;
  }
};

}  // namespace vrank::oracle

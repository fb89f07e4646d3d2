#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <vrank/dtype.hpp>

namespace vrank::oracle {

/// From best to worst.
enum class Verdict : std::uint8_t { kIdentical, kRounding, kUndecided, kOverflow, kWrong };

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames = {"identical", "rounding", "undecided",
                                                      "overflow", "wrong"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

/// Why a result is wrong.
enum class Cause : std::uint8_t {
  kNone,
  kUnknown,      ///< no order of operations gives it
  kRanksDiffer,  ///< ranks that should hold one result hold different bits
  kNotDefined,   ///< the route promises the defined bits, and these are others
  kVirtual,      ///< the virtual result itself is outside the oracle's bound
};

/// Holds every value of every dtype exactly.
using Number = long double;

struct Element {
  Index rank = 0;
  Index index = 0;  ///< in the flat result
  DType dtype = DType::kFloat32;
  Number got = 0;
  Number exact = 0;
  Number bound = 0;
  std::uint64_t bits = 0;  ///< of `got`
};

/// What comparing a result has shown. Trivially copyable, so that it can be sent as it is.
struct Finding {
  Verdict verdict = Verdict::kIdentical;
  Cause cause = Cause::kNone;
  Index compared = 0;
  Index wrong = 0;           ///< elements whose verdict is `overflow` or `wrong`
  double max_abs_error = 0;  ///< against the exact result, where both are finite
  Element first;             ///< the first element with this verdict, if it fails

  [[nodiscard]] bool fails() const { return verdict >= Verdict::kOverflow; }

  void merge(const Finding& other) {
    const bool earlier = other.verdict == verdict && other.first.index < first.index;
    if (other.verdict > verdict || earlier) {
      verdict = other.verdict;
      cause = other.cause;
      first = other.first;
    }
    compared += other.compared;
    wrong += other.wrong;
    max_abs_error = greater(max_abs_error, other.max_abs_error);
  }
};

}  // namespace vrank::oracle

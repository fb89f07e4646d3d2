#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <vrank/dtype.hpp>

namespace vrank::oracle {

/// From best to worst.
enum class Verdict : std::uint8_t {
  kIdentical,
  kReplayed,
  kRounding,
  kUndecided,
  kOverflow,
  kWrong,
};

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames = {"identical", "replayed", "rounding",
                                                      "undecided", "overflow", "wrong"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

/// What shows that a result is wrong, or leaves it undecided.
enum class Ground : std::uint8_t {
  kBound,        ///< no order of operations gives it
  kRanksDiffer,  ///< ranks that should hold one result hold different bits
  kNotDefined,   ///< the route promises the defined bits, and these are others
  kOffOrder,     ///< it departs from a confirmed order
  kVirtual,      ///< the virtual result itself is outside the oracle's bound
  kUnlikely,     ///< it is within the bound, but rounding would hardly give it
  kUnrepeated,   ///< a call gave what the library otherwise does not
};

/// The fault that would give a result.
struct Cause {
  enum class Kind : std::uint8_t {
    kUnknown,
    kMissingRank,
    kDoubledRank,
    kScaled,
    kUnwritten,
    kShifted,
    kBitFlip,
    kPaddingLeak,
    kNanDropped,
    kRanksDiffer,
  };
  Kind kind = Kind::kUnknown;
  std::optional<Index> rank;
  std::optional<double> factor;
  std::optional<Index> shift;  ///< element i holds what belongs at i + shift
  std::optional<int> bit;
  std::optional<DType> wire;  ///< a narrower precision whose rounding would explain it
  bool others_fit = false;    ///< another rank would explain it as well
  bool other_op = false;      ///< the factor makes a sum the mean, or a mean the sum
};

constexpr std::string_view name_of(Cause::Kind kind) {
  constexpr std::array<std::string_view, 10> kNames = {
      "unknown", "missing-rank", "doubled-rank", "scaled",      "unwritten",
      "shifted", "bit-flip",     "padding-leak", "nan-dropped", "ranks-differ"};
  return kNames.at(static_cast<std::size_t>(kind));
}

/// Holds every value of every dtype exactly.
using Number = long double;

struct Element {
  Index rank = 0;
  Index index = 0;  ///< in the flat result
  DType dtype = DType::kFloat32;
  Number got = 0;
  Number exact = 0;
  Number bound = 0;
  std::uint64_t bits = 0;                 ///< of `got`
  std::optional<std::uint64_t> due_bits;  ///< where it is known to the bit what it should be

  /// The one bit in which it differs from what is due, if it is just one.
  [[nodiscard]] std::optional<int> flipped_bit() const {
    const std::uint64_t differing = bits ^ due_bits.value_or(bits);
    if (!std::has_single_bit(differing)) return std::nullopt;
    return std::countr_zero(differing);
  }
};

/// What comparing a result has shown. Trivially copyable, so that it can be sent as it is.
struct Finding {
  Verdict verdict = Verdict::kIdentical;
  Ground ground = Ground::kBound;
  Cause cause = {};
  Index compared = 0;
  Index replayed = 0;        ///< elements that have the value of the order that was replayed
  Index wrong = 0;           ///< elements whose verdict is `overflow` or `wrong`
  double max_abs_error = 0;  ///< against the exact result, where both are finite
  Element first = {};        ///< the first element with this verdict, if it fails

  [[nodiscard]] bool fails() const { return verdict >= Verdict::kOverflow; }

  [[nodiscard]] bool has_cause() const {
    return verdict == Verdict::kWrong || cause.kind != Cause::Kind::kUnknown;
  }

  /// An order explains a result only if it explains all of it, so this comes after every merge.
  void settle() {
    if (!fails() && verdict != Verdict::kIdentical && replayed == compared && compared > 0)
      verdict = Verdict::kReplayed;
  }

  void merge(const Finding& other) {
    const bool earlier = other.verdict == verdict && other.first.index < first.index;
    if (other.verdict > verdict || earlier) {
      verdict = other.verdict;
      ground = other.ground;
      cause = other.cause;
      first = other.first;
    }
    compared += other.compared;
    replayed += other.replayed;
    wrong += other.wrong;
    max_abs_error = greater(max_abs_error, other.max_abs_error);
  }
};

}  // namespace vrank::oracle

#include "traps.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace vrank::doctor {
namespace {

using enum DType;
using Trials = std::vector<Trial>;

constexpr DType kFloats[] = {kFloat32, kFloat64, kFloat16, kBFloat16};
constexpr DType kSigned[] = {kInt8, kInt16, kInt32, kInt64};
constexpr DType kUnsigned[] = {kUInt8, kUInt16, kUInt32, kUInt64};

Number power(Index exponent) { return std::ldexp(Number{1}, static_cast<int>(exponent)); }
Number top_bit(DType dtype) { return power(8 * size_of(dtype) - 1); }

/// Builds the trials of each trap for one number of ranks.
struct Maker {
  int ranks;

  /// The first ranks hold `first`, and all others `rest`.
  [[nodiscard]] Trial given(std::string_view op, DType dtype, std::vector<Number> first,
                            Number rest) const {
    first.resize(ranks, rest);
    return {op, dtype, std::move(first)};
  }

  /// A minimum and a maximum, with `odd` on the first rank and then on the last.
  void add_extremes(Trials& trials, DType dtype, Number odd, Number rest,
                    std::optional<int> c_type = {}) const {
    for (const char* op : {"min", "max"}) {
      Trial trial = given(op, dtype, {odd}, rest);
      trial.c_type = c_type;
      trials.push_back(trial);
      std::ranges::reverse(trial.values);
      trials.push_back(trial);
    }
  }

  [[nodiscard]] Trials every_op() const {
    Trials trials;
    for (const DType dtype : kDTypes) {
      for (const packed::Reduction& op : packed::reductions_on(dtype)) {
        const bool rounds = op.name == "mean" && is_float(dtype) && !divides_exactly();
        if (op.native != ops::Native::kNone && op.output == dtype && !rounds) {
          trials.push_back({op.name, dtype});
        }
      }
    }
    return trials;
  }

  static Trials counts() {
    Trials trials;
    for (const Index count : {1, 3, 15, 17, 63, 65, 1025, 4097, 65537, (1 << 20) + 3}) {
      for (const DType dtype : {kUInt8, kBFloat16, kFloat32})
        trials.push_back({.op = "sum", .dtype = dtype, .count = count});
    }
    return trials;
  }

  static Trials unaligned() {
    Trials trials;
    for (const DType dtype : {kUInt8, kInt16, kFloat16, kFloat32, kFloat64})
      trials.push_back({.op = "sum", .dtype = dtype, .count = 4099, .shift = 1});
    return trials;
  }

  static void add_kinds(Trials& trials, Trial trial) {
    for (int kind = 0; kind <= static_cast<int>(Kind::kAllToAll); ++kind) {
      trial.kind = static_cast<Kind>(kind);
      trial.op = reduces(trial.kind) ? "sum" : "";
      if (!trial.in_place || trial.kind != Kind::kAllToAll) trials.push_back(trial);
    }
  }

  /// Short and uneven, and past the size at which libraries change their protocol.
  [[nodiscard]] Trials collectives(bool in_place, Trials trials = {}) const {
    add_kinds(trials, {.count = 73, .in_place = in_place, .ragged = true});
    add_kinds(trials, {.count = Index{ranks} * ceil_div(20011, ranks), .in_place = in_place});
    return trials;
  }

  static Trials zero_elements() {
    Trials trials;
    add_kinds(trials, {.count = 0});
    return trials;
  }

  [[nodiscard]] Trials wide_integers() const {
    Trials trials;
    for (const DType dtype : {kInt32, kUInt32, kInt64, kUInt64})
      trials.push_back(given("sum", dtype, {top_bit(dtype) / 2 - 1, 2}, 0));
    return trials;
  }

  [[nodiscard]] Trials wraps(std::span<const DType> dtypes) const {
    Trials trials;
    for (const DType dtype : dtypes) {
      // For uint8, 200 + 100; for int16, 16384 + 16384.
      const Number unit = top_bit(dtype) / 128;
      const std::vector<Number> values = is_signed_integer(dtype)
                                             ? std::vector{64 * unit, 64 * unit}
                                             : std::vector{200 * unit, 100 * unit};
      trials.push_back(given("sum", dtype, values, 0));
      trials.push_back(given("prod", dtype, {values[1] + 1, 5}, 1));
    }
    return trials;
  }

  void add_top_bit(Trials& trials, DType dtype, std::optional<int> c_type = {}) const {
    add_extremes(trials, dtype, is_signed_integer(dtype) ? -top_bit(dtype) : top_bit(dtype), 1,
                 c_type);
  }

  [[nodiscard]] Trials top_bits() const {
    Trials trials;
    for (const DType dtype : kUnsigned) add_top_bit(trials, dtype);
    for (const DType dtype : kSigned) add_top_bit(trials, dtype);
    return trials;
  }

  [[nodiscard]] Trials c_types() const {
    Trials trials;
    for (int type = 0; type < std::ssize(kCTypes); ++type)
      add_top_bit(trials, kCTypes[type].dtype, type);
    return trials;
  }

  [[nodiscard]] Trials float_extremes(Number odd, Number rest) const {
    Trials trials;
    for (const DType dtype : kFloats) add_extremes(trials, dtype, odd, rest);
    return trials;
  }

  [[nodiscard]] Trials subnormals() const {
    const auto smallest = [&](DType dtype, int exponent) {
      return given("sum", dtype, {power(exponent), power(exponent)}, 0);
    };
    return {smallest(kFloat32, -149), smallest(kFloat64, -1074), smallest(kFloat16, -24),
            smallest(kBFloat16, -133)};
  }

  [[nodiscard]] Trials orders() const {
    if (ranks < 3) return {};
    return {given("sum", kFloat32, {power(24), 1, 1}, 0),
            given("sum", kFloat32, {1e8, 1, -1e8, 1}, 0)};
  }

  [[nodiscard]] bool divides_exactly() const {
    return std::has_single_bit(static_cast<unsigned>(ranks));
  }

  [[nodiscard]] Trials large_means() const {
    Trials trials = {given("mean", kInt8, {}, 100), given("mean", kUInt8, {}, 200),
                     given("mean", kInt32, {}, 2e9)};
    if (divides_exactly()) trials.push_back(given("mean", kFloat16, {40000, 40000}, 0));
    return trials;
  }

  /// The large value and the ones sum to a number that the dtype holds, but a lone one is lost.
  [[nodiscard]] Trials narrow_sums() const {
    if (ranks < 3) return {};
    const auto ones_after = [&](DType dtype, Number large) {
      return ranks < 5 ? given("sum", dtype, {large, 1, 1}, 0)
                       : given("sum", dtype, {large, 1, 1, 1, 1}, 0);
    };
    return {ones_after(kBFloat16, 256), ones_after(kFloat16, 2048)};
  }
};

}  // namespace

std::vector<Trap> traps_for(int ranks) {
  using enum Severity;
  const Maker make = {ranks};
  const auto all = [&](DType dtype, Number value) { return make.given("mean", dtype, {}, value); };
  std::vector<Trap> traps = {
      {"every-op", kBug, "These small whole numbers give one result in any order.",
       make.every_op()},
      {"buffer-tails", kBug, "Each element has one right sum, however long the buffer is.",
       Maker::counts()},
      {"unaligned", kBug, "A buffer need only be aligned as its elements are.", Maker::unaligned()},
      {"collectives", kBug, "Each collective defines which rank gets which part.",
       make.collectives(false)},
      {"in-place", kBug, "A call in place must give the same result as one with two buffers.",
       make.collectives(true)},
      {"zero-elements", kBug, "A count of zero is valid, and changes nothing.",
       Maker::zero_elements()},
      {"wide-integers", kBug, "A sum of integers that fits their type is exact.",
       make.wide_integers()},
      {"unsigned-overflow", kBug, "C defines arithmetic on unsigned integers to wrap.",
       make.wraps(kUnsigned)},
      {"integer-compare", kBug,
       "Integers compare by value, with a sign only if their type has one.", make.top_bits()},
      {"c-type-compare", kBug, "Integers compare by value, with a sign only if their type has one.",
       make.c_types()},
      {"infinity", kBug, "An infinity is beyond every finite number.",
       make.float_extremes(-std::numeric_limits<Number>::infinity(), -1)},
      {"signed-overflow", kOpen,
       "Neither C nor the library defines signed overflow; most code wraps.", make.wraps(kSigned)},
      {"nan-min-max", kOpen,
       "Nothing says that a minimum or maximum passes NaN on, so do not use one to look for NaN.",
       make.float_extremes(std::numeric_limits<Number>::quiet_NaN(), 1)},
      {"signed-zero", kOpen, "The two zeros compare as equal, so either may win.",
       make.float_extremes(-Number{0}, 0)},
      {"subnormals", kOpen, "A library may flush subnormal numbers to zero.", make.subnormals()},
      {"sum-order", kOpen, "A library may add in any order, and each order rounds in its own way.",
       make.orders()},
      {"narrow-accumulator", kOpen, "A library may round a 16-bit sum at each step.",
       make.narrow_sums()},
      {"average-overflow", kOpen,
       "An average is defined as a sum that is then divided, and that sum may overflow.",
       make.large_means()},
      {"average-rounding",
       kOpen,
       "Nothing says how an average rounds; a library may multiply by a rounded 1/ranks.",
       {all(kFloat16, 60000), all(kBFloat16, 255), all(kFloat32, power(24) - 1),
        make.given("mean", kInt32, {-1}, -2)}},
  };
  if (ranks == 1) {
    for (Trap& trap : traps) trap.trials.clear();
  }
  traps.push_back({"one-rank", kBug, "With one rank, the result is the input.",
                   ranks == 1 ? make.collectives(true, make.collectives(false)) : Trials{}});
  return traps;
}

}  // namespace vrank::doctor

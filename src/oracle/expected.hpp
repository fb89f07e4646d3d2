// What the oracle knows of one element, and the verdict that follows from it.
#pragma once

#include <cmath>
#include <limits>
#include <optional>

#include <vrank/oracle/judge.hpp>

namespace vrank::oracle {

struct Expected {
  Number exact = 0;
  Number bound = 0;
  // What an overflow along the way could turn the result into.
  bool may_rise = false;  ///< +inf
  bool may_fall = false;  ///< -inf
  bool may_be_nan = false;
  std::optional<Number> wrapped = std::nullopt;
  bool keeps_sign = false;  ///< however wide the bound
  /// Where the bound proves little: a result further than this from the virtual one is undecided.
  Number cleared = std::numeric_limits<Number>::infinity();
};

/// How one value stands to what is expected; never `kIdentical`.
Verdict classify(const Expected& expected, Number value);

/// Adds element `at` of the results to `finding`, under the number `index`. `expected(defined)`
/// gives the bounds on the defined answer, or else those on any order.
template <class Expect>
void judge_element(DType dtype, const Results& results, Index at, Index index, Expect expected,
                   Finding& finding) {
  const auto read = [&](const std::byte* data) {
    return data != nullptr ? std::optional(element_at(dtype, data, at)) : std::nullopt;
  };
  const auto record = [&](Verdict verdict, Ground ground, Element element, const Expected& limits) {
    const Number error = std::abs(element.got - limits.exact);
    if (std::isfinite(error))
      finding.max_abs_error = greater(finding.max_abs_error, static_cast<double>(error));
    ++finding.compared;
    if (verdict < Verdict::kOverflow) {
      finding.verdict = greater(finding.verdict, verdict);
      return;
    }
    element.index = index;
    element.exact = limits.exact;
    element.bound = limits.bound;
    finding.merge({.verdict = verdict, .ground = ground, .wrong = 1, .first = element});
  };
  Element got = *read(results.got);
  if (results.accused >= 0) {
    if (index == results.accused) record(Verdict::kWrong, Ground::kBound, got, expected(false));
    return;
  }
  // Which zero and which NaN come out is not a matter of order.
  const auto replayed = read(results.replayed);
  const bool follows =
      replayed && (replayed->got == got.got || (std::isnan(replayed->got) && std::isnan(got.got)));
  const bool strays = replayed && results.confirmed && !follows;
  finding.replayed += follows ? 1 : 0;

  const auto defined = read(results.defined);
  if (defined) {
    const Expected tight = expected(true);
    if (classify(tight, defined->got) == Verdict::kWrong)
      return record(Verdict::kWrong, Ground::kVirtual, *defined, tight);
    if (got.bits == defined->bits && !strays) return record(Verdict::kIdentical, {}, got, tight);
  }
  const Expected loose = expected(false);
  const Verdict verdict = classify(loose, got.got);
  if (strays || results.same_bits) {
    got.due_bits = (strays ? replayed : defined)->bits;
    const Ground promise = strays ? Ground::kOffOrder : Ground::kNotDefined;
    return record(Verdict::kWrong, verdict == Verdict::kWrong ? Ground::kBound : promise, got,
                  loose);
  }
  if (defined && !is_float(dtype)) got.due_bits = defined->bits;
  const bool far = std::abs(got.got - (defined ? defined->got : loose.exact)) > loose.cleared;
  record(verdict == Verdict::kRounding && far ? Verdict::kUndecided : verdict, Ground::kBound, got,
         loose);
}

Finding judge_reduction(const Claim& claim, Source& input);
Finding judge_movement(const Claim& claim, Source& input);

}  // namespace vrank::oracle

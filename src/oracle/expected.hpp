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

/// Adds one element to `finding`. `expected(defined)` gives the bounds on the defined answer, or
/// else those on any order in the data's own precision.
template <class Expect>
void judge_element(const Element& got, const Element& defined, const Results& results,
                   Expect expected, Finding& finding) {
  const auto record = [&](Verdict verdict, Cause cause, Element element, const Expected& limits) {
    const Number error = std::abs(element.got - limits.exact);
    if (std::isfinite(error))
      finding.max_abs_error = greater(finding.max_abs_error, static_cast<double>(error));
    ++finding.compared;
    if (verdict < Verdict::kOverflow) {
      finding.verdict = greater(finding.verdict, verdict);
      return;
    }
    element.rank = got.rank;
    element.index = got.index;
    element.exact = limits.exact;
    element.bound = limits.bound;
    finding.merge({.verdict = verdict,
                   .cause = verdict == Verdict::kWrong ? cause : Cause::kNone,
                   .wrong = 1,
                   .first = element});
  };
  if (results.accused >= 0) {
    if (got.index == results.accused)
      record(Verdict::kWrong, Cause::kUnknown, got, expected(false));
    return;
  }
  const Expected tight = expected(true);
  if (classify(tight, defined.got) == Verdict::kWrong) {
    return record(Verdict::kWrong, Cause::kVirtual, defined, tight);
  }
  if (got.bits == defined.bits) return record(Verdict::kIdentical, Cause::kNone, got, tight);
  const Expected loose = expected(false);
  Verdict verdict = classify(loose, got.got);
  if (verdict == Verdict::kRounding && std::abs(got.got - defined.got) > loose.cleared)
    verdict = Verdict::kUndecided;
  if (results.same_bits && verdict != Verdict::kWrong)
    return record(Verdict::kWrong, Cause::kNotDefined, got, loose);
  record(verdict, Cause::kUnknown, got, loose);
}

Finding judge_reduction(const Claim& claim, Source& input);
Finding judge_movement(const Claim& claim, Source& input);

}  // namespace vrank::oracle

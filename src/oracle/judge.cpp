#include <cmath>

#include "expected.hpp"

namespace vrank::oracle {

Verdict classify(const Expected& expected, Number value) {
  if (std::isnan(expected.exact)) return std::isnan(value) ? Verdict::kRounding : Verdict::kWrong;
  if (value == expected.exact) return Verdict::kRounding;
  bool overflowed = value == expected.wrapped;
  if (std::isnan(value)) {
    overflowed = expected.may_be_nan;
  } else if (std::isinf(expected.exact)) {
    return Verdict::kWrong;
  } else if (std::isinf(value)) {
    overflowed = value > 0 ? expected.may_rise : expected.may_fall;
  } else if (std::abs(value - expected.exact) <= expected.bound) {
    const bool flipped = value != 0 && std::signbit(value) != std::signbit(expected.exact);
    return expected.keeps_sign && flipped ? Verdict::kWrong : Verdict::kRounding;
  }
  return overflowed ? Verdict::kOverflow : Verdict::kWrong;
}

Finding judge(const Claim& claim, Source& input) {
  if (claim.pattern.elements(claim.units).empty()) return {};
  Finding finding = claim.op.empty() ? judge_movement(claim, input) : judge_reduction(claim, input);
  if (finding.fails())
    finding.first.rank = claim.pattern.holder_of(finding.first.index, claim.holders);
  return finding;
}

}  // namespace vrank::oracle

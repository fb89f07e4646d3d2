#include <vrank/diagnosis/explain.hpp>

#include <fmt/format.h>

#include <cmath>

#include <vrank/diagnosis/orders.hpp>

namespace vrank::diagnosis {
namespace {

using oracle::Finding;
using oracle::Ground;
using oracle::Verdict;

std::string_view proof(const Finding& finding) {
  if (finding.verdict == Verdict::kOverflow) return "a partial result overflowed on the way";
  switch (finding.ground) {
    case Ground::kRanksDiffer: return "ranks that should hold one result hold different bits";
    case Ground::kNotDefined: return "the ordered route must give the bits of the virtual result";
    case Ground::kOffOrder: return "the result departs from an order that has been confirmed";
    case Ground::kVirtual:
      return "the virtual result itself is outside the bound, so vrank or this hardware is at "
             "fault";
    default: return "no order of operations gives this";
  }
}

std::string first_bad(const oracle::Element& first) {
  std::string text =
      fmt::format("The first is index {} on rank {}: got {} (bits {:#x}), exact {}, bound {:.3g}",
                  first.index, first.rank, to_text(first.got, first.dtype), first.bits,
                  to_text(first.exact, is_float(first.dtype) ? DType::kFloat64 : first.dtype),
                  static_cast<double>(first.bound));
  if (first.due_bits) text += fmt::format("; the bits should be {:#x}", *first.due_bits);
  if (const auto bit = first.flipped_bit()) text += fmt::format(", so bit {} differs", *bit);
  return text + '.';
}

}  // namespace

std::string to_text(oracle::Number value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (!is_float(dtype)) return fmt::format("{:.0f}", value);
  return dtype == DType::kFloat64 ? fmt::format("{}", static_cast<double>(value))
                                  : fmt::format("{}", static_cast<float>(value));
}

std::string explain(const oracle::Cause& cause) {
  using Kind = oracle::Cause::Kind;
  switch (cause.kind) {
    case Kind::kMissingRank:
    case Kind::kDoubledRank:
      return fmt::format("The error follows the values of rank {}, as if they were {}.{}",
                         *cause.rank, cause.kind == Kind::kMissingRank ? "left out" : "taken twice",
                         cause.others_fit ? " Other ranks would fit as well." : "");
    case Kind::kScaled:
      if (cause.other_op) {
        return fmt::format(
            "The values are the right ones times {0:.6g}, as if the job took the {1}. If it means "
            "to, check it with the op {1}.",
            *cause.factor, *cause.factor < 1 ? "mean" : "sum");
      }
      return fmt::format(
          "The values are the right ones times {:.6g}. If the job applies a factor on purpose, "
          "give it as the scale.",
          *cause.factor);
    case Kind::kUnwritten: return "The bad values look as if the result was never written there.";
    case Kind::kShifted:
      if (!cause.shift) return "The bad values are in the input, but belong in another place.";
      return fmt::format(
          "The bad values are right, but in the wrong place: element i holds what belongs at i {} "
          "{}.",
          *cause.shift < 0 ? '-' : '+', std::abs(*cause.shift));
    case Kind::kBitFlip: return fmt::format("A flip of bit {} explains it.", *cause.bit);
    case Kind::kPaddingLeak: return "The bad values include slots that the mask leaves out.";
    case Kind::kNanDropped: return "The input gives NaN there, and the result has lost it.";
    default: break;
  }
  if (!cause.wire) return "";
  return fmt::format(
      "Rounding to {0} would explain it: if the job reduced in {0}, give --wire {0} (in Python, "
      "wire=).",
      name_of(*cause.wire));
}

std::string explain(const Finding& finding, const packed::Rounding* order) {
  const std::string all = finding.compared == 1
                              ? "The one element"
                              : fmt::format("Each of the {} elements", finding.compared);
  const std::string cause = explain(finding.cause);
  if (finding.ground == Ground::kUnrepeated)
    return "A first try to learn the order failed and a second did not, so some call misbehaved.";
  if (finding.compared == 0 && !finding.fails()) return "The result has no elements.";
  if (finding.verdict == Verdict::kIdentical) return all + " has the bits of the defined answer.";
  if (finding.verdict == Verdict::kReplayed) {
    return fmt::format(
        "{} has the bits that the order {} gives {}. The error against the exact result, {:.3g} at "
        "most, is rounding.",
        all, order->name, describe_steps(order->accumulate, order->divide), finding.max_abs_error);
  }
  if (finding.fails()) {
    return fmt::format("{} element{} bad: {}. {}{}{}", finding.wrong,
                       finding.wrong == 1 ? " is" : "s are", proof(finding),
                       first_bad(finding.first), cause.empty() ? "" : " ", cause);
  }
  std::string within = fmt::format(
      "{} is within the bound that rounding allows; the error against the exact result is {:.3g} "
      "at most.",
      all, finding.max_abs_error);
  if (finding.verdict == Verdict::kRounding) return within;
  if (finding.ground == Ground::kUnlikely) {
    return fmt::format(
        "{} That does not clear it. From index {} on, errors are far larger than rounding usually "
        "gives: either a fault, or sums so large that they swallow what is added.",
        within, finding.first.index);
  }
  return fmt::format(
      "{} That does not clear it. {}", within,
      cause.empty() ? "The bound is so wide that a missing rank would not show in these elements."
                    : cause);
}

}  // namespace vrank::diagnosis

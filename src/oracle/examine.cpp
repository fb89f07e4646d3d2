#include "window.hpp"

namespace vrank::oracle {
namespace {

using Kind = Cause::Kind;

/// Spread over the row, as the tensors of a bucket may differ in kind.
std::vector<Range> samples_of(const Window& window) {
  constexpr Index kSamples = 4;
  if (window.judged.size() <= window.most_columns) return {window.judged};
  std::vector<Range> parts;
  for (Index i = 0; i < kSamples; ++i) {
    parts.push_back(window.judged.slice(i * (window.judged.size() / kSamples),
                                        ceil_div(window.most_columns, kSamples)));
  }
  return parts;
}

void doubt(const Window& window, Finding& finding) {
  const Trend trend = find_trend(window, samples_of(window));
  if (trend.suspect) finding.cause = cause_of(*trend.suspect);
  if (trend.suspect || trend.could_hide) finding.verdict = Verdict::kUndecided;
}

std::optional<Cause> cause_in_reduction(const Claim& claim, Source& input, const ResultReader& got,
                                        Index index) {
  const Window window(claim, input, got, index / claim.pattern.columns);
  const Index from =
      std::max(window.judged.begin,
               std::min(index - window.first_index, window.judged.end - window.most_columns));
  const Range part = window.judged.slice(from - window.judged.begin, window.most_columns);
  const Trend trend = find_trend(window, {&part, 1});
  if (const auto cause = find_cause(window, part, trend)) return cause;
  return trend.suspect ? std::optional(cause_of(*trend.suspect)) : std::nullopt;
}

}  // namespace

void examine(const Claim& claim, Source& input, const ResultReader& got, Finding& finding) {
  if (finding.verdict == Verdict::kRounding && adds_floats(claim) && !claim.units.empty()) {
    const Index row = claim.pattern.kind == vrank::Kind::kScan ? claim.units.end - 1 : 0;
    return doubt(Window(claim, input, got, row), finding);
  }
  if (finding.verdict != Verdict::kWrong || finding.ground == Ground::kVirtual) return;

  const Element& first = finding.first;
  const bool differ = finding.ground == Ground::kRanksDiffer;
  const auto found =
      claim.op.empty() ? std::nullopt : cause_in_reduction(claim, input, got, first.index);
  Cause cause = found.value_or(Cause{});
  // Where the right bits are known, they tell a flip better than the bound does.
  const auto bit = first.flipped_bit();
  if (cause.kind == Kind::kBitFlip && first.due_bits && !bit) cause = {};
  if (bit && (cause.kind == Kind::kBitFlip || (cause.kind == Kind::kUnknown && !differ) ||
              (finding.wrong == 1 && (found || !differ)))) {
    cause = {.kind = Kind::kBitFlip, .bit = bit};
  } else if (cause.kind == Kind::kUnknown && !found && (is_poison(first) || first.bits == 0)) {
    cause = {Kind::kUnwritten};
  }
  finding.cause = differ && cause.kind == Kind::kUnknown ? Cause{Kind::kRanksDiffer} : cause;
}

}  // namespace vrank::oracle

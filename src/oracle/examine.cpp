#include <cstring>

#include "window.hpp"

namespace vrank::oracle {
namespace {

using Kind = Cause::Kind;

/// Spread over the row, as the tensors of a bucket may differ in kind.
std::vector<Range> samples_of(const Window& window) {
  constexpr Index kSamples = 8;
  if (window.judged.size() <= window.most_columns) return {window.judged};
  const Index size = ceil_div(window.most_columns, kSamples);
  std::vector<Range> parts;
  parts.reserve(kSamples);
  for (Index i = 0; i < kSamples; ++i)
    parts.push_back(window.judged.slice((window.judged.size() - size) / (kSamples - 1) * i, size));
  return parts;
}

void doubt(const Window& window, Finding& finding) {
  Trend trend = find_trend(window, samples_of(window));
  // The samples may hold only zeros, and so not show how wide the bound is.
  const bool surveys = trend.bound_is_wide || 2 * window.how.sum_error * window.how.ranks >= 1;
  const Survey whole = surveys ? survey(window) : Survey{};
  if (surveys && !trend.suspect && window.judged.size() > window.most_columns) {
    const Trend worst = find_trend(window, {&whole.worst, 1});
    if (worst.suspect || worst.follows_result || worst.columns > trend.columns) trend = worst;
  }
  const bool drifts = trend.bound_is_wide && trend.follows_result;
  if (!trend.suspect && !drifts && !trend.could_hide && !whole.unlikely) return;
  finding.verdict = Verdict::kUndecided;
  if (trend.suspect) {
    finding.cause = cause_of(*trend.suspect);
  } else if (drifts && trend.factor) {
    finding.cause = {.kind = Kind::kScaled, .factor = trend.factor};
  } else if (drifts || whole.unlikely) {
    finding.ground = Ground::kUnlikely;
    finding.first.index = window.first_index + whole.unlikely.value_or(whole.worst.begin);
  }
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

/// Looks for the bad elements in the whole input: they may just have gone to the wrong place.
std::optional<Cause> cause_in_movement(const Claim& claim, Source& input, const ResultReader& got,
                                       const Finding& finding) {
  const Pattern& pattern = claim.pattern;
  const Index size = size_of(claim.input);
  const Index count = std::max<Index>(4, 16 / size);
  // The first may be where a rolled row wraps round.
  const Range sought =
      Range{0, count}.shifted(finding.first.index + (finding.wrong > 2 * count ? count : 0));
  if (finding.wrong < count || sought.end > pattern.elements(claim.units).end) return std::nullopt;
  std::vector<std::byte> bytes(count * size);
  got(sought, bytes.data());
  if (std::memcmp(bytes.data(), &bytes[size], (count - 1) * size) == 0)
    return Cause{Kind::kUnwritten};
  std::optional<Cause> cause;
  for (Index rank = 0; rank < pattern.ranks && !cause; ++rank) {
    for_each_slice({0, pattern.columns}, input.tile_elements(), [&](Range part) {
      const Rows row = input.fetch({rank, rank + 1}, part);
      if (memmem(row.data, row.bytes(), bytes.data(), bytes.size()) != nullptr)
        cause = {Kind::kShifted};
    });
  }
  return cause;
}

void look_closer(const Claim& claim, Source& input, const ResultReader& got, Finding& finding) {
  if (finding.verdict == Verdict::kRounding && adds_floats(claim) && !claim.units.empty()) {
    const Index row = claim.pattern.kind == vrank::Kind::kScan ? claim.units.end - 1 : 0;
    return doubt(Window(claim, input, got, row), finding);
  }
  if (finding.verdict != Verdict::kWrong || finding.ground == Ground::kVirtual) return;

  const Element& first = finding.first;
  const bool differ = finding.ground == Ground::kRanksDiffer;
  const auto found = claim.op.empty() ? cause_in_movement(claim, input, got, finding)
                                      : cause_in_reduction(claim, input, got, first.index);
  Cause cause = found.value_or(Cause{});
  // Where the right bits are known, they tell a flip better than the bound does.
  const auto bit = first.flipped_bit();
  if (cause.kind == Kind::kBitFlip && first.due_bits && !bit) cause = {};
  const bool alone = finding.wrong <= (cause.kind == Kind::kUnknown ? 3 : 1) && (found || !differ);
  if (bit && (cause.kind == Kind::kBitFlip || alone)) {
    cause = {.kind = Kind::kBitFlip, .bit = bit};
  } else if (!found && (is_poison(first) || first.bits == 0)) {
    cause = {Kind::kUnwritten};
  }
  finding.cause = differ && cause.kind == Kind::kUnknown ? Cause{Kind::kRanksDiffer} : cause;
}

}  // namespace

void examine(const Claim& claim, Source& input, const ResultReader& got, Finding& finding) {
  look_closer(claim, input, got, finding);
  if (!finding.cause.factor || claim.scale != 1 || claim.pattern.kind == vrank::Kind::kScan) return;
  const auto ranks = static_cast<double>(claim.pattern.ranks);
  const double to_other = claim.op == "sum" ? 1 / ranks : ranks;
  finding.cause.other_op = ranks > 1 && std::abs(*finding.cause.factor / to_other - 1) < 0.02;
}

}  // namespace vrank::oracle

// Tries each known fault on some of the bad elements: a fault is the cause if it brings nearly all
// of them within their bounds.
#include <map>
#include <random>

#include "window.hpp"

namespace vrank::oracle {
namespace {

using Column = Window::Column;
using Kind = Cause::Kind;

constexpr Index kMostPicks = 32;
constexpr Index kSampled = 2 * kMostPicks;
constexpr Index kMostRanksTried = 1024;  // each costs a pass over all ranks

bool fits(const Expected& expected, Number value) {
  return classify(expected, value) != Verdict::kWrong;
}

class Detective {
 public:
  Detective(const Window& window, Range part) : window_(window) {
    std::vector<Index> bad;
    const auto look_at = [&](Range columns) {
      window.for_each(columns, [&](const Column& column) {
        if (!fits(column.expected, column.got.got)) bad.push_back(column.at);
      });
    };
    // Most faults spoil nearly every column, and a sample shows that. An even one could fall in
    // step with a bad lane or channel.
    Index seen = std::min(part.size(), kSampled);
    const Partition stretches(part.size(), kSampled);
    std::minstd_rand jitter;  // NOLINT(bugprone-random-generator-seed): a verdict must repeat
    for (Index i = 0; i < seen; ++i)
      look_at(
          part.slice(stretches[i].begin + static_cast<Index>(jitter()) % stretches[i].size(), 1));
    if (seen < part.size() && 4 * std::ssize(bad) < 3 * seen) {
      bad.clear();
      look_at(part);
      seen = part.size();
    }
    const Index count = std::min({std::ssize(bad), kMostPicks, window.most_columns});
    for (Index i = 0; i < count; ++i) {
      const Index at = bad[i * std::ssize(bad) / count];
      window.for_each({at, at + 1}, [&](const Column& column) { picks_.push_back(column); });
    }
    mostly_bad_ = 2 * std::ssize(bad) > seen;
    isolated_ = count <= 3 && part.size() > 3 * count;
  }

  [[nodiscard]] bool has_evidence() const { return !picks_.empty(); }

  /// From the sharpest tests to those that fit most easily by chance.
  [[nodiscard]] Cause deduce(const Trend& trend) const {
    if (explains([](const Column& column) { return is_poison(column.got); }))
      return {Kind::kUnwritten};
    if (explains([](const Column& column) { return std::isnan(column.expected.exact); }))
      return {Kind::kNanDropped};
    if (explains([&](const Column& column) { return leaks(column); })) return {Kind::kPaddingLeak};
    if (explains([](const Column& column) { return column.got.bits == 0; }))
      return {Kind::kUnwritten};
    if (trend.suspect && misfit(*trend.suspect)) return cause_of(*trend.suspect);
    const auto bit = flipped_bit();
    if (trend.bound_is_wide) {  // nearly any fault would fit
      if (is_stale()) return {Kind::kUnwritten};
      if (trend.factor) return {.kind = Kind::kScaled, .factor = trend.factor};
      return bit && isolated_ && !trend.follows_result ? Cause{.kind = Kind::kBitFlip, .bit = bit}
                                                       : Cause{};
    }
    if (bit && isolated_) return {.kind = Kind::kBitFlip, .bit = bit};
    if (const auto cause = tampering()) return *cause;
    if (const auto factor = common_factor()) return {.kind = Kind::kScaled, .factor = factor};
    if (is_stale()) return {Kind::kUnwritten};
    if (const auto by = shift()) return {.kind = Kind::kShifted, .shift = by};
    if (bit) return {.kind = Kind::kBitFlip, .bit = bit};
    return {.wire = narrower_wire()};
  }

 private:
  template <class Test>
  [[nodiscard]] bool explains(Test test) const {
    Index spare = std::ssize(picks_) / 10;
    return std::ranges::all_of(picks_,
                               [&](const Column& pick) { return test(pick) || spare-- > 0; });
  }

  /// With the padding of all ranks, or of one.
  [[nodiscard]] bool leaks(const Column& column) const {
    if (column.unmasked.empty()) return false;
    const auto gives = [&](const std::vector<Number>& values) {
      return fits(window_.predict(values, {}, window_.how), column.got.got);
    };
    std::vector<Number> values = column.values;
    for (Index rank = 0; rank < std::min(window_.ranks, kMostRanksTried); ++rank) {
      values[rank] = column.unmasked[rank];
      if (gives(values)) return true;
      values[rank] = column.values[rank];
    }
    return gives(column.unmasked);
  }

  /// How far from the results the fault leaves the picks, if it explains them.
  [[nodiscard]] std::optional<Number> misfit(const Tampering& fault) const {
    // A mean may have counted the ranks that it took, or those that there are.
    for (const Index counted : {window_.ranks, window_.ranks + fault.times - 1}) {
      if (counted != window_.ranks && (window_.claim.op != "mean" || counted == 0)) break;
      const Arithmetic how(window_.claim, counted, false);
      Number total = 0;
      const bool explained = explains([&](const Column& column) {
        Expected expected = window_.predict(column.values, fault, how);
        const Number off = std::abs(column.got.got - expected.exact) / column.expected.bound;
        total += off > 0 ? std::min<Number>(off * off, 4) : 0;
        // The step that a doubled rank adds is rounded too.
        expected.bound = 2 * std::max(expected.bound, column.expected.bound);
        return fits(expected, column.got.got);
      });
      if (explained) return total;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> tampering() const {
    std::optional<Cause> cause;
    Number least = 0;
    for (Index rank = 0; rank < window_.ranks && window_.ranks <= kMostRanksTried; ++rank) {
      for (const int times : {0, 2}) {
        const auto off = misfit({rank, times});
        if (cause && off == least) cause->others_fit = true;
        if (!off || (cause && *off >= least)) continue;
        cause = cause_of({rank, times});
        least = *off;
      }
    }
    return cause;
  }

  /// That of the first pick. Many bad elements must all have the same one.
  [[nodiscard]] std::optional<int> flipped_bit() const {
    const DType dtype = window_.claim.output;
    const auto restored = [&](const Column& column, int bit) {
      const std::uint64_t bits = column.got.bits ^ std::uint64_t{1} << bit;
      return element_at(dtype, reinterpret_cast<const std::byte*>(&bits), 0).got;
    };
    const auto closest = [&](const Column& column) {
      std::optional<int> best;
      const auto off = [&](int bit) {
        return std::abs(restored(column, bit) - column.expected.exact);
      };
      for (int bit = 0; bit < 8 * size_of(dtype); ++bit) {
        if (fits(column.expected, restored(column, bit)) && (!best || off(bit) < off(*best)))
          best = bit;
      }
      return best;
    };
    const auto bit = closest(picks_[0]);
    const auto flipped = [&](const Column& column) {
      return picks_.size() <= 3 ? closest(column).has_value()
                                : fits(column.expected, restored(column, *bit));
    };
    return bit && explains(flipped) ? bit : std::nullopt;
  }

  [[nodiscard]] std::optional<double> common_factor() const {
    if (window_.claim.op != "sum" && window_.claim.op != "mean") return std::nullopt;
    const auto ranks = static_cast<Number>(window_.ranks);
    std::vector<Number> factors = {ranks, 1 / ranks};
    if (picks_.size() >= 3) {
      // The picks that stand highest above their bounds tell it best.
      Number product = 0;
      Number square = 0;
      for (const Column& column : picks_) {
        const Number bound = column.expected.bound > 0 ? column.expected.bound : 1;
        const Number term = column.got.got * column.expected.exact / (bound * bound);
        if (!std::isfinite(term)) continue;
        product += term;
        square += column.expected.exact * column.expected.exact / (bound * bound);
      }
      factors.push_back(product / square);
    }
    const Number unit = is_float(window_.claim.output) ? window_.how.result.unit : 0;
    for (const Number factor : factors) {
      const bool explained = explains([&](const Column& column) {
        const Number cut = is_float(window_.claim.output) || std::abs(factor) >= 1 ? 0 : 1;
        return std::abs(column.got.got - factor * column.expected.exact) <=
               std::abs(factor) * column.expected.bound + 2 * unit * std::abs(column.got.got) + cut;
      });
      if (explained) return static_cast<double>(factor);
    }
    return std::nullopt;
  }

  /// Whether the buffer still holds a fill value, or one rank's input.
  [[nodiscard]] bool is_stale() const {
    if (picks_.size() < 2) return false;
    const Column& middle = picks_[picks_.size() / 2];
    const bool filled =
        explains([&](const Column& column) { return column.got.bits == middle.got.bits; });
    if (filled) return true;
    const auto own = std::ranges::find(middle.values, middle.got.got) - middle.values.begin();
    for (Index rank = own; rank < window_.ranks; ++rank) {
      if (explains([&](const Column& column) { return column.got.got == column.values[rank]; }))
        return true;
    }
    return false;
  }

  /// Round the row's end, by up to some thousand elements or by whole blocks.
  [[nodiscard]] std::optional<Index> shift() const {
    if (picks_.size() < 4) return std::nullopt;
    const Pattern& pattern = window_.claim.pattern;
    const Index columns = pattern.columns;
    const auto wrapped = [&](Index at) { return (at % columns + columns) % columns; };
    std::map<Index, Expected> known;
    const auto learn = [&](Range part) {
      window_.for_each(part, [&](const Column& column) { known[column.at] = column.expected; });
    };
    const auto moved = [&](const Column& column, Index by) {
      const Index from = wrapped(column.at + by);
      if (!known.contains(from)) learn({from, from + 1});
      return fits(known[from], column.got.got);
    };
    const Column& middle = picks_[picks_.size() / 2];
    const Index reach = std::min(window_.most_columns, columns / 2);
    const Index start = wrapped(middle.at - reach);
    learn({start, std::min(columns, start + 2 * reach + 1)});
    learn({0, std::clamp<Index>(start + 2 * reach + 1 - columns, 0, start)});

    std::vector<Index> shifts;
    for (Index by = 1; by <= reach; ++by) shifts.insert(shifts.end(), {by, -by});
    for (Index block = 0; block < std::min<Index>(pattern.ranks, 64); ++block) {
      const Index offset = pattern.blocks.offset(block);
      shifts.insert(
          shifts.end(),
          {offset, -offset, offset - pattern.blocks.offset(pattern.blocks.part_of(middle.at))});
    }
    for (const Index by : shifts) {
      if (moved(middle, by) &&
          explains([&](const Column& column) { return moved(column, by) || moved(column, -by); }))
        return by;
    }
    return std::nullopt;
  }

  /// A wide bound would hold many a fault, so the values must also look as if they had been through
  /// the wire: with no more bits than it has, or off by no more than one rounding of each input.
  [[nodiscard]] std::optional<DType> narrower_wire() const {
    if (!adds_floats(window_.claim) || !mostly_bad_) return std::nullopt;
    std::optional<DType> found;
    for (const DType wire : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
      Claim narrowed = window_.claim;
      narrowed.wire = wire;
      const Arithmetic how(narrowed, window_.ranks, false);
      const auto within = [&](const Column& column) {
        return classify(window_.predict(column.values, {}, how), column.got.got) ==
               Verdict::kRounding;
      };
      if (!how.narrows || !std::ranges::all_of(picks_, within)) continue;
      const auto on_grid = [&](Number value) {
        int exponent = 0;
        const Number digits = std::ldexp(std::frexp(value, &exponent), how.step.precision);
        return std::abs(digits - std::round(digits)) <= 4 * how.result.unit * std::abs(digits);
      };
      const auto carried = [&](const Column& column) {
        return on_grid(column.got.got) || on_grid(column.got.got / window_.factor());
      };
      const auto rounded_once = [&](const Column& column) {
        Number magnitude = 0;
        for (const Number value : column.values) magnitude += std::abs(value * window_.factor());
        return std::abs(column.got.got - column.expected.exact) <=
               how.step.unit * magnitude + column.expected.bound;
      };
      if (explains(carried) || (!found && std::ranges::all_of(picks_, rounded_once))) found = wire;
    }
    return found;
  }

  const Window& window_;
  std::vector<Column> picks_;
  bool isolated_ = false;
  bool mostly_bad_ = false;
};

}  // namespace

std::optional<Cause> find_cause(const Window& window, Range part, const Trend& trend) {
  const Detective detective(window, part);
  return detective.has_evidence() ? std::optional(detective.deduce(trend)) : std::nullopt;
}

}  // namespace vrank::oracle

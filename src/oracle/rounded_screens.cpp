// Screens for the ops that round. Each estimates the exact result, in float64 or for float64 input
// in a pair of them, and clears what lies within a little less than the reference's bound.
#include "screen.hpp"

namespace vrank::oracle {
namespace {

/// The exact result, before any factor, is about `high + low`. The bound grows with it and with
/// `size`. Whatever is not finite clears nothing.
template <class T>
struct Estimates {
  using Value = T;
  static constexpr bool kPairs = std::is_same_v<T, double>;

  Lanes<double> high;
  Lanes<double> low;  ///< only of float64 input
  Lanes<double> size;
};

template <class T>
struct Sums : Estimates<T> {
  VRANK_HD void start(Index c, T x) {
    this->high[c] = x;
    this->size[c] = std::abs(x);
    if constexpr (Sums::kPairs) this->low[c] = 0;
  }

  VRANK_HD void add(Index c, T x, Index /*rank*/) {
    const double before = this->high[c];
    const double sum = before + x;
    if constexpr (Sums::kPairs)
      this->low[c] += (before - (sum - (sum - before))) + (x - (sum - before));
    this->high[c] = sum;
    this->size[c] += std::abs(double{x});
  }

  /// What the reference expects of a column with such an estimate.
  static Expected probe(bool mean, double size, double exact, const Arithmetic& how) {
    return expected_of_sum<std::conditional_t<Sums::kPairs, Number, double>>(mean, size, exact,
                                                                             how);
  }
};

template <class T>
struct Products : Estimates<T> {
  VRANK_HD void start(Index c, T x) {
    this->high[c] = 1;
    this->low[c] = 0;
    this->size[c] = 1;
    add(c, x, 0);
  }

  /// `size` is the product of the factors above 1, or NaN once a partial product has lost bits.
  VRANK_HD void add(Index c, T x, Index /*rank*/) {
    const double before = this->high[c];
    const double product = before * x;
    if constexpr (Products::kPairs) this->low[c] = this->low[c] * x + std::fma(before, x, -product);
    this->high[c] = product;
    this->size[c] *= std::abs(product) > 0x1p-900 ? greater(std::abs(double{x}), 1.)
                                                  : std::numeric_limits<double>::quiet_NaN();
  }

  static Expected probe(bool /*mean*/, double /*size*/, double exact, const Arithmetic& how) {
    Expected expected = FloatProduct{.fraction = exact}.expected(how);
    // Less the error of a product in float64. A wide bound does not vouch for the sign.
    if (!Products::kPairs) expected.bound -= exact * (how.ranks - 1) * 0x1p-52L;
    if (expected.bound > 0.5) expected.bound = 0;
    return expected;
  }
};

/// Vectors do not help here; the reference's bound is what takes long.
struct LogSums : Estimates<float> {
  Lanes<LogSumExp<double>> references;

  VRANK_HD void start(Index c, float x) {
    references[c] = {};
    add(c, x, 0);
  }
  VRANK_HD void add(Index c, float x, Index rank) { references[c].add(x, rank); }

  void finish(Index count) {
    for (Index c = 0; c < count; ++c) high[c] = references[c].top + std::log(references[c].sum);
    std::fill_n(size.begin(), count, 1);
  }

  static Expected probe(bool /*mean*/, double size, double exact, const Arithmetic& how) {
    return size == 0 ? Expected{} : LogSumExp<double>{exact, 1}.expected(how);
  }
};

constexpr double kTiny = 0x1p-1000;

// As wide as the numbers that they come from, for the sake of the vectors.
constexpr Index kDoubted = 0;
constexpr Index kCleared = 1;
constexpr Index kCondemned = 2;

struct Slopes {
  double of_size = 0;
  double of_exact = 0;
};

struct Limits {
  double scale = 1;
  double divisor = 1;
  Slopes defined;
  Slopes any;
  /// Past this plus twice the bound of `any`, an error is plainly too large.
  double beyond = infinity<double>();
  Index needs_same = 0;
  Index needs_replay = 0;
};

struct Tallies {
  Index cleared = 0;
  Index identical = 0;
  Index wrong = 0;
  Index replayed = 0;
  std::int64_t error_bits = 0;  // of the largest error
};

template <class T>
VRANK_HD void compare(const Limits limits, const Estimates<T>* estimates, Index count, const T* got,
                      const T* defined, const T* replayed, Index* __restrict decided,
                      Tallies* tallies) {
  Tallies sums;
  const double share = 1 / limits.divisor;
  for (Index c = 0; c < count; ++c) {
    const double high = estimates->high[c];
    const double scaled = high * limits.scale;
    const double exact = scaled * share;
    const double size = estimates->size[c] * std::abs(limits.scale * share);
    const auto error = [&](double value) {
      if constexpr (!Estimates<T>::kPairs) return std::abs(value * limits.divisor - scaled) * share;
      const double low = std::fma(high, limits.scale, -scaled) + estimates->low[c] * limits.scale;
      return std::abs(std::fma(value, limits.divisor, -scaled) - low) * share;
    };
    const auto bound = [&](Slopes slopes) {
      return slopes.of_size * size + slopes.of_exact * std::abs(exact);
    };
    const auto within = [&](double most, double value) {
      // Close to underflow, the error itself is rounded too coarsely.
      return Index{error(value) <= (most < kTiny ? 0 : most)} & Index{most < infinity<double>()};
    };
    const Index same = bit_cast<Bits<T>>(got[c]) == bit_cast<Bits<T>>(defined[c]);
    const Index follows = got[c] == replayed[c];
    const Index sound = within(bound(limits.defined), defined[c]);
    const Index passes = sound & within(bound(limits.any), got[c]) &
                         Index{same >= limits.needs_same} & Index{follows >= limits.needs_replay};
    const Index fails = sound & (same ^ 1) &
                        Index{error(got[c]) > 2 * bound(limits.any) + limits.beyond} &
                        Index{error(got[c]) < infinity<double>()};
    decided[c] = passes * kCleared + fails * kCondemned;
    sums.cleared += passes;
    sums.wrong += fails;
    sums.identical += passes & same;
    sums.replayed += (passes | fails) & follows;
    sums.error_bits =
        greater(sums.error_bits, bit_cast<std::int64_t>(error(got[c])) & -(passes | fails));
  }
  *tallies = sums;
}

template <class Totals>
class RoundedScreen final : public ScreenOver<Totals> {
  using Value = typename Totals::Value;
  using ScreenOver<Totals>::claim_;

 public:
  using ScreenOver<Totals>::ScreenOver;

  void clear(Index ranks, Range elements, Finding& finding, std::vector<Index>& doubts) override {
    const Results& results = claim_.results;
    const auto* got = this->template values_of<Value>(results.got, elements, 0);
    const auto other = [&](const std::byte* result, int nth) {
      return result != nullptr ? this->template values_of<Value>(result, elements, nth) : got;
    };
    const Value* replayed = other(results.replayed, 2);
    if constexpr (requires { this->totals_.finish(0); }) this->totals_.finish(elements.size());
    Tallies tallies;
    compare_(limits_for(ranks), &this->totals_, elements.size(), got, other(results.defined, 1),
             replayed, decided_.data(), &tallies);
    if (tallies.wrong > 0 && elements.begin < first_condemned_) {
      // The references describe the first bad element; the others need only be counted.
      const Index first = std::ranges::find(decided_, kCondemned) - decided_.begin();
      first_condemned_ = elements.begin + first;
      decided_[first] = kDoubted;
      --tallies.wrong;
      tallies.replayed -= got[first] == replayed[first] ? 1 : 0;
    }
    const Index decided = tallies.cleared + tallies.wrong;
    const bool identical = tallies.identical == tallies.cleared && results.defined != nullptr;
    if (!identical) finding.verdict = std::max(finding.verdict, Verdict::kRounding);
    finding.compared += decided;
    finding.wrong += tallies.wrong;
    finding.replayed += results.replayed != nullptr ? tallies.replayed : 0;
    finding.max_abs_error = std::max(finding.max_abs_error, bit_cast<double>(tallies.error_bits));
    for (Index c = 0; c < elements.size() && decided < elements.size(); ++c) {
      if (decided_[c] == kDoubted) doubts.push_back(elements.begin + c);
    }
  }

 private:
  [[nodiscard]] double divisor_for(Index ranks) const {
    return static_cast<double>(mean_ ? ranks : 1);
  }

  [[nodiscard]] Slopes slopes_for(Index ranks, bool defined) const {
    const Arithmetic how(claim_, ranks, defined);
    const auto bound = [&](double size, double exact) {
      return 0.999L * Totals::probe(mean_, size, exact, how).bound * divisor_for(ranks) /
             std::abs(claim_.scale);
    };
    return {static_cast<double>(bound(1, 0) - bound(0, 0)),
            static_cast<double>(bound(1, 1) - bound(1, 0))};
  }

  /// Bounds grow with the ranks, so in a scan those of a slightly earlier row will do.
  const Limits& limits_for(Index ranks) {
    const Results& results = claim_.results;
    if (ranks < sloped_for_ || ranks > sloped_for_ + sloped_for_ / 8) {
      limits_ = {.scale = claim_.scale,
                 .defined = slopes_for(ranks, results.defined != nullptr),
                 .any = slopes_for(ranks, false),
                 .needs_same = results.same_bits,
                 .needs_replay = results.confirmed && results.replayed != nullptr};
      // Only the bound of a sum has no other terms.
      if (adds_floats(claim_))
        limits_.beyond = 2 * Totals::probe(mean_, 0, 0, {claim_, ranks, false}).bound + kTiny;
      sloped_for_ = ranks;
    }
    limits_.divisor = divisor_for(ranks);
    return limits_;
  }

  decltype(&compare<Value>) compare_ = Compiled<&compare<Value>>::pick(best_instruction_set());
  bool mean_ = claim_.op == "mean";
  Index sloped_for_ = 0;
  Limits limits_;
  Lanes<Index> decided_;
  Index first_condemned_ = std::numeric_limits<Index>::max();
};

template <class T>
std::unique_ptr<Screen> screen_for(const Claim& claim) {
  if (adds_floats(claim)) return std::make_unique<RoundedScreen<Sums<T>>>(claim);
  if (claim.op == "prod") return std::make_unique<RoundedScreen<Products<T>>>(claim);
  if (claim.op == "logsumexp" && sizeof(T) == 4)
    return std::make_unique<RoundedScreen<LogSums>>(claim);
  return nullptr;
}

}  // namespace

std::unique_ptr<Screen> make_rounded_screen(const Claim& claim) {
  if (!is_float(claim.input)) return nullptr;
  return claim.input == DType::kFloat64 ? screen_for<double>(claim) : screen_for<float>(claim);
}

}  // namespace vrank::oracle

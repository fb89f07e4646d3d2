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

  /// Makes them ready to be read, if they are not.
  const Estimates& finish(Index /*count*/) { return *this; }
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
    using Real = std::conditional_t<Sums::kPairs, Number, double>;
    const Real positive = (size + exact) / 2;
    return mean ? FloatSum<Real, true>{positive, exact - positive}.expected(how)
                : FloatSum<Real, false>{positive, exact - positive}.expected(how);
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

  const Estimates& finish(Index count) {
    for (Index c = 0; c < count; ++c) high[c] = references[c].top + std::log(references[c].sum);
    std::fill_n(size.begin(), count, 1);
    return *this;
  }

  static Expected probe(bool /*mean*/, double size, double exact, const Arithmetic& how) {
    return size == 0 ? Expected{} : LogSumExp<double>{exact, 1}.expected(how);
  }
};

struct Slopes {
  double of_size = 0;
  double of_exact = 0;
};

struct Limits {
  double factor_high = 1;
  double factor_low = 0;
  Slopes defined;
  Slopes any;
  Index needs_same = 0;  // numbers, not bools, for the sake of the vectors
  Index needs_replay = 0;
};

struct Cleared {
  Index elements = 0;
  Index identical = 0;
  Index replayed = 0;
  std::int64_t error_bits = 0;  // of the largest error
};

template <class T>
VRANK_HD void compare(const Limits limits, const Estimates<T>* estimates, Index count, const T* got,
                      const T* defined, const T* replayed, Index* __restrict passed,
                      Cleared* cleared) {
  Cleared sums;
  for (Index c = 0; c < count; ++c) {
    const double high = estimates->high[c];
    const double exact = high * limits.factor_high;
    const double size = estimates->size[c] * std::abs(limits.factor_high);
    const auto error = [&](double value) {
      if constexpr (!Estimates<T>::kPairs) return std::abs(value - exact);
      return std::abs(std::fma(-high, limits.factor_high, value) -
                      (estimates->low[c] * limits.factor_high + high * limits.factor_low));
    };
    const auto within = [&](Slopes slopes, double value) {
      const double bound = slopes.of_size * size + slopes.of_exact * std::abs(exact);
      // Close to underflow, the error itself is rounded too coarsely.
      return Index{error(value) <= (bound < 0x1p-1000 ? 0 : bound)} &
             Index{bound < infinity<double>()};
    };
    const Index same = bit_cast<Bits<T>>(got[c]) == bit_cast<Bits<T>>(defined[c]);
    const Index follows = got[c] == replayed[c];
    const Index passes = within(limits.any, got[c]) & within(limits.defined, defined[c]) &
                         Index{same >= limits.needs_same} & Index{follows >= limits.needs_replay};
    passed[c] = passes;
    sums.elements += passes;
    sums.identical += passes & same;
    sums.replayed += passes & follows;
    sums.error_bits = greater(sums.error_bits, bit_cast<std::int64_t>(error(got[c])) & -passes);
  }
  *cleared = sums;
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
    Cleared cleared;
    compare_(limits_for(ranks), &this->totals_.finish(elements.size()), elements.size(), got,
             other(results.defined, 1), other(results.replayed, 2), passed_.data(), &cleared);
    const bool identical = cleared.identical == cleared.elements && results.defined != nullptr;
    if (!identical) finding.verdict = std::max(finding.verdict, Verdict::kRounding);
    finding.compared += cleared.elements;
    finding.replayed += results.replayed != nullptr ? cleared.replayed : 0;
    finding.max_abs_error = std::max(finding.max_abs_error, bit_cast<double>(cleared.error_bits));
    for (Index c = 0; c < elements.size() && cleared.elements < elements.size(); ++c) {
      if (passed_[c] == 0) doubts.push_back(elements.begin + c);
    }
  }

 private:
  [[nodiscard]] Number factor_for(Index ranks) const {
    return claim_.scale / static_cast<Number>(mean_ ? ranks : 1);
  }

  [[nodiscard]] Slopes slopes_for(Index ranks, bool defined) const {
    const Arithmetic how(claim_, ranks, defined);
    const auto bound = [&](double size, double exact) {
      return 0.999L * Totals::probe(mean_, size, exact, how).bound / std::abs(factor_for(ranks));
    };
    return {static_cast<double>(bound(1, 0) - bound(0, 0)),
            static_cast<double>(bound(1, 1) - bound(1, 0))};
  }

  /// Bounds grow with the ranks, so in a scan those of a slightly earlier row will do.
  const Limits& limits_for(Index ranks) {
    const Results& results = claim_.results;
    if (ranks < sloped_for_ || ranks > sloped_for_ + sloped_for_ / 8) {
      limits_ = {.defined = slopes_for(ranks, results.defined != nullptr),
                 .any = slopes_for(ranks, false),
                 .needs_same = results.same_bits,
                 .needs_replay = results.confirmed && results.replayed != nullptr};
      sloped_for_ = ranks;
    }
    limits_.factor_high = static_cast<double>(factor_for(ranks));
    limits_.factor_low = static_cast<double>(factor_for(ranks) - limits_.factor_high);
    return limits_;
  }

  decltype(&compare<Value>) compare_ = Compiled<&compare<Value>>::pick(best_instruction_set());
  bool mean_ = claim_.op == "mean";
  Index sloped_for_ = 0;
  Limits limits_;
  Lanes<Index> passed_;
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

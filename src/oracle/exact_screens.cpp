// Screens for the ops that have one right result.
#include <functional>

#include "screen.hpp"

namespace vrank::oracle {
namespace {

template <class T>
VRANK_HD bool is_not_a_number(T x) {
  return x != x;  // NOLINT(misc-redundant-expression): a test that integers can take too
}

struct Smaller {
  template <class T>
  VRANK_HD T operator()(T a, T b) const {
    return b < a || is_not_a_number(b) ? b : a;
  }
};

struct Larger {
  template <class T>
  VRANK_HD T operator()(T a, T b) const {
    return b > a || is_not_a_number(b) ? b : a;
  }
};

struct Times {
  template <class T>
  VRANK_HD T operator()(T a, T b) const {
    return std::common_type_t<T, unsigned>{a} * b;
  }
};

template <class T, class Combine>
struct Combined {
  using Value = T;
  Lanes<T> total;

  VRANK_HD void start(Index c, T x) { total[c] = x; }
  VRANK_HD void add(Index c, T x, Index /*rank*/) { total[c] = Combine{}(total[c], x); }
  [[nodiscard]] T result(Index c, Index /*ranks*/) const { return total[c]; }
};

template <class T>
struct SetBits : Combined<T, std::bit_or<>> {
  [[nodiscard]] float result(Index c, Index /*ranks*/) const {
    return static_cast<float>(std::popcount(this->total[c]));
  }
};

template <class T>
struct Means {
  using Value = T;
  Lanes<std::conditional_t<sizeof(T) == 8, Int128, std::int64_t>> sum;

  VRANK_HD void start(Index c, T x) { sum[c] = +x; }
  VRANK_HD void add(Index c, T x, Index /*rank*/) { sum[c] += x; }
  [[nodiscard]] T result(Index c, Index ranks) const { return static_cast<T>(sum[c] / ranks); }
};

template <class T>
struct Holders {
  using Value = T;
  Lanes<T> best;
  Lanes<std::int32_t> holder;

  VRANK_HD void start(Index c, T x) {
    best[c] = x;
    holder[c] = 0;
  }
  VRANK_HD void add(Index c, T x, Index rank) {
    const bool wins = !(x <= best[c]) && !is_not_a_number(best[c]);
    holder[c] = wins ? static_cast<std::int32_t>(rank) : holder[c];
    best[c] = wins ? x : best[c];
  }
  [[nodiscard]] std::int64_t result(Index c, Index /*ranks*/) const { return holder[c]; }
};

template <class Totals>
class ExactScreen final : public ScreenOver<Totals> {
 public:
  using ScreenOver<Totals>::ScreenOver;

  void clear(Index ranks, Range elements, Finding& finding, std::vector<Index>& doubts) override {
    using Result = decltype(this->totals_.result(0, ranks));
    const Results& results = this->claim_.results;
    const auto* got = this->template values_of<Result>(results.got, elements, 0);
    const auto differs = [&](Index c) { return got[c] != this->totals_.result(c, ranks); };
    const auto defined = [&](Range some) {
      return std::memcmp(this->bytes_of(results.got, some), this->bytes_of(results.defined, some),
                         some.size() * this->result_size_) == 0;
    };
    const Index count = elements.size();
    Bits<Result> any_differs = 0;
    for (Index c = 0; c < count; ++c) any_differs |= differs(c);
    finding.compared += count;
    if (any_differs == 0 && defined(elements)) return;
    for (Index c = 0; c < count; ++c) {
      if (!differs(c) && defined(elements.slice(c, 1))) continue;
      doubts.push_back(elements.begin + c);
      --finding.compared;
    }
  }
};

template <class Totals>
std::unique_ptr<Screen> over(const Claim& claim) {
  return std::make_unique<ExactScreen<Totals>>(claim);
}

template <class T>
std::unique_ptr<Screen> screen_for(const Claim& claim) {
  const std::string_view op = claim.op;
  if (op == "min") return over<Combined<T, Smaller>>(claim);
  if (op == "max") return over<Combined<T, Larger>>(claim);
  if (op == "argmax") return over<Holders<T>>(claim);
  if constexpr (std::integral<T>) {
    if (op == "sum") return over<Combined<Bits<T>, std::plus<>>>(claim);
    if (op == "prod") return over<Combined<Bits<T>, Times>>(claim);
    if (op == "and") return over<Combined<Bits<T>, std::bit_and<>>>(claim);
    if (op == "or") return over<Combined<Bits<T>, std::bit_or<>>>(claim);
    if (op == "xor") return over<Combined<Bits<T>, std::bit_xor<>>>(claim);
    if (op == "or-popcount") return over<SetBits<Bits<T>>>(claim);
    if (op == "mean") return over<Means<T>>(claim);
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<Screen> make_exact_screen(const Claim& claim) {
  if (claim.results.defined == nullptr || claim.results.replayed != nullptr) return nullptr;
  return visit(claim.input, [&]<class T>(std::type_identity<T>) {
    return screen_for<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, Wide<T>>>(claim);
  });
}

}  // namespace vrank::oracle

#include <fmt/format.h>

#include <functional>
#include <vector>

#include <vrank/error.hpp>

#include "screen.hpp"

namespace vrank::oracle {
namespace {

/// Judges `doubts`: rising indices in the flat result, all within the columns of `part`.
template <class Reference>
void judge_with(const Claim& claim, Source& input, Range part, std::span<const Index> doubts,
                Finding& finding) {
  const Pattern& pattern = claim.pattern;
  const auto last_rank_in = [&](Index index) {
    return pattern.kind == Kind::kScan ? index / pattern.columns : pattern.ranks - 1;
  };
  const auto column_of = [&](Index index) { return index % pattern.columns - part.begin; };
  std::vector<Index> columns;
  std::vector<Index> places(part.size(), -1);
  for (const Index index : doubts) {
    if (places[column_of(index)] >= 0) continue;
    places[column_of(index)] = std::ssize(columns);
    columns.push_back(column_of(index));
  }

  std::vector<Reference> references(columns.size());
  const Index start = pattern.elements(claim.units).begin;
  const auto judge_row = [&](Index rank) {
    const Arithmetic defined(claim, rank + 1, true);
    const Arithmetic any(claim, rank + 1, false);
    for (; !doubts.empty() && last_rank_in(doubts[0]) == rank; doubts = doubts.subspan(1)) {
      const Reference& reference = references[places[column_of(doubts[0])]];
      judge_element(
          claim.output, claim.results, doubts[0] - start, doubts[0],
          [&](bool tight) { return reference.expected(tight ? defined : any); }, finding);
    }
  };
  const Index height = std::max<Index>(1, input.tile_elements() / part.size());
  for_each_slice({0, last_rank_in(doubts.back()) + 1}, height, [&](Range some) {
    const Rows rows = input.fetch(some, part);
    for (Index row = 0; row < rows.count; ++row) {
      decode<typename Reference::Value>(claim.input, rows.at(row), [&](auto at) {
        for (std::size_t i = 0; i < columns.size(); ++i) {
          const bool counts = !rows.mask.present() || is_valid(rows.mask, row, columns[i]);
          references[i].add(counts ? at(columns[i]) : 0, some.begin + row);
        }
      });
      if (last_rank_in(doubts[0]) == some.begin + row) judge_row(some.begin + row);
    }
  });
}

template <class Reference>
Expected predict_with(std::span<const Number> column, const Tampering& fault,
                      const Arithmetic& how) {
  using Value = typename Reference::Value;
  // A negative number reaches an unsigned type only by way of a signed one.
  using Whole = std::conditional_t<std::is_same_v<Value, std::uint64_t>, Int128, Value>;
  Reference reference;
  for (Index rank = 0; rank < std::ssize(column); ++rank) {
    for (int times = rank == fault.rank ? fault.times : 1; times > 0; --times)
      reference.add(static_cast<Value>(static_cast<Whole>(column[rank])), rank);
  }
  return reference.expected(how);
}

struct Judge {
  void (*judge)(const Claim&, Source&, Range, std::span<const Index>, Finding&) = nullptr;
  Predictor predict = nullptr;
};

template <class Reference>
constexpr Judge kJudge = {judge_with<Reference>, predict_with<Reference>};

template <class Value>
Judge ordering_judge(std::string_view op) {
  if (op == "min") return kJudge<Extreme<Value, false, false>>;
  if (op == "max") return kJudge<Extreme<Value, true, false>>;
  return op == "argmax" ? kJudge<Extreme<Value, true, true>> : Judge{};
}

template <class Real>
Judge float_judge(std::string_view op) {
  if (op == "sum") return kJudge<FloatSum<Real, false>>;
  if (op == "mean") return kJudge<FloatSum<Real, true>>;
  if (op == "prod") return kJudge<FloatProduct>;
  if (op == "logsumexp") return kJudge<LogSumExp<Real>>;
  return ordering_judge<double>(op);
}

Judge integer_judge(std::string_view op) {
  if (op == "sum") return kJudge<Modular<std::plus<>, 0>>;
  if (op == "prod") return kJudge<Modular<std::multiplies<>, 1>>;
  if (op == "and") return kJudge<Modular<std::bit_and<>, ~std::uint64_t{0}>>;
  if (op == "or") return kJudge<Modular<std::bit_or<>, 0>>;
  if (op == "xor") return kJudge<Modular<std::bit_xor<>, 0>>;
  if (op == "or-popcount") return kJudge<Modular<std::bit_or<>, 0, true>>;
  if (op == "mean") return kJudge<IntegerMean>;
  return ordering_judge<Int128>(op);
}

Judge judge_of(const Claim& claim) {
  Judge found = integer_judge(claim.op);
  if (is_float(claim.input)) {
    found = claim.input == DType::kFloat64 ? float_judge<Number>(claim.op)
                                           : float_judge<double>(claim.op);
  }
  if (found.judge == nullptr)
    throw InputError(fmt::format("the oracle does not know the op '{}'", claim.op));
  return found;
}

/// Stands in where there is no screen.
class DoubtAll final : public Screen {
 public:
  void add(const Rows& /*rows*/, Index /*first_rank*/) override {}
  void clear(Index /*ranks*/, Range elements, Finding& /*finding*/,
             std::vector<Index>& doubts) override {
    for (Index index = elements.begin; index < elements.end; ++index) doubts.push_back(index);
  }
};

std::unique_ptr<Screen> screen_for(const Claim& claim) {
  for (const auto make : {make_rounded_screen, make_exact_screen}) {
    if (auto screen = claim.results.accused < 0 ? make(claim) : nullptr) return screen;
  }
  return std::make_unique<DoubtAll>();
}

}  // namespace

Finding judge_reduction(const Claim& claim, Source& input) {
  const Judge judge = judge_of(claim);
  const std::unique_ptr<Screen> screen = screen_for(claim);
  const Pattern& pattern = claim.pattern;
  const bool scans = pattern.kind == Kind::kScan;
  const Range ranks = {0, scans ? claim.units.end : pattern.ranks};
  const Range columns = scans ? Range{0, pattern.columns} : claim.units;
  // A part is wider than the screen only if a tile holds all its ranks.
  const Index width =
      std::min(columns.size(), std::clamp(input.tile_elements() / ranks.end, Screen::kWidth,
                                          (scans ? 1 : 64) * Screen::kWidth));
  Finding finding;
  std::vector<Index> doubts;
  const auto take = [&](const Rows& rows, Range some, Range piece) {
    if (!scans) {
      screen->add(rows, some.begin);
      if (some.end == ranks.end) screen->clear(some.end, piece, finding, doubts);
      return;
    }
    const Index before = std::clamp<Index>(claim.units.begin - some.begin, 0, rows.count);
    if (before > 0) screen->add(rows.view({0, before}, {0, rows.columns}), some.begin);
    for (Index row = before, rank = some.begin + row; row < rows.count; ++row, ++rank) {
      screen->add(rows.view({row, row + 1}, {0, rows.columns}), rank);
      screen->clear(rank + 1, piece.shifted(rank * pattern.columns), finding, doubts);
    }
  };
  for_each_slice(columns, width, [&](Range part) {
    for_each_slice(ranks, std::max<Index>(1, input.tile_elements() / width), [&](Range some) {
      const Rows tile = input.fetch(some, part);
      for_each_slice(part, Screen::kWidth, [&](Range piece) {
        take(tile.view({0, tile.count}, piece.shifted(-part.begin)), some, piece);
      });
    });
    if (!doubts.empty()) judge.judge(claim, input, part, doubts, finding);
    doubts.clear();
  });
  return finding;
}

Predictor predictor_of(const Claim& claim) { return judge_of(claim).predict; }

}  // namespace vrank::oracle

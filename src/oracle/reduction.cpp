#include <fmt/format.h>

#include <functional>
#include <vector>

#include <vrank/error.hpp>

#include "references.hpp"

namespace vrank::oracle {
namespace {

/// Judges `columns` of one row of the result; `first` is the index of that row's column 0.
template <class Reference>
void judge_row(const Claim& claim, std::span<const Reference> references, Index ranks, Index first,
               Range columns, Finding& finding) {
  const Arithmetic defined(claim, ranks, true);
  const Arithmetic any(claim, ranks, false);
  const Index start = claim.pattern.elements(claim.units).begin;
  for (Index c = 0; c < columns.size(); ++c) {
    const Index index = first + columns.begin + c;
    judge_element(
        claim.output, claim.results, index - start, index,
        [&](bool tight) { return references[c].expected(tight ? defined : any); }, finding);
  }
}

template <class Reference>
Finding judge_with(const Claim& claim, Source& input) {
  const Pattern& pattern = claim.pattern;
  const bool scans = pattern.kind == Kind::kScan;
  const Range ranks = {0, scans ? claim.units.end : pattern.ranks};
  const Range columns = scans ? Range{0, pattern.columns} : claim.units;
  const Index width =
      std::min(columns.size(), std::clamp<Index>(input.tile_elements() / ranks.end, 1024, 16384));
  std::vector<Reference> references;
  std::vector<typename Reference::Value> values(width);
  Finding finding;
  for_each_slice(columns, width, [&](Range part) {
    references.assign(part.size(), {});
    for_each_slice(ranks, std::max<Index>(1, input.tile_elements() / width), [&](Range some) {
      const Rows rows = input.fetch(some, part);
      for (Index rank = some.begin; rank < some.end; ++rank) {
        decode_row(claim.input, rows, rank - some.begin, std::span(values));
        for (Index c = 0; c < part.size(); ++c) references[c].add(values[c], rank);
        if (scans ? claim.units.contains(rank) : rank + 1 == ranks.end) {
          judge_row<Reference>(claim, references, rank + 1, scans ? rank * pattern.columns : 0,
                               part, finding);
        }
      }
    });
  });
  return finding;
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
  Finding (*judge)(const Claim&, Source&) = nullptr;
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

}  // namespace

Finding judge_reduction(const Claim& claim, Source& input) {
  const bool screens = adds_floats(claim) && claim.input != DType::kFloat64 &&
                       claim.pattern.kind != Kind::kScan && claim.results.accused < 0;
  return screens ? judge_short_sums(claim, input) : judge_of(claim).judge(claim, input);
}

Predictor predictor_of(const Claim& claim) { return judge_of(claim).predict; }

}  // namespace vrank::oracle

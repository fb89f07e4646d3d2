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
  const Arithmetic defined(claim.input, ranks, true);
  const Arithmetic any(claim.input, ranks, false);
  const Index start = claim.pattern.elements(claim.units).begin;
  for (Index c = 0; c < columns.size(); ++c) {
    const Index index = first + columns.begin + c;
    Element got = element_at(claim.output, claim.results.got, index - start);
    got.index = index;
    judge_element(
        got, element_at(claim.output, claim.results.defined, index - start), claim.results,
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

using Judge = Finding (*)(const Claim&, Source&);

template <class Value>
Judge ordering_judge(std::string_view op) {
  if (op == "min") return judge_with<Extreme<Value, false, false>>;
  if (op == "max") return judge_with<Extreme<Value, true, false>>;
  return op == "argmax" ? judge_with<Extreme<Value, true, true>> : nullptr;
}

template <class Real>
Judge float_judge(std::string_view op) {
  if (op == "sum") return judge_with<FloatSum<Real, false>>;
  if (op == "mean") return judge_with<FloatSum<Real, true>>;
  if (op == "prod") return judge_with<FloatProduct>;
  if (op == "logsumexp") return judge_with<LogSumExp<Real>>;
  return ordering_judge<double>(op);
}

Judge integer_judge(std::string_view op) {
  if (op == "sum") return judge_with<Modular<std::plus<>, 0>>;
  if (op == "prod") return judge_with<Modular<std::multiplies<>, 1>>;
  if (op == "and") return judge_with<Modular<std::bit_and<>, ~std::uint64_t{0}>>;
  if (op == "or") return judge_with<Modular<std::bit_or<>, 0>>;
  if (op == "xor") return judge_with<Modular<std::bit_xor<>, 0>>;
  if (op == "or-popcount") return judge_with<Modular<std::bit_or<>, 0, true>>;
  if (op == "mean") return judge_with<IntegerMean>;
  return ordering_judge<Int128>(op);
}

}  // namespace

Finding judge_reduction(const Claim& claim, Source& input) {
  Judge judge = integer_judge(claim.op);
  if (is_float(claim.input)) {
    judge = claim.input == DType::kFloat64 ? float_judge<Number>(claim.op)
                                           : float_judge<double>(claim.op);
  }
  if (judge == nullptr)
    throw InputError(fmt::format("the oracle does not know the op '{}'", claim.op));
  return judge(claim, input);
}

}  // namespace vrank::oracle

#include <vrank/diagnosis/drift.hpp>

#include <algorithm>
#include <cmath>

#include <vrank/error.hpp>
#include <vrank/packed/on_host.hpp>
#include <vrank/packed/parallel.hpp>

namespace vrank::diagnosis {
namespace {

using packed::Rounding;
using Number = long double;  // squares of doubles cannot overflow it

constexpr Index kMostColumns = Index{1} << 18;

double smallest_normal(DType dtype) {
  return visit_float(dtype, []<class T>(std::type_identity<T>) -> double {
    return widen(bit_cast<T>(static_cast<Bits<T>>(Bits<T>{1} << Layout<T>::kMantissaBits)));
  });
}

double epsilon(DType dtype) {
  return visit_float(dtype, []<class T>(std::type_identity<T>) {
    return std::ldexp(1., -Layout<T>::kMantissaBits);
  });
}

struct Errors {
  Number largest = 0;
  Number squares = 0;
  Number largest_exact = 0;
  Number exact_squares = 0;
  Index measured = 0;
  Index overflowed = 0;
  Index underflowed = 0;

  template <class T>
  void add(const Rounding& way, std::span<const Total> totals, const T* results) {
    const auto ranks = static_cast<double>(way.order->ranks);
    const double divisor = way.divide == Divide::kNever ? 1 : ranks;
    // Adding loses nothing to underflow; dividing and narrowing do.
    const bool narrows = smallest_normal(way.accumulate) > smallest_normal(dtype_of<T>());
    const double least_term = smallest_normal(way.accumulate) * (way.divide > Divide::kAfter ? ranks
                                                                 : narrows                   ? 1
                                                                                             : 0);
    const double least_sum = divisor > 1 ? smallest_normal(dtype_of<T>()) * divisor : 0;
    for (std::size_t c = 0; c < totals.size(); ++c) {
      const Total& total = totals[c];
      if (total.poison != 0) continue;
      underflowed +=
          total.least < least_term || (total.high != 0 && std::abs(total.high) < least_sum) ? 1 : 0;
      if (!is_finite(results[c])) {
        ++overflowed;
        continue;
      }
      if (!is_finite(total.high)) continue;
      ++measured;
      // In units of the sum, where the exact result is known.
      const Number error = std::abs(Number{widen(results[c])} * divisor - total.high - total.low);
      const Number exact = std::abs(Number{total.high} + total.low);
      largest = std::max(largest, error);
      largest_exact = std::max(largest_exact, exact);
      squares += error * error;
      exact_squares += exact * exact;
    }
  }

  [[nodiscard]] DriftRow row(const Rounding& way) const {
    const auto ratio = [&](Number error, Number exact) {
      if (measured == 0) return overflowed > 0 ? infinity<double>() : canonical_nan<double>();
      return error == 0 ? 0 : static_cast<double>(error / exact);
    };
    return {way.name,
            way.accumulate,
            way.divide,
            ratio(largest, largest_exact),
            std::sqrt(ratio(squares, exact_squares)),
            overflowed,
            underflowed};
  }
};

/// Rows that pass one after the other, and then rounds of messages.
std::pair<double, Index> traffic_of(const DriftRow& row, const Pattern& pattern) {
  // A learnt order is the library's own choice, and so taken to be as cheap as a ring.
  const Algorithm algorithm =
      Algorithm::parse(row.order).value_or(Algorithm{Algorithm::Family::kRing});
  const Schedule schedule = make_schedule(algorithm, pattern.kind, pattern.ranks);
  const Index trips = schedule.symmetric ? 1 : 2;
  Index rounds = schedule.pairs > 0 ? 2 : 0;
  auto rows = static_cast<double>(rounds);
  for (const Schedule::Step& step : schedule.steps) {
    rows += static_cast<double>(trips * step.rounds) / static_cast<double>(step.parts);
    rounds += trips * step.rounds;
  }
  return {rows, rounds};
}

}  // namespace

Drift drift(packed::Engine& engine, const packed::Collective& collective, Source& source,
            const DriftOptions& options) {
  if (!takes_order(collective) || collective.op() == "prod")
    throw InputError(
        "drift is for a sum or a mean of floats, in an all-reduce, reduce or reduce-scatter");
  if (options.tolerance && *options.tolerance < 0)
    throw InputError("the tolerance cannot be negative");
  const std::vector<Rounding> ways =
      roundings_of(collective, options.orders, options.accumulate, options.divide);
  const Index count = std::ssize(ways);
  const Pattern& pattern = collective.pattern;
  const DType dtype = collective.input;
  std::vector<Errors> errors(count);
  Index unmeasured = 0;
  const auto measure = [&](const Rows& rows, Index first_column) {
    const Index total_bytes = rows.columns * Index{sizeof(Total)};
    const Index pitch = round_up<Index>(rows.row_bytes(), 64);
    const Index bytes = count * pitch + total_bytes;
    const packed::Scratch space(engine, bytes);
    for (Index way = 0; way < count; ++way)
      engine.replay({ways[way], dtype, rows, first_column, space.get() + way * pitch});
    engine.tally({dtype, rows, reinterpret_cast<Total*>(space.get() + count * pitch)});
    const packed::OnHost results(engine, space.get(), bytes);
    const std::span totals(reinterpret_cast<const Total*>(&results.bytes()[count * pitch]),
                           rows.columns);
    for (const Total& total : totals) unmeasured += is_finite(total.high) ? 0 : 1;
    packed::in_parallel(rows.columns / 2048, count, [&](Range own) {
      visit_float(dtype, [&]<class T>(std::type_identity<T>) {
        for (Index way = own.begin; way < own.end; ++way)
          errors[way].add(ways[way], totals,
                          reinterpret_cast<const T*>(&results.bytes()[way * pitch]));
      });
    });
  };
  packed::for_each_slab(engine, dtype, source, pattern.ranks, pattern.units(),
                        [&](const Rows& rows, Range columns) {
                          for_each_slice({0, rows.columns}, kMostColumns, [&](Range part) {
                            measure(rows.view({0, rows.count}, part), columns.begin + part.begin);
                          });
                        });

  Drift result = {.tolerance = options.tolerance.value_or(epsilon(dtype)),
                  .unmeasured = unmeasured};
  const auto cost = [&](const DriftRow& row) {
    return std::tuple(size_of(row.accumulate), traffic_of(row, pattern), row.divide);
  };
  auto least = infinity<double>();
  for (Index way = 0; way < count; ++way) {
    const DriftRow& row = result.rows.emplace_back(errors[way].row(ways[way]));
    if (row.overflowed == 0) least = std::min(least, row.rms_rel_error);
  }
  const auto cheapest_within = [&](double tolerance) {
    std::optional<std::size_t> found;
    for (Index way = 0; way < count; ++way) {
      const DriftRow& row = result.rows[way];
      const bool accurate = row.overflowed == 0 && row.rms_rel_error <= tolerance;
      if (accurate && (!found || cost(row) < cost(result.rows[*found]))) found = way;
    }
    return found;
  };
  result.cheapest = cheapest_within(result.tolerance);
  result.best = cheapest_within(1.1 * least);
  return result;
}

}  // namespace vrank::diagnosis

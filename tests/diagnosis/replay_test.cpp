// The kernels that follow an order, against a slow walk with arithmetic of its own.
#include <cmath>

#include <vrank/diagnosis/drift.hpp>
#include <vrank/oracle/judge.hpp>

#include "../support/engines.hpp"
#include "../support/trial.hpp"

namespace vrank::testing {
namespace {

using oracle::Number;
using packed::Rounding;

class Replays : public OnEngine {};

/// For values that a Number holds exactly, or nearly enough.
Number rounded(Number x, DType dtype) {
  if (dtype == DType::kFloat64) return static_cast<double>(x);
  const int digits = dtype == DType::kFloat16 ? 11 : dtype == DType::kBFloat16 ? 8 : 24;
  const int highest = dtype == DType::kFloat16 ? 15 : 127;
  if (x == 0 || !std::isfinite(x)) return x;
  const int last = std::max(std::ilogb(x), 1 - highest) - digits + 1;
  const Number near = std::ldexp(std::nearbyint(std::ldexp(x, -last)), last);
  return std::abs(near) >= std::ldexp(2.0L, highest) ? near * INFINITY : near;
}

Number walk(const Rounding& how, const Rows& rows, DType dtype, Index column) {
  const Order& order = *how.order;
  const Order::Run& run = *std::ranges::upper_bound(order.runs, column, {}, &Order::Run::end);
  const auto ranks = static_cast<double>(order.ranks);
  const auto step = [&](Number exact, double in_float64) {
    return how.accumulate == DType::kFloat64 ? in_float64
                                             : static_cast<double>(rounded(exact, how.accumulate));
  };
  const auto combine = [&](double a, double b) {
    return how.product ? step(Number{a} * b, a * b) : step(Number{a} + b, a + b);
  };
  const double reciprocal = step(1 / Number{ranks}, 1 / ranks);
  std::vector<double> stack;
  for (const Leaf& leaf : order.tree(run.tree)) {
    const Index rank = (leaf.rank + run.rotation) % order.ranks;
    const bool valid = !rows.mask.present() || oracle::is_valid(rows.mask, rank, column);
    const auto x = static_cast<double>(
        valid ? rounded(oracle::element_at(dtype, rows.at(rank), column).got, how.accumulate) : 0);
    const double term = how.divide == Divide::kBefore ? step(Number{x} / ranks, x / ranks)
                        : how.divide == Divide::kReciprocal
                            ? step(Number{x} * reciprocal, x * reciprocal)
                            : x;
    if (leaf.join == Join::kStart) stack.push_back(term);
    if (leaf.join == Join::kAdd) stack.back() = combine(stack.back(), term);
    if (leaf.join == Join::kFused)
      stack.back() =
          step(Number{x} * reciprocal + stack.back(), std::fma(x, reciprocal, stack.back()));
    for (int merge = 0; merge < leaf.merges; ++merge, stack.pop_back())
      stack[stack.size() - 2] = combine(stack[stack.size() - 2], stack.back());
  }
  return rounded(
      how.divide == Divide::kAfter ? step(Number{stack[0]} / ranks, stack[0] / ranks) : stack[0],
      dtype);
}

Tree random_tree(Random& random, Index ranks, bool fuses) {
  std::vector<Tree> trees;
  trees.reserve(ranks);
  for (Index rank = 0; rank < ranks; ++rank) trees.emplace_back(rank, fuses && random.one_in(2));
  while (trees.size() > 1) {
    std::swap(trees[random.below(std::ssize(trees))], trees.back());
    trees[random.below(std::ssize(trees) - 1)].add(trees.back());
    trees.pop_back();
  }
  return trees[0];
}

Rounding random_rounding(Random& random, std::string_view op, Index ranks, Index columns,
                         Index runs) {
  const Divide divide = op == "mean" ? static_cast<Divide>(1 + random.below(3)) : Divide::kNever;
  Order order = {ranks};
  for (int tree = 0; tree < 3; ++tree)
    order.add_tree(random_tree(random, ranks, divide == Divide::kReciprocal));
  for (Index end = 0; end < columns;) {
    end = std::min(columns, end + 1 + random.below(2 * columns / runs + 1));
    order.add_run({end, static_cast<int>(random.below(3)), static_cast<int>(random.below(ranks))});
  }
  return {"random", std::make_shared<Order>(order), kDTypes.at(random.below(4)), divide,
          op == "prod"};
}

/// Looks at every `stride`-th column, and at those beside the end of a run.
void expect_walked(const Rounding& how, const Rows& rows, DType dtype, const Bytes& got,
                   Index stride) {
  const auto expect_at = [&](Index c) {
    const Number value = oracle::element_at(dtype, got.data(), c).got;
    const Number due = walk(how, rows, dtype, c);
    ASSERT_TRUE(value == due || (std::isnan(value) && std::isnan(due)))
        << value << " is not " << due << " at " << c << ": " << name_of(dtype) << ' '
        << diagnosis::describe_steps(how.accumulate, how.divide);
  };
  for (Index c = 0; c < rows.columns && !::testing::Test::HasFailure(); c += stride) expect_at(c);
  for (const Order::Run& run : how.order->runs) {
    for (Index c = std::max<Index>(0, run.end - 9);
         stride > 1 && c < std::min(rows.columns, run.end + 9); ++c)
      expect_at(c);
  }
}

TEST_P(Replays, RandomOrdersOnAwkwardInput) {
  Random random(5);
  for (int i = 0; i < 240 && !HasFailure(); ++i) {
    const std::string_view op = std::array{"sum", "mean", "prod"}.at(i % 3);
    const DType dtype = kDTypes.at(i / 3 % 4);
    packed::Collective collective({Kind::kAllReduce, random.size(70), random.size(200)},
                                  packed::find_reduction(op, dtype));
    const Pattern& pattern = collective.pattern;
    const Rounding how =
        random_rounding(random, op, pattern.ranks, pattern.columns, random.size(20));
    collective.rounding = std::make_shared<Rounding>(how);
    const Trial trial(collective, random, static_cast<Masking>(op == "sum" ? random.below(3) : 0));
    expect_walked(how, trial.on_host(), dtype, trial.run(engine()), 1);
  }
}

TEST_P(Replays, RowsLongEnoughForVectors) {
  Random random(6);
  for (int i = 0; i < 16 && !HasFailure(); ++i) {
    const DType dtype = kDTypes.at(i % 4);
    const Index size = size_of(dtype);
    const Index ranks = 2 + random.below(8);
    const Index stored = (Index{700} << 10) / size + (i + i / 4) % 2;  // rows are aligned by turns
    const packed::Buffer data = engine().allocate(ranks * stored * size);
    engine().generate({dtype, 1, {0, ranks}, 1, {0, stored}, data.get()});
    Bytes on_host(ranks * stored * size);
    engine().download(on_host.data(), data.get(), std::ssize(on_host));
    const auto rows_at = [&](const std::byte* first) {
      return Rows::dense(first, ranks, stored, size).view({0, ranks}, {0, stored - 1});
    };
    Rounding how = random_rounding(random, random.one_in(2) ? "sum" : "mean", ranks, stored - 1,
                                   random.size(100));
    how.accumulate = kDTypes.at(i / 4);
    const OnEngineMemory out(engine(), Bytes((stored - 1) * size));
    engine().replay({how, dtype, rows_at(data.get()), 0, out.get()});
    expect_walked(how, rows_at(on_host.data()), dtype, out.download(), 499);
  }
}

TEST_P(Replays, AWideTreeIsTheDefinedAnswer) {
  Random random(7);
  for (int i = 0; i < 40; ++i) {
    packed::Collective sum({Kind::kAllReduce, random.size(3000), random.size(50)},
                           packed::find_reduction("sum", kDTypes.at(i % 4)));
    Trial trial(sum, random);
    const Bytes defined = trial.run(engine());
    trial.collective.rounding = diagnosis::make_rounding({"tree", wide_dtype(sum.input)}, sum);
    EXPECT_TRUE(same_bits(trial.run(engine()), defined, size_of(sum.input))) << trial.name();
  }
}

TEST_P(Replays, DriftIsTheSameOnEveryEngine) {
  const auto host =
      packed::make_cpu_engine({.threads = 1, .instruction_set = InstructionSet::kBaseline});
  for (int i = 0; i < 16; ++i) {
    const DType dtype = kDTypes.at(i % 4);
    const Distribution from = {static_cast<Distribution::Family>(i / 4), 3.3};
    const auto errors_on = [&](packed::Engine& on) {
      const packed::Buffer data = on.allocate(37 * 301 * size_of(dtype));
      on.generate({dtype, 2, {0, 37}, 1, {0, 301}, data.get(), from});
      Resident source(Rows::dense(data.get(), 37, 301, size_of(dtype)));
      std::vector<double> errors;
      for (const auto& row :
           diagnosis::drift(
               on, {{Kind::kAllReduce, 37, 301}, packed::find_reduction("mean", dtype)}, source, {})
               .rows)
        errors.push_back(row.rms_rel_error);
      return errors;
    };
    EXPECT_EQ(errors_on(engine()), errors_on(*host));
  }
}

VRANK_ON_ALL_ENGINES(Replays);

TEST(Floats, ADoubleIsRoundedToSixteenBitsOnce) {
  constexpr double kTie = 1 + 0x1p-8;
  EXPECT_EQ(widen(convert<BFloat16>(kTie)), 1);
  EXPECT_EQ(widen(convert<BFloat16>(kTie + 0x1p-40)), 1 + 0x1p-7);
  EXPECT_EQ(widen(convert<BFloat16>(-kTie, -0x1p-90)), -1 - 0x1p-7);
  EXPECT_EQ(widen(convert<Float16>(65520 - 0x1p-20)), 65504);
}

}  // namespace
}  // namespace vrank::testing

// The oracle passes every order of operations, and nothing else.
#include <algorithm>
#include <limits>

#include "../support/sampling_trial.hpp"

namespace vrank::testing {
namespace {

using oracle::Verdict;

template <class T>
oracle::Finding judge(std::string_view op, const std::vector<T>& values, T defined, T got,
                      bool same_bits = false) {
  const Index ranks = std::ssize(values);
  Resident input(Rows::dense(values.data(), ranks, 1, sizeof(T)));
  return oracle::judge(
      {{Kind::kAllReduce, ranks, 1},
       op,
       dtype_of<T>(),
       dtype_of<T>(),
       {0, 1},
       {0, ranks},
       {reinterpret_cast<std::byte*>(&got), reinterpret_cast<std::byte*>(&defined), same_bits}},
      input);
}

TEST(Oracle, TellsRoundingFromAWrongSum) {
  const auto verdict = [](float got) {
    return judge<float>("sum", {0x1p24F, 1, 1}, 0x1p24F, got).verdict;
  };
  EXPECT_EQ(verdict(16777216), Verdict::kIdentical);
  EXPECT_EQ(verdict(16777218), Verdict::kRounding);
  EXPECT_EQ(verdict(16777232), Verdict::kWrong);
  EXPECT_EQ(verdict(canonical_nan<float>()), Verdict::kWrong);
  EXPECT_EQ(verdict(infinity<float>()), Verdict::kWrong);
}

TEST(Oracle, AllowsForCancellation) {
  for (const float got : {0.F, 1.F, 2.F})
    EXPECT_FALSE(judge<float>("sum", {1e8, 1, -1e8, 1}, 0, got).fails());
}

TEST(Oracle, HoldsTheOrderedRouteToTheDefinedBits) {
  const oracle::Finding finding = judge<float>("sum", {0x1p24F, 1, 1}, 0x1p24F, 16777218, true);
  EXPECT_EQ(finding.verdict, Verdict::kWrong);
  EXPECT_EQ(finding.ground, oracle::Ground::kNotDefined);
}

TEST(Oracle, CatchesTwoPathsThatAreWrongTogether) {
  const oracle::Finding finding = judge<float>("sum", {1, 2}, 4, 4);
  EXPECT_EQ(finding.ground, oracle::Ground::kVirtual);
  EXPECT_EQ(finding.first.exact, 3);
  // What a sum in bfloat16 may give, the defined answer may not.
  const std::vector<BFloat16> ones(512, narrow<BFloat16>(1));
  EXPECT_EQ(judge("sum", ones, narrow<BFloat16>(512), narrow<BFloat16>(256)).verdict,
            Verdict::kRounding);
  EXPECT_EQ(judge("sum", ones, narrow<BFloat16>(256), narrow<BFloat16>(256)).verdict,
            Verdict::kWrong);
}

TEST(Oracle, NamesAnOverflow) {
  const auto large = narrow<Float16>(40000);
  EXPECT_EQ(judge("mean", {large, large}, large, infinity<Float16>()).verdict, Verdict::kOverflow);
  EXPECT_EQ(judge("mean", {large, large}, large, Float16{0xfc00}).verdict, Verdict::kWrong);
  EXPECT_EQ(judge("mean", {large, large}, infinity<Float16>(), infinity<Float16>()).verdict,
            Verdict::kWrong);
  EXPECT_EQ(judge<std::int8_t>("mean", {100, 100}, 100, -28).verdict, Verdict::kOverflow);
  EXPECT_EQ(judge<std::int8_t>("mean", {100, 100}, 100, -27).verdict, Verdict::kWrong);
}

TEST(Oracle, CallsSaturationAndADroppedNanWrong) {
  EXPECT_EQ(judge<std::uint8_t>("sum", {200, 100}, 44, 255).verdict, Verdict::kWrong);
  const auto nan = canonical_nan<float>();
  EXPECT_EQ(judge<float>("max", {1, nan, 0}, nan, 1).verdict, Verdict::kWrong);
}

TEST(Oracle, HoldsAProductToItsSignHoweverWideTheBound) {
  const auto verdict = [](float got) {
    return judge<float>("prod", {0x1p-100F, 0x1p100F, 0x1p-100F, 0x1p100F}, 1, got).verdict;
  };
  EXPECT_EQ(verdict(0), Verdict::kRounding);
  EXPECT_EQ(verdict(-1), Verdict::kWrong);
}

/// Any tree, with each step rounded to T.
template <class T>
T fold_at_random(Random& random, std::vector<T> values, bool product) {
  while (values.size() > 1) {
    std::swap(values[random.below(std::ssize(values))], values.back());
    const auto right = widen(values.back());
    values.pop_back();
    T& left = values[random.below(std::ssize(values))];
    left = narrow<T>(product ? widen(left) * right : widen(left) + right);
  }
  return values[0];
}

TEST(Oracle, NeverCallsAnyOrderWrong) {
  Random random(1);
  const auto engine = packed::make_cpu_engine();
  for (int i = 0; i < 1200; ++i) {
    const std::string_view op = std::array{"sum", "mean", "prod"}.at(i % 3);
    const Index ranks = random.size(40);
    const Trial trial(
        {{Kind::kAllReduce, ranks, 14}, packed::find_reduction(op, kDTypes.at(i % 4))}, random);
    visit(trial.collective.input, [&]<class T>(std::type_identity<T>) {
      if constexpr (Float<T>) {
        const auto count = static_cast<Wide<T>>(ranks);
        const bool before = op == "mean" && random.one_in(2);
        std::vector<T> got;
        for (Index c = 0; c < 14; ++c) {
          std::vector<T> values(ranks);
          for (Index rank = 0; rank < ranks; ++rank) {
            std::memcpy(&values[rank], trial.on_host().at(rank, c), sizeof(T));
            if (before) values[rank] = narrow<T>(widen(values[rank]) * widen(narrow<T>(1 / count)));
          }
          const T folded = fold_at_random(random, values, op == "prod");
          got.push_back(op == "mean" && !before ? narrow<T>(widen(folded) / count) : folded);
        }
        const oracle::Finding finding = trial.judge({0, 14}, bytes_of(got), trial.run(*engine));
        ASSERT_NE(finding.verdict, Verdict::kWrong)
            << trial.name() << ": got " << finding.first.got << ", exact " << finding.first.exact;
      }
    });
  }
}

// An accused element goes straight to the references, which so state the bound that screens must
// keep to.
TEST(Oracle, DrawsTheLineAtTheBoundInEveryLoop) {
  Random random(4);
  const auto engine = packed::make_cpu_engine();
  Index outside = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::string_view op = random.pick(std::array{"sum", "mean", "prod", "logsumexp"});
    const DType dtype = kDTypes.at(i % 4);
    const Pattern pattern(random.one_in(3) ? Kind::kScan : Kind::kAllReduce, random.size(70), 19);
    const Trial trial({pattern, packed::find_reduction(op, dtype)}, random);
    const Bytes defined = trial.run(*engine);
    Bytes got = defined;
    const Index index = random.below(std::ssize(got) / size_of(dtype));
    Resident input(trial.on_host());
    oracle::Claim claim = {pattern,
                           op,
                           dtype,
                           dtype,
                           pattern.units(),
                           {0, pattern.ranks},
                           {got.data(), defined.data()}};
    claim.results.accused = index;
    const oracle::Element due = oracle::judge(claim, input).first;
    const double share =
        random.pick(std::array{-1.3, -1.002, -0.9, 0.5, 0.99, 1.002, 1.05, 1.9, -2.1, 50.});
    visit_float(dtype, [&]<class T>(std::type_identity<T>) {
      const T moved = convert<T>(static_cast<double>(due.exact + share * due.bound));
      std::memcpy(&got[index * sizeof(T)], &moved, sizeof(T));
    });
    const oracle::Number error =
        std::abs(oracle::element_at(dtype, got.data(), index).got - due.exact);
    if (!std::isfinite(error) || (op == "prod" && due.bound >= std::abs(due.exact))) continue;
    claim.results.accused = -1;
    const oracle::Finding finding = oracle::judge(claim, input);
    const bool is_outside = error > due.bound && got != defined;
    ASSERT_EQ(finding.wrong, is_outside ? 1 : 0) << trial.name() << ", " << share;
    ASSERT_EQ(finding.compared, std::ssize(got) / size_of(dtype));
    ASSERT_GE(finding.max_abs_error, static_cast<double>(error - due.bound / 100)) << trial.name();
    outside += is_outside ? 1 : 0;
  }
  EXPECT_GT(outside, 500);
}

TEST(Oracle, CountsManyBadElementsAndNamesTheFirst) {
  constexpr Index kColumns = 5000;
  const std::vector<double> ones(3 * kColumns, 1);
  const std::vector<double> defined(kColumns, 3);
  std::vector<double> got = defined;
  for (Index c = 2100; c < kColumns; c += 2) got[c] = 2;
  got[4001] = 10;
  Resident input(Rows::dense(ones.data(), 3, kColumns, sizeof(double)));
  const oracle::Finding finding = oracle::judge({{Kind::kAllReduce, 3, kColumns},
                                                 "sum",
                                                 DType::kFloat64,
                                                 DType::kFloat64,
                                                 {0, kColumns},
                                                 {0, 3},
                                                 {bytes_of(got).data(), bytes_of(defined).data()}},
                                                input);
  EXPECT_EQ(finding.verdict, Verdict::kWrong);
  EXPECT_EQ(finding.compared, kColumns);
  EXPECT_EQ(finding.wrong, 1451);
  EXPECT_EQ(finding.first.index, 2100);
  EXPECT_EQ(finding.max_abs_error, 7);
}

TEST(Oracle, NamesTheFirstBadElementOfAScanThatIsWiderThanAScreen) {
  constexpr Index kColumns = 5000;
  const std::vector<float> ones(2 * kColumns, 1);
  std::vector<float> defined = ones;
  std::fill(defined.begin() + kColumns, defined.end(), 2);
  std::vector<float> got = defined;
  std::fill(got.begin() + 4500, got.end(), 0);
  Resident input(Rows::dense(ones.data(), 2, kColumns, sizeof(float)));
  const oracle::Finding finding = oracle::judge({{Kind::kScan, 2, kColumns},
                                                 "sum",
                                                 DType::kFloat32,
                                                 DType::kFloat32,
                                                 {0, 2},
                                                 {0, 2},
                                                 {bytes_of(got).data(), bytes_of(defined).data()}},
                                                input);
  EXPECT_EQ(finding.wrong, 5500);
  EXPECT_EQ(finding.first.index, 4500);
}

TEST(Oracle, FindsACorruptedElementOfAnyCollective) {
  Random random(2);
  const auto engine = packed::make_cpu_engine();
  for (int i = 0; i < 500; ++i) {
    const Trial trial = random_trial(random, random.size(8), random.size(5));
    const Bytes defined = trial.run(*engine);
    const Index size = size_of(trial.collective.output);
    if (defined.empty()) continue;
    Bytes got = defined;
    const Index index = random.below(std::ssize(got) / size);
    got[(index + 1) * size - 1] |= std::byte{0x60};  // high bits of an exponent or a magnitude
    if (got == defined) got[(index + 1) * size - 1] ^= std::byte{0x60};
    const oracle::Finding finding = trial.judge(trial.collective.pattern.units(), got, defined);
    ASSERT_TRUE(finding.fails()) << trial.name();
    EXPECT_EQ(finding.wrong, 1);
    EXPECT_EQ(finding.first.index, index);
  }
}

TEST(Oracle, NoticesOneSampleInAHundredMissing) {
  Random random(3);
  SamplingTrial trial(random, DType::kFloat32, 4096, 16, 3);
  trial.samples -= 40;
  const auto results = trial.run(*packed::make_cpu_engine());
  trial.samples += 40;
  EXPECT_EQ(trial.judge(results).verdict, Verdict::kWrong);
}

}  // namespace
}  // namespace vrank::testing

// Small inputs whose right answers are known, at every position of a long row.
#include <algorithm>
#include <limits>

#include "../support/engines.hpp"
#include "../support/trial.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace vrank::testing {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kMax = std::numeric_limits<float>::max();

class DefinedAnswer : public OnEngine {
 protected:
  /// `values` has one for each rank.
  template <class T, class Result = T>
  void expect(std::string_view op, const std::vector<T>& values, Result answer,
              Index columns = 1031) {
    std::vector<T> packed;
    for (const T value : values) packed.insert(packed.end(), columns, value);
    const OnEngineMemory input(engine(), bytes_of(packed));
    const OnEngineMemory out(engine(), Bytes(columns * sizeof(Result), std::byte{0x55}));
    packed::run(engine(),
                {{Kind::kAllReduce, std::ssize(values), columns},
                 packed::find_reduction(op, dtype_of<T>())},
                Rows::dense(input.get(), std::ssize(values), columns, sizeof(T)), out.get());
    EXPECT_TRUE(
        same_bits(out.download(), bytes_of(std::vector<Result>(columns, answer)), sizeof(Result)))
        << op << " of " << values.size() << ' ' << name_of(dtype_of<T>());
  }

  template <class T>
  static std::vector<T> halves(const std::vector<float>& values) {
    std::vector<T> narrowed(values.size());
    std::ranges::transform(values, narrowed.begin(), [](float value) { return narrow<T>(value); });
    return narrowed;
  }
};
VRANK_ON_ALL_ENGINES(DefinedAnswer);

TEST_P(DefinedAnswer, HalfFloatsAccumulateInFloat32) {
  expect("sum", halves<BFloat16>({256, 1, 1, 1, 1}), BFloat16{0x4382});           // 260
  expect("sum", halves<BFloat16>(std::vector<float>(512, 1)), BFloat16{0x4400});  // 512
  expect("sum", halves<Float16>({2048, 1, 2}), Float16{0x6802});  // 2051 is a tie: to even, 2052
}

TEST_P(DefinedAnswer, AMeanIsFiniteWheneverTheExactOneIs) {
  expect("mean", halves<Float16>({40000, 40000}), narrow<Float16>(40000));
  expect("mean", std::vector<BFloat16>(3, BFloat16{0x7f7f}), BFloat16{0x7f7f});
  for (const int ranks : {2, 3, 4, 16})
    expect("mean", std::vector<float>(ranks, -0x1.8p127F), -0x1.8p127F);
  expect<float>("mean", {kMax, kMax}, kMax);
  expect<float>("mean", {kMax, kMax, -kMax, -kMax}, 0.F);
  expect<float>("mean", {kMax, kMax, -kInf}, -kInf);
  expect<double>("mean", {0x1p1023, 0x1p1023, 0x1p1023, -0x1p1023}, 0x1p1022);
}

TEST_P(DefinedAnswer, AColumnHasTheSameBitsInATensorOfAnySize) {
  for (const Index columns : {1, 8, 1'000'003})
    expect<float>("sum", {0x1p24F, 1, 1, 1, 1}, 0x1p24F + 4, columns);
}

TEST_P(DefinedAnswer, IntegerMeansAreExactAndCutTowardZero) {
  expect<std::int32_t>("mean", {-1, -2}, -1);
  expect<std::int8_t>("mean", {100, 100, 100}, std::int8_t{100});
  expect<std::uint32_t>("mean", {~0U, ~0U, ~0U - 1}, ~0U - 1);
  expect<std::uint64_t>("mean", {~0UL, ~0UL - 2}, ~0UL - 1);
  constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
  expect<std::int64_t>("mean", {kLowest, kLowest, kLowest + 1}, kLowest + 1);
}

TEST_P(DefinedAnswer, IntegersWrap) {
  expect<std::int16_t>("sum", {16384, 16384}, std::int16_t{-32768});
  expect<std::uint8_t>("sum", {200, 100}, std::uint8_t{44});
  expect<std::uint16_t>("prod", {65535, 65535}, std::uint16_t{1});
}

TEST_P(DefinedAnswer, NanIsPassedOnAsTheCanonicalOne) {
  const auto odd_nan = bit_cast<float>(0xffc01234U);
  const auto canonical = bit_cast<float>(0x7fc00000U);
  for (const char* op : {"sum", "prod", "min", "max", "mean", "logsumexp"}) {
    expect<float>(op, {odd_nan}, canonical);
    expect<float>(op, {odd_nan, 1, 0}, canonical);
    expect<float>(op, {1, odd_nan, 0}, canonical);
    expect<float>(op, {1, kInf, odd_nan}, canonical);
    expect<Float16>(op, {Float16{0x3c00}, Float16{0xfd01}}, Float16{0x7e00});
  }
  expect<float>("sum", {kInf, -kInf}, canonical);
}

TEST_P(DefinedAnswer, NegativeZeroIsBelowPositiveZero) {
  for (const float first : {0.F, -0.F}) {
    expect<float>("min", {first, -first}, -0.F);
    expect<float>("max", {first, -first}, 0.F);
    expect<float>("argmax", {-1, first, -first}, std::int64_t{1});
  }
  expect<float>("sum", {-0.F, -0.F, -0.F}, -0.F);
}

TEST_P(DefinedAnswer, ArgmaxTakesTheFirstNanAndThenTheLowestRank) {
  const auto nan = canonical_nan<float>();
  expect<float>("argmax", {kInf, -nan, nan}, std::int64_t{1});
  expect<std::int8_t>("argmax", {-5, 7, 7, -128}, std::int64_t{1});
  expect<std::uint64_t>("argmax", {1, 2, ~0UL}, std::int64_t{2});
}

TEST_P(DefinedAnswer, LogsumexpKeepsItsRange) {
  expect<float>("logsumexp", {-kInf, -kInf, -kInf}, -kInf);
  expect<float>("logsumexp", {-kInf, 1e30F, 5}, 1e30F);
  expect<double>("logsumexp", {kInf, kInf}, double{kInf});
}

TEST_P(DefinedAnswer, BitsAreCountedAtTheWidthOfTheDType) {
  expect<std::int32_t>("or", {5, 3}, 7);
  expect<std::int8_t>("or-popcount", {-1, 0}, 8.F);
  expect<std::int64_t>("or-popcount", {-2, 1}, 64.F);
}

TEST_P(DefinedAnswer, SubnormalsAreKeptEvenIfTheCallerFlushesThem) {
#ifdef __x86_64__
  const unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | 0x8040);
#endif
  expect<float>("sum", {bit_cast<float>(1), bit_cast<float>(2)}, bit_cast<float>(3));
  expect<BFloat16>("mean", {BFloat16{2}, BFloat16{4}}, BFloat16{3});
  expect<Float16>("sum", {Float16{1}, Float16{2}}, Float16{3});
#ifdef __x86_64__
  EXPECT_EQ(_mm_getcsr() & 0x8040, 0x8040);
  _mm_setcsr(saved);
#endif
}

TEST(Reductions, APairThatMakesNoSenseListsThoseThatDo) {
  try {
    packed::find_reduction("xor", DType::kFloat32);
    FAIL();
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find("logsumexp: float16 bfloat16 float32 float64"),
              std::string::npos);
  }
}

}  // namespace
}  // namespace vrank::testing

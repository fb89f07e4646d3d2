#include <gtest/gtest.h>

#include <cmath>

#include <vrank/exponential.hpp>
#include <vrank/oracle/judge.hpp>
#include <vrank/random.hpp>

namespace vrank {
namespace {

template <class T>
class Halves : public ::testing::Test {};
using HalfTypes = ::testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(Halves, HalfTypes);

TYPED_TEST(Halves, EveryValueWidensAsTheOracleReadsIt) {
  for (int bits = 0; bits < 1 << 16; ++bits) {
    const auto value = static_cast<TypeParam>(bits);
    const oracle::Number read =
        oracle::element_at(dtype_of<TypeParam>(), reinterpret_cast<const std::byte*>(&value), 0)
            .got;
    ASSERT_TRUE(std::isnan(read) ? std::isnan(widen(value)) : widen(value) == read) << bits;
    ASSERT_EQ(narrow<TypeParam>(widen(value)),
              std::isnan(read) ? canonical_nan<TypeParam>() : value);
  }
}

TYPED_TEST(Halves, EveryMidpointRoundsToEven) {
  const auto bits_of = [](float value) { return static_cast<int>(narrow<TypeParam>(value)); };
  const auto value_of = [](int bits) { return widen(static_cast<TypeParam>(bits)); };
  for (int low = 0; low < Layout<TypeParam>::kInfinity; ++low) {
    const bool last = low + 1 == Layout<TypeParam>::kInfinity;
    const float middle =
        value_of(low) +
        (last ? value_of(low) - value_of(low - 1) : value_of(low + 1) - value_of(low)) / 2;
    ASSERT_EQ(bits_of(std::nextafter(middle, 0.F)), low);
    ASSERT_EQ(bits_of(middle), low + low % 2);
    ASSERT_EQ(bits_of(-std::nextafter(middle, infinity<float>())), 0x8000 + low + 1);
  }
}

template <class T>
void expect_accurate_exp(T lowest) {
  for (int i = 0; i <= 100000; ++i) {
    const T x = lowest * static_cast<T>(i) / 100000;
    const long double exact = std::exp(static_cast<long double>(x));
    ASSERT_LE(std::abs(exp_nonpositive(x) - exact), 2 * std::numeric_limits<T>::epsilon() * exact)
        << x;
  }
  EXPECT_EQ(exp_nonpositive(T{0}), 1);
  EXPECT_EQ(exp_nonpositive(-infinity<T>()), 0);
  EXPECT_TRUE(std::isnan(exp_nonpositive(canonical_nan<T>())));
}

TEST(Exponential, IsWithinTwoUlp) {
  expect_accurate_exp(-80.F);
  expect_accurate_exp(-700.0);
}

TEST(Generated, FloatsAreStandardNormal) {
  constexpr int kDraws = 250000;
  constexpr double kCount = 4.0 * kDraws;
  std::array<double, 5> moments{};
  double products = 0;
  for (Index position = 0; position < kDraws; ++position) {
    const auto draw = random::draw<float>(0, position % 3, position);
    products += draw.at[0] * draw.at[1];
    for (const double z : draw.at) {
      for (int power = 1; power <= 4; ++power) moments.at(power) += std::pow(z, power) / kCount;
    }
  }
  // Five standard errors each.
  EXPECT_NEAR(moments[1], 0, 0.005);
  EXPECT_NEAR(moments[2], 1, 0.007);
  EXPECT_NEAR(moments[3], 0, 0.02);
  EXPECT_NEAR(moments[4], 3, 0.05);
  EXPECT_NEAR(products / kDraws, 0, 0.01);
}

}  // namespace
}  // namespace vrank

#include <gmock/gmock.h>

#include <vrank/diagnosis/order_file.hpp>
#include <vrank/diagnosis/orders.hpp>
#include <vrank/error.hpp>

#include "../support/trial.hpp"

namespace vrank::testing {
namespace {

std::string tree_of(const char* algorithm, Index ranks, Kind kind = Kind::kAllReduce) {
  return to_text(make_order(*Algorithm::parse(algorithm), {kind, ranks, 100}).tree(0));
}

TEST(Orders, FollowTheirSchedules) {
  EXPECT_EQ(tree_of("sequential", 4), "0+1+2+3");
  EXPECT_EQ(tree_of("tree", 7), "0+1+(2+3)+(4+5+6)");
  EXPECT_EQ(tree_of("recursive-doubling", 6), "0+1+(2+3)+(4+5)");
  EXPECT_EQ(tree_of("recursive-doubling", 5), "0+1+2+(3+4)");
  EXPECT_EQ(tree_of("recursive-halving", 4, Kind::kReduceScatter), "0+2+(1+3)");
  EXPECT_EQ(tree_of("two-level:3", 8), "0+1+2+(3+4+5)+(6+7)");
  EXPECT_EQ(tree_of("two-level:9", 3), "0+1+2");
  EXPECT_EQ(tree_of("ring", 1), "0");
}

TEST(Orders, ARingStartsEachChunkOneRankFurther) {
  using Runs = std::vector<Order::Run>;
  const Algorithm ring = {Algorithm::Family::kRing};
  EXPECT_EQ(make_order(ring, {Kind::kAllReduce, 3, 7}).runs,
            (Runs{{3, 0, 0}, {5, 0, 1}, {7, 0, 2}}));
  EXPECT_EQ(make_order(ring, {Kind::kReduceScatter, 3, 2}).runs, (Runs{{1, 0, 1}, {2, 0, 2}}));
}

TEST(Orders, NeedLittleRoomAtAnyRankCount) {
  for (const Algorithm& algorithm : plain_algorithms())
    EXPECT_LE(make_order(algorithm, {Kind::kAllReduce, 100'000, 10}).depth, 16);
}

TEST(Orders, ATreeHasOneSpelling) {
  EXPECT_EQ(to_text(parse_tree("3+((2+0f)+1)", 4).leaves()), "2+0f+1+3");
  for (const char* bad :
       {"0+1", "0+1+1", "0+1+3", "0+(1+2", "0+1)+2", "0f+1+2", "0++12", "0+1+2 ", "0+1+-2"})
    EXPECT_THROW(parse_tree(bad, 3), InputError) << bad;
}

packed::Collective mean_of(Index ranks, Index columns) {
  return {{Kind::kAllReduce, ranks, columns}, packed::find_reduction("mean", DType::kFloat16)};
}

// As version 1 wrote it. This text must open in every later release.
constexpr std::string_view kVersion1 = R"json({
  "format": "vrank-order",
  "version": 1,
  "origin": "NCCL 2.28.3",
  "collective": "all-reduce",
  "op": "mean",
  "dtype": "float16",
  "ranks": 3,
  "count": 10,
  "accumulate": "float16",
  "divide": "reciprocal",
  "trees": ["1+2f+0f","0+1+2"],
  "runs": [[4,0],[10,1,2]]
}
)json";

TEST(OrderFiles, Version1ReadsAndWritesBack) {
  const packed::Rounding rounding = diagnosis::parse_order(kVersion1, mean_of(3, 10));
  EXPECT_TRUE(rounding.confirmed);
  EXPECT_EQ(diagnosis::format_order(rounding, mean_of(3, 10), "NCCL 2.28.3"), kVersion1);
}

TEST(OrderFiles, AreForOneCase) {
  EXPECT_THAT([] { diagnosis::parse_order(kVersion1, mean_of(3, 11)); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("count 10, not 11")));
}

TEST(OrderFiles, DamageGivesAnErrorOrAnOrderThatFits) {
  Random random(4);
  for (int i = 0; i < 3000; ++i) {
    std::string text(kVersion1);
    text[random.below(std::ssize(text))] = random.pick(std::string_view("0129-+f()[]{},\"e. "));
    try {
      const auto order = diagnosis::parse_order(text, mean_of(3, 10)).order;
      EXPECT_EQ(order->runs.back().end, 10);
      for (const Order::Run& run : order->runs) EXPECT_LT(run.tree, order->trees());
    } catch (const InputError& error) {
      EXPECT_STRNE(error.what(), "");
    }
  }
}

}  // namespace
}  // namespace vrank::testing

#include <vrank/files/rank_order.hpp>

#include "fixtures.hpp"

namespace vrank::files {
namespace {

using Specs = std::vector<std::string>;

auto ordering(const Specs& specs) {
  return [=] { in_rank_order(specs); };
}

TEST(RankOrderTest, SortsByValueNotByText) {
  Specs sorted(12);
  for (int rank = 0; rank < 12; ++rank) sorted[rank] = "step7/f32_" + std::to_string(rank) + ".npy";
  Specs globbed = sorted;
  std::ranges::sort(globbed);
  EXPECT_EQ(in_rank_order(globbed), sorted);
}

TEST(RankOrderTest, FindsTheNumberAnywhere) {
  for (const Specs& sorted : {Specs{"0/x.npy", "1/x.npy"}, Specs{"x.npz:r1", "x.npz:r2"},
                              Specs{"r000.npy", "r001.npy"}}) {
    EXPECT_EQ(in_rank_order({sorted[1], sorted[0]}), sorted);
  }
}

TEST(RankOrderTest, NamesAGap) {
  EXPECT_THAT(ordering({"r3", "r0", "r1"}), refused_with("rank 2 is missing", "r1 to r3"));
  EXPECT_THAT(ordering({"r2", "r3"}), refused_with("rank 0 is missing", "r2"));
  EXPECT_THAT(ordering({"r0", "r99999999999999999999999"}), refused_with("rank 1 is missing"));
}

TEST(RankOrderTest, NamesARepeat) {
  EXPECT_THAT(ordering({"r0", "r1", "r0"}), refused_with("rank 0 is given twice"));
  EXPECT_THAT(ordering({"r1", "r01"}), refused_with("rank 1 is given twice", "r01 and r1"));
}

TEST(RankOrderTest, KeepsOtherLists) {
  for (const Specs& specs : {Specs{}, Specs{"r5"}, Specs{"r5", "r5"}, Specs{"b", "a", "b"},
                             Specs{"b1", "a0"}, Specs{"n1/r0", "n0/r1"}, Specs{"r1", "r"}}) {
    EXPECT_EQ(in_rank_order(specs), specs);
  }
}

}  // namespace
}  // namespace vrank::files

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

TEST(RankOrderTest, FindsTheRankAmongOtherNumbersAndNames) {
  for (const Specs& sorted : {
           Specs{"pid9_rank0.npy", "pid7_rank1.npy", "pid8_rank2.npy"},
           Specs{"zeus/Rank-0.npy", "hera/Rank-1.NPY", "ares/Rank-2_f3a9.npz"},
           Specs{"dp_rank_0_mp_rank_00_x", "dp_rank_1_mp_rank_00_y", "dp_rank_2_mp_rank_00_a"},
           Specs{"77/g0.npy", "42/g1.npy", "42/g2.npy"},
           Specs{"0/g0.npy", "1/g1.npy", "2/g2.npy"},
           Specs{"node9/gpu0", "node9/gpu1", "node10/gpu0", "node10/gpu1"},
           Specs{"ares/rank0", "ares/rank1", "zeus/rank0"},
       }) {
    Specs given = sorted;
    std::ranges::sort(given);
    do {
      EXPECT_EQ(in_rank_order(given), sorted);
    } while (std::ranges::next_permutation(given).found);
  }
}

TEST(RankOrderTest, NamesAFileThatAPatternHasCaught) {
  EXPECT_THAT(ordering({"rank0", "rank1", "rank1 (copy)"}), refused_with("rank 1 is given twice"));
  EXPECT_THAT(ordering({"rank0_pid5", "rank1_pid6", "rank1_pid9"}), refused_with("twice"));
  EXPECT_THAT(ordering({"rank10", "rank2", "rank_mean"}), refused_with("rank_mean has no rank"));
}

TEST(RankOrderTest, NamesAGap) {
  EXPECT_THAT(ordering({"rank0_pid5", "rank2_pid6"}), refused_with("rank 1 is missing"));
  EXPECT_THAT(ordering({"n0/r0", "n0/r1", "n1/r1"}), refused_with("rank 0 is missing", "n1/r1"));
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
                             Specs{"b1", "a0"}, Specs{"n1/r0", "n0/r1"}, Specs{"r1", "r"},
                             Specs{"a7_9", "a5_3"}, Specs{"rank0", "rank1", "zeros"}}) {
    EXPECT_EQ(in_rank_order(specs), specs);
  }
}

}  // namespace
}  // namespace vrank::files

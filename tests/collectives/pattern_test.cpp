#include <gtest/gtest.h>

#include <vrank/error.hpp>
#include <vrank/mesh.hpp>
#include <vrank/pattern.hpp>

namespace vrank {
namespace {

using Counts = std::vector<Index>;

TEST(Pattern, BlocksAreCutAsNumpyCutsThem) {
  const Pattern pattern(Kind::kReduceScatter, 4, 73);
  Counts sizes;
  for (Index rank = 0; rank < 4; ++rank) sizes.push_back(pattern.held_by({rank, rank + 1}).size());
  EXPECT_EQ(sizes, (Counts{19, 18, 18, 18}));
  EXPECT_EQ(pattern.holder_of(18, {0, 4}), 0);
  EXPECT_EQ(pattern.holder_of(19, {0, 4}), 1);
}

TEST(Pattern, EmptyPartsHoldNothing) {
  const Pattern pattern(Kind::kScatter, 4, 5, 0, Counts{0, 2, 0, 3});
  EXPECT_EQ(pattern.holder_of(0, {0, 4}), 1);
  EXPECT_EQ(pattern.holder_of(2, {0, 4}), 3);
  EXPECT_TRUE(pattern.held_by({2, 3}).empty());
}

TEST(Pattern, CountsAreNotLimitedTo32Bits) {
  const Index columns = (Index{1} << 33) + 1;
  EXPECT_EQ(Pattern(Kind::kAllToAll, 2, columns).elements({1, 2}),
            (Range{columns + 1, 2 * columns}));
}

TEST(Pattern, RefusesWhatDoesNotFit) {
  EXPECT_THROW(Pattern(Kind::kReduce, 0, 1), InputError);
  EXPECT_THROW(Pattern(Kind::kReduce, kMaxRanks + 1, 1), InputError);
  EXPECT_THROW(Pattern(Kind::kReduce, 2, 1, 2), InputError);
  EXPECT_THROW(Pattern(Kind::kReduce, 1 << 30, Index{1} << 40), InputError);
  EXPECT_THROW(Pattern(Kind::kScatter, 2, 4, 0, Counts{4}), InputError);
  EXPECT_THROW(Pattern(Kind::kScatter, 2, 4, 0, Counts{1, 2}), InputError);
  EXPECT_THROW(Pattern(Kind::kScatter, 2, 4, 0, Counts{5, -1}), InputError);
  EXPECT_THROW(Pattern(Kind::kGather, 2, 4, 0, Counts{5, 1}), InputError);
  EXPECT_THROW(Pattern(Kind::kAllReduce, 2, 4, 0, Counts{2, 2}), InputError);
}

TEST(Mesh, GroupsRunAlongTheAxis) {
  const Mesh mesh({2, 3, 4}, 1);
  EXPECT_EQ(mesh.group_shape(), (Shape{2, 4}));
  EXPECT_EQ(mesh.rank_of(5, 2), 21);  // (1, 2, 1)
  for (Index group = 0; group < mesh.groups(); ++group) {
    for (Index member = 0; member < mesh.members(); ++member) {
      EXPECT_EQ(mesh.group_of(mesh.rank_of(group, member)), group);
    }
  }
  EXPECT_EQ(Mesh({2, 3, 4}, -1).members(), 4);
  EXPECT_THROW(Mesh({2, 3}, 2), InputError);
}

}  // namespace
}  // namespace vrank

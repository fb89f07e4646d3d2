#include <gtest/gtest.h>

#include <vrank/latency/bench.hpp>

namespace vrank::latency {
namespace {

TEST(Bench, BusBandwidthFollowsNcclTests) {
  EXPECT_EQ(100 * bus_factor(Kind::kAllReduce, 8), 175);
  for (const Kind kind :
       {Kind::kAllGather, Kind::kReduceScatter, Kind::kAllToAll, Kind::kGather, Kind::kScatter}) {
    EXPECT_EQ(bus_factor(kind, 8), 0.875);
  }
  EXPECT_EQ(bus_factor(Kind::kBroadcast, 8), 1);
  EXPECT_EQ(bus_factor(Kind::kReduce, 8), 1);
}

}  // namespace
}  // namespace vrank::latency

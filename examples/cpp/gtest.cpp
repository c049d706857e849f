// A test of data and time on sixteen simulated NPUs.
#include <gmock/gmock.h>

#include <algorithm>
#include <plait/plait.hpp>

TEST(AllReduce, SumsAcrossTwoServersWithinAMillisecond) {
  const auto cluster = plait::Topology::parse("{product: atlas-800t-a2, servers: 2}");
  plait::Simulation allreduce(cluster, {.op = plait::Op::allreduce, .count = 4096});
  for (int rank = 0; rank < 16; ++rank) std::ranges::fill(allreduce.input<float>(rank), rank);

  EXPECT_LT(allreduce.run().time, 1e-3);
  EXPECT_THAT(allreduce.output<float>(5), testing::Each(120.0F));
}

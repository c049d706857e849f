#include "core/topology/network/switch_fabric.hpp"

#include <gmock/gmock.h>

#include <map>

#include "cli/report/drawing.hpp"
#include "core/base/hash.hpp"
#include "core/topology/bound.hpp"
#include "core/topology/load.hpp"
#include "core/topology/summary.hpp"
#include "core/topology/three_tiers.hpp"
#include "core/topology/wire_ends.hpp"

namespace plait {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> wires_between(const Cluster& cluster, Rank from, Rank to) {
  Route route;
  cluster.route(from, to, route);
  std::vector<std::string> names;
  for (const WireId wire : route) names.push_back(cluster.describe(wire));
  return names;
}

// The generator's commonly quoted first outputs for this seed.
TEST(SplitMix64, GivesTheKnownSequence) {
  EXPECT_EQ(splitmix64(1234567), 6457827717110365317U);
  EXPECT_EQ(splitmix64(1234567, 1), 3203168211198807973U);
  EXPECT_EQ(splitmix64(1234567, 2), 9817491932198370423U);
}

// Predictions under ECMP depend on the uplink of each pair. These were computed apart from Plait:
// output number `seed + 1` of SplitMix64, started from `from * 2^32 + to`, modulo 8.
TEST(TwoTiers, EcmpKeepsItsHashAndItsWireNumbers) {
  struct Flow {
    int seed;
    Rank from;
    Rank to;
    int uplink;
  };
  for (const auto& [seed, from, to, uplink] : std::initializer_list<Flow>{
           {0, 0, 32, 1}, {0, 1, 32, 2}, {0, 32, 0, 3}, {7, 0, 32, 7}, {7, 63, 5, 6}}) {
    const Cluster cluster =
        parse_cluster(fmt::format("{{product: ideal, servers: 64, network: {{servers_per_leaf: 32, "
                                  "oversubscription: 4, routing: ecmp, seed: {}}}}}",
                                  seed));
    Route route;
    cluster.route(from, to, route);
    // The 128 wires of the NICs come first, and then the 16 of each leaf.
    EXPECT_THAT(route, ElementsAre(2 * from, 128 + from / 32 * 16 + 2 * uplink,
                                   128 + to / 32 * 16 + 2 * uplink + 1, 2 * to + 1))
        << from << " to " << to << " with seed " << seed;
  }
}

TEST(TwoTiers, RoutesLeaveOutUplinksThatNeverBlock) {
  const Cluster cluster =
      parse_cluster("{product: ideal, servers: 8, network: {servers_per_leaf: 2}}");
  EXPECT_EQ(cluster.leaves(), 4);
  EXPECT_FALSE(cluster.has_narrow_uplinks());
  EXPECT_THAT(wires_between(cluster, 0, 7), ElementsAre("nic 0 out", "nic 7 in"));
}

// The fat tree of Al-Fares, Loukissas and Vahdat (2008), built from switches of k = 8 ports. It has
// k^3/4 hosts, k blocks of k/2 leaves and k/2 spines, and (k/2)^2 core switches.
TEST(ThreeTiers, AFullFatTreeHasItsTextbookSwitchesAndPaths) {
  Product product = builtin_product("ideal");
  product.network.servers_per_leaf = 4;
  product.network.routing = Routing::ecmp;
  product.network.leaves_per_block = 4;
  const Cluster cluster(product, 128);
  const std::span<const Tier> tiers = cluster.switch_fabric().tiers();
  std::vector<int> switches;
  for (const Tier& tier : tiers) switches.push_back(tier.subtrees * tier.switches_per_subtree);
  EXPECT_THAT(switches, ElementsAre(32, 32, 16));
  EXPECT_EQ(cluster.wires(), 2 * 3 * 128);

  const SwitchGraph graph(tiers);
  EXPECT_EQ(graph.shortest_paths(5, 6).count, 4);
  EXPECT_EQ(graph.shortest_paths(5, 6).height, 1);
  EXPECT_EQ(graph.shortest_paths(5, 31).count, 16);
  EXPECT_EQ(graph.shortest_paths(5, 31).height, 2);
}

struct ThreeTierCase {
  const char* name;
  int ranks;
  Routing routing;
  double leaf_oversubscription;
  BlockSizes blocks;
};

class ThreeTierRoutes : public testing::TestWithParam<ThreeTierCase> {};

TEST_P(ThreeTierRoutes, AreShortestPathsWithTheBandwidthOfTheirLinks) {
  const ThreeTierCase& c = GetParam();
  const Cluster cluster = three_tier_cluster(c.ranks, c.routing, c.leaf_oversubscription, c.blocks);
  const bool leaves_block = c.routing == Routing::ecmp || c.leaf_oversubscription > 1;
  const int block = 8 * c.blocks.leaves_per_block;
  Route route;
  for (int pair = 0; pair < c.ranks * c.ranks; pair += 5) {
    const auto [from, to] = std::div(pair, c.ranks);
    if (from == to) continue;
    cluster.route(from, to, route);
    ASSERT_TRUE(is_a_path(cluster, route, from, to));
    const int climbed =
        (leaves_block && from / 8 != to / 8 ? 1 : 0) + (from / block != to / block ? 1 : 0);
    ASSERT_EQ(route.size(), 2 + 2 * climbed) << from << " to " << to;
    double slowest = unlimited_rate;
    for (const WireId wire : route) slowest = std::min(slowest, cluster.bandwidth(wire));
    ASSERT_EQ(cluster.link(from, to).bandwidth, slowest);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, ThreeTierRoutes,
    testing::Values(ThreeTierCase{"Balanced", 96, Routing::balanced, 2, {4, 2}},
                    ThreeTierCase{"Ecmp", 96, Routing::ecmp, 2, {4, 2}},
                    ThreeTierCase{"NonBlockingLeaves", 96, Routing::balanced, 1, {4, 2}},
                    ThreeTierCase{"CoreSlowerThanANic", 96, Routing::ecmp, 3, {4, 32}},
                    ThreeTierCase{"LastBlockPartlyFilled", 67, Routing::ecmp, 2, {4, 2}},
                    ThreeTierCase{"OneLeafInEachBlock", 24, Routing::ecmp, 2, {1, 2}},
                    ThreeTierCase{"OneBlock", 32, Routing::ecmp, 2, {4, 2}}),
    [](const auto& instance) { return instance.param.name; });

TEST(ThreeTiers, WiresAreNamedAfterTheirTiers) {
  EXPECT_THAT(wires_between(three_tier_cluster(96, Routing::balanced), 9, 95),
              ElementsAre("nic 9 out", "leaf 1 uplink out", "block 0 uplink out",
                          "block 2 uplink in", "leaf 11 uplink in", "nic 95 in"));
}

TEST(ThreeTiers, EcmpSpreadsFlowsOverAllUplinksOfABlock) {
  const Cluster cluster = three_tier_cluster(64, Routing::ecmp);
  std::map<WireId, int> flows;
  Route route;
  for (int flow = 0; flow < 32 * 32; ++flow) {
    cluster.route(flow / 32, 32 + flow % 32, route);
    ++flows[route.at(2)];
  }
  EXPECT_EQ(flows.size(), 8);
  // 128 are expected on each, with a standard deviation of 10.6.
  for (const auto& [wire, count] : flows) {
    EXPECT_NEAR(count, 128, 43);
    EXPECT_EQ(cluster.bandwidth(wire), three_tier_nic);
  }
}

// In an AlltoAll of N ranks, a subtree of r ranks sends r(N - r) blocks through its uplinks.
TEST(ThreeTiers, TheBoundIsThatOfTheMostLoadedTier) {
  const auto in_block_times = [](const Cluster& cluster, const std::vector<Rank>& members = {}) {
    return lower_bound(cluster, members, {Op::alltoall, 1000, DataType::int8}) * three_tier_nic /
           1000;
  };
  for (const Routing routing : {Routing::balanced, Routing::ecmp}) {
    EXPECT_DOUBLE_EQ(in_block_times(three_tier_cluster(96, routing)), 32.0 * 64 / 8);
    EXPECT_DOUBLE_EQ(in_block_times(three_tier_cluster(96, routing, 1)), 32.0 * 64 / 16);
    // The second block holds one leaf, whose own uplinks are slower than the block's.
    EXPECT_DOUBLE_EQ(in_block_times(three_tier_cluster(40, routing)), 8.0 * 32 / 4);
    // A core at 32:1 leaves a block half a NIC, which limits even a single pair.
    const Cluster thin = three_tier_cluster(96, routing, 2, {4, 32});
    EXPECT_DOUBLE_EQ(in_block_times(thin, {0, 32}), 2);
    EXPECT_DOUBLE_EQ(in_block_times(thin, {0, 31}), 1);
  }
}

TEST(ThreeTiers, TheSummaryAndTheDrawingShowEachTier) {
  const Cluster cluster = three_tier_cluster(96, Routing::balanced);
  std::vector<std::string> joins;
  for (const LevelSummary& level : levels_of(cluster)) joins.push_back(level.joins);
  EXPECT_THAT(joins, ElementsAre("the NICs on a leaf", "12 leaves, each with 100 GB/s up (2:1)",
                                 "3 blocks, each with 200 GB/s up (2:1)"));
  const std::string svg = draw_svg(cluster);
  for (const char* label : {">leaf 0<", ">leaf 11<", ">block 0<", ">block 2<", ">core<"}) {
    EXPECT_THAT(svg, HasSubstr(label));
  }
}

TEST(ThreeTiers, AnotherProductKeepsTheTiers) {
  const Cluster cluster = three_tier_cluster(96, Routing::balanced);
  EXPECT_EQ(cluster.with_product(cluster.product()).switch_fabric().tiers().size(), 3);
}

TEST(Tiers, MustNestAndEndInOneSubtree) {
  const Network hashed{.nic = {1e9}, .routing = Routing::ecmp};
  const TierSpec leaves{"leaf", "leaves", "leaf", {0, 0, 1, 1}, 2};
  const TierSpec split{"block", "blocks", "spine", {0, 1, 1, 1}, 2};
  const TierSpec core{"core", "", "core", {0, 0, 0, 0}};
  EXPECT_EQ(size_tiers({leaves, core}, hashed).size(), 2);
  EXPECT_THROW(size_tiers({leaves, split, core}, hashed), std::invalid_argument);
  EXPECT_THROW(size_tiers({leaves}, hashed), std::invalid_argument);
}

}  // namespace
}  // namespace plait

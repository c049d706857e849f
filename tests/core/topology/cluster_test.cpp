#include <map>
#include <set>

#include "core/text/refusal.hpp"
#include "core/topology/load.hpp"
#include "core/topology/random_cluster.hpp"
#include "core/topology/summary.hpp"
#include "core/topology/wire_ends.hpp"

namespace plait {
namespace {

std::string path_between(const Cluster& cluster, Rank from, Rank to) {
  Route route;
  cluster.route(from, to, route);
  std::string path;
  for (const WireId wire : route) path += (path.empty() ? "" : ", ") + cluster.describe(wire);
  return path;
}

TEST(Cluster, EachProductIsWiredAsItsDocumentsSay) {
  struct Case {
    const char* topology;
    Rank from;
    Rank to;
    LinkKind kind;
    double gigabytes;
    const char* path;
  };
  const char* const a3 = "{product: atlas-800t-a3, servers: 49}";
  const char* const ub_pods = "{product: ascend-950, servers: 3, servers_per_pod: 2}";
  const char* const leaves =
      "{product: atlas-800t-a2, servers: 4, network: {servers_per_leaf: 2, oversubscription: 32}}";
  const char* const rails =
      "{product: atlas-800t-a2, servers: 4, network: {wiring: rail, oversubscription: 2}}";
  // These parameters change with each calibration.
  const double a2_mesh = builtin_product("atlas-800t-a2").mesh.bandwidth / 1e9;
  const Product& fitted = builtin_product("atlas-800t-a3");
  using enum LinkKind;
  for (const Case& c : std::initializer_list<Case>{
           {"{product: atlas-800t-a2}", 7, 2, hccs, a2_mesh, "hccs 7->2"},
           {"{product: atlas-800t-a2, servers: [3, 8]}", 2, 3, roce, 24.35, "nic 2 out, nic 3 in"},
           {"{product: atlas-800}", 4, 7, hccs, 10, "hccs 4->7"},
           {"{product: atlas-800}", 3, 4, pcie, 27.2, "pcie 3 out, pcie 4 in"},
           {"{product: atlas-200t-a2-box16}", 8, 15, hccs, a2_mesh, "hccs 8->15"},
           {"{product: atlas-200t-a2-box16}", 1, 9, pcie, 54.4, "pcie 1 out, pcie 9 in"},
           {"{product: atlas-200t-a2-box16}", 1, 8, roce, 24.35, "nic 1 out, nic 8 in"},
           {a3, 3, 2, sio, fitted.sio.bandwidth / 1e9, "sio 3->2"},
           {a3, 1, 2, hccs, fitted.port.bandwidth / 1e9, "hccs port 1 out, hccs port 2 in"},
           {a3, 0, 767, hccs, fitted.pod.bandwidth / 1e9,
            "hccs port 0 out, hccs pod port 0 out, hccs pod port 767 in, hccs port 767 in"},
           {a3, 767, 768, roce, 23.5, "nic 767 out, nic 768 in"},
           {ub_pods, 0, 7, ub, 49.8, "ub 0->7"},
           {ub_pods, 0, 8, ub, 216, "ub pod port 0 out, ub pod port 8 in"},
           {ub_pods, 0, 16, roce, 25, "nic 0 out, nic 16 in"},
           {"{product: ideal, servers: [2, 1]}", 0, 1, hccs, 20, "hccs 0->1"},
           {"{product: ideal, servers: 2, network: {servers_per_leaf: 1}}", 0, 1, roce, 25,
            "nic 0 out, nic 1 in"},
           {leaves, 0, 15, roce, 24.35, "nic 0 out, nic 15 in"},
           {leaves, 0, 16, roce, 16 * 24.35 / 32,
            "nic 0 out, leaf 0 uplink out, leaf 1 uplink in, nic 16 in"},
           {rails, 1, 25, roce, 24.35, "nic 1 out, nic 25 in"},
           {rails, 1, 26, roce, 24.35,
            "nic 1 out, rail 1 uplink out, rail 2 uplink in, nic 26 in"}}) {
    const Cluster cluster = parse_cluster(c.topology);
    const Link link = cluster.link(c.from, c.to);
    EXPECT_EQ(path_between(cluster, c.from, c.to), c.path);
    EXPECT_EQ(link.kind, c.kind) << c.path;
    EXPECT_DOUBLE_EQ(link.bandwidth, c.gigabytes * 1e9) << c.path;
    EXPECT_EQ(link.reads, c.kind != roce);
    EXPECT_EQ(link.scratch_only, c.kind == roce);
    EXPECT_EQ(link.posted, c.kind == roce || c.kind == ub);
  }
  EXPECT_EQ(parse_cluster(a3).link(0, 768).in_flight, InFlight::basic);
  EXPECT_EQ(parse_cluster(ub_pods).link(0, 1).in_flight, InFlight::with_unsigned);
  EXPECT_EQ(parse_cluster("{product: ideal, servers: 2}").link(0, 1).in_flight, InFlight::all);
}

TEST(Cluster, EveryRouteIsAPathInTheGraphWithItsLinksBandwidth) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Cluster cluster = scattered_cluster(seed);
    std::set<Level> levels;
    Route route;
    for (int pair = 0; pair < cluster.ranks() * cluster.ranks(); ++pair) {
      const auto [from, to] = std::div(pair, cluster.ranks());
      if (from == to) continue;
      cluster.route(from, to, route);
      ASSERT_TRUE(is_a_path(cluster, route, from, to));
      double slowest = unlimited_rate;
      for (const WireId wire : route) slowest = std::min(slowest, cluster.bandwidth(wire));
      ASSERT_EQ(cluster.link(from, to).bandwidth, slowest);
      ASSERT_EQ(cluster.level(from, to), cluster.level(to, from));
      levels.insert(cluster.level(from, to));
    }
    for (const LevelSummary& summary : levels_of(cluster))
      EXPECT_EQ(levels.erase(summary.level), 1);
    EXPECT_THAT(levels, testing::IsEmpty());
  }
}

TEST(Cluster, HashingSpreadsFlowsAndFollowsItsSeed) {
  const auto uplinks_taken = [](int seed) {
    const Cluster cluster = parse_cluster(
        "{product: atlas-800t-a2, servers: 8, network: {servers_per_leaf: 4, "
        "oversubscription: 4, routing: ecmp, seed: " +
        std::to_string(seed) + "}}");
    std::map<WireId, int> flows;
    Route route;
    for (int flow = 0; flow < 32 * 32; ++flow) {
      cluster.route(flow / 32, 32 + flow % 32, route);
      EXPECT_EQ(cluster.bandwidth(route.at(1)), 24.35e9);
      ++flows[route[1]];
    }
    return flows;
  };
  const std::map<WireId, int> flows = uplinks_taken(1);
  EXPECT_EQ(flows.size(), 8);
  // 128 are expected on each, with a standard deviation of 10.6.
  for (const auto& [wire, count] : flows) EXPECT_NEAR(count, 128, 43);
  EXPECT_EQ(flows, uplinks_taken(1));
  EXPECT_NE(flows, uplinks_taken(2));
}

TEST(Cluster, SeatsMayBearAnyNumbers) {
  const Product& a3 = builtin_product("atlas-800t-a3");
  const Cluster cluster(a3, std::vector<Seat>{{7, 40, 5}, {3, 9, 0}, {7, 40, 4}, {7, 2, 4}});
  EXPECT_EQ(headline(cluster),
            "atlas-800t-a3: 4 ranks (dies) on 3 cards in 3 servers and 2 super-pods");
  EXPECT_EQ(cluster.level(0, 1), Level::network);
  EXPECT_EQ(cluster.level(0, 2), Level::sio);
  EXPECT_EQ(cluster.level(0, 3), Level::pod);

  const auto seated = [&](const std::vector<Seat>& seats) {
    return refusal([&] { return Cluster(a3, seats); });
  };
  EXPECT_THAT(seated({{0, 0, 16}}), testing::HasSubstr("has devices 0 to 15"));
  EXPECT_THAT(seated({{0, 0, 1}, {0, 0, 1}}),
              testing::HasSubstr("ranks 0 and 1 are both on device 1"));
  EXPECT_THAT(seated({{0, 0, 0}, {1, 0, 1}}), testing::HasSubstr("another super-pod"));
  EXPECT_THAT(seated({}), testing::HasSubstr("from 1 to"));
}

TEST(Cluster, FaultsSlowTheirWiresBothWaysAndLeaveLinksAlone) {
  const Cluster cluster = parse_cluster(R"(
product: atlas-800t-a2
servers: 2
faults:
  - {link: [0, 1], bandwidth_factor: 0.25}
  - {nic: 9, bandwidth_factor: 0.5, down_at: 1ms}
  - {npu: 3, late_by: 500us}
  - {npu: 4, down_at: 0}
)");
  std::vector<std::string> faults;
  for (const Fault& fault : cluster.faults()) faults.push_back(explain(fault));
  EXPECT_THAT(faults, testing::ElementsAre("link 0-1: 25% of its bandwidth",
                                           "nic 9: 50% of its bandwidth, down at 1 ms",
                                           "npu 3: late by 500 us", "npu 4: down at 0 us"));
  const BytesPerSecond mesh = cluster.product().mesh.bandwidth;
  EXPECT_EQ(cluster.degraded_bandwidth(0, 1), mesh / 4);
  EXPECT_EQ(cluster.degraded_bandwidth(1, 0), mesh / 4);
  EXPECT_EQ(cluster.degraded_bandwidth(0, 2), mesh);
  EXPECT_EQ(cluster.degraded_bandwidth(0, 9), 24.35e9 / 2);
  EXPECT_EQ(cluster.degraded_bandwidth(9, 0), 24.35e9 / 2);
  EXPECT_EQ(cluster.degraded_bandwidth(9, 8), mesh);
  EXPECT_EQ(cluster.link(0, 1).bandwidth, mesh);
  EXPECT_EQ(cluster.healthy().degraded_bandwidth(0, 1), mesh);
  EXPECT_TRUE(cluster.healthy().faults().empty());
}

TEST(Product, IsFoundByItsSocName) {
  for (const std::string_view name : product_names()) {
    const Product& product = builtin_product(name);
    if (product.chip != Chip::ideal) {
      EXPECT_EQ(product_for_soc(product.soc_name, product.npus_per_server), &product) << name;
    }
  }
  EXPECT_EQ(product_for_soc("Ascend910B")->chip, Chip::ascend910);
  EXPECT_EQ(product_for_soc("Ascend910B4-1")->chip, Chip::a2);
  EXPECT_EQ(product_for_soc("Ascend310P3"), nullptr);
}

}  // namespace
}  // namespace plait

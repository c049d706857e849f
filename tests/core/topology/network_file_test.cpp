// How topologies describe large networks, and what they are refused for.
#include <gmock/gmock.h>

#include "core/topology/bound.hpp"
#include "core/topology/load.hpp"
#include "core/topology/network/inventory.hpp"
#include "core/topology/summary.hpp"

namespace plait {
namespace {

std::vector<std::array<std::int64_t, 3>> counts_of(const std::string& yaml) {
  const Cluster cluster = parse_cluster(yaml);
  std::vector<std::array<std::int64_t, 3>> counts;
  for (const TierInventory& tier : inventory_of(cluster.switch_fabric())) {
    counts.push_back({tier.switches, tier.ports, tier.cables});
  }
  return counts;
}

// The fat tree of Al-Fares, Loukissas and Vahdat (2008) from switches of k = 8 ports has k^3/4
// hosts, k^2/2 leaves, as many spines, and k^2/4 core switches. Every port is in use.
TEST(Inventory, IsThatOfTheTextbookFatTree) {
  const std::string tree =
      "{product: ideal, servers: 128, network: {servers_per_leaf: 4, leaves_per_block: 4";
  using Counts = std::vector<std::array<std::int64_t, 3>>;
  EXPECT_EQ(counts_of(tree + "}}"), (Counts{{32, 256, 128}, {32, 256, 128}, {16, 128, 128}}));
  EXPECT_EQ(counts_of(tree + ", planes: 2}}"),
            (Counts{{64, 512, 256}, {64, 512, 256}, {32, 256, 256}}));
  EXPECT_EQ(counts_of(tree + ", switch_ports: 16}}"),
            (Counts{{32, 256, 128}, {16, 256, 128}, {8, 128, 128}}));
}

TEST(NominalBandwidth, IsTheLineRateOfWhichTheProductAchievesAPart) {
  const auto nic_of = [](const std::string& keys) {
    return parse_cluster("{product: atlas-800t-a3, network: {" + keys + "}}").product().network.nic;
  };
  // A3's NIC of 200 Gb/s was measured at 23.5 GB/s.
  EXPECT_DOUBLE_EQ(nic_of("nominal_bandwidth: 200Gb/s").bandwidth, 23.5e9);
  EXPECT_DOUBLE_EQ(nic_of("nominal_bandwidth: 400Gb/s").bandwidth, 47e9);
  EXPECT_DOUBLE_EQ(nic_of("nominal_bandwidth: 400Gb/s").peak, 50e9);
  EXPECT_DOUBLE_EQ(nic_of("nominal_bandwidth: 400Gb/s, efficiency: 80%").bandwidth, 40e9);
  EXPECT_DOUBLE_EQ(nic_of("bandwidth: 200Gb/s").bandwidth, 25e9);
}

TEST(NominalBandwidth, OfEachProductsOwnNicGivesItsBandwidth) {
  for (const std::string_view name : product_names()) {
    const Network& network = builtin_product(name).network;
    if (network.nic.peak == 0) continue;
    EXPECT_NEAR(network.nic.peak * network.efficiency / network.nic.bandwidth, 1, 1e-9) << name;
  }
}

TEST(OtherNics, AreListedAndLimitTheBound) {
  const Cluster cluster = parse_cluster(R"(
    product: ideal
    servers: 8
    network:
      nics: [{servers: "2-3, 5", bandwidth: 10GB/s}, {servers: [7], nominal_bandwidth: 400Gb/s}])");
  EXPECT_EQ(cluster.link(0, 5).bandwidth, 10e9);
  EXPECT_EQ(cluster.link(0, 7).bandwidth, 25e9);
  EXPECT_EQ(levels_of(cluster).at(1).joins, "the NICs of servers 2-3,5");
  EXPECT_DOUBLE_EQ(lower_bound(cluster, {}, {Op::allgather, 1000, DataType::int8}), 7000 / 10e9);
}

TEST(PodSwitches, LimitTheBoundByTheirUplinks) {
  const Cluster cluster = parse_cluster(
      "{product: ideal, npus_per_server: 2, servers: 8, servers_per_pod: 8, pod: {bandwidth: "
      "40GB/s, servers_per_switch: 2, oversubscription: 4}}");
  // The 4 ranks under a switch send 12 blocks each through an uplink of 4 * 40 / 4 GB/s.
  EXPECT_DOUBLE_EQ(lower_bound(cluster, {}, {Op::alltoall, 1000, DataType::int8}),
                   4 * 12 * 1000 / 40e9);
}

struct BadNetwork {
  const char* name;
  /// From the third line of the file on.
  const char* text;
  const char* message;
};

class BadNetworks : public testing::TestWithParam<BadNetwork> {};

TEST_P(BadNetworks, GetTheFileTheLineAndTheRule) {
  const std::string yaml = std::string("product: atlas-800t-a2\nservers: 16\n") + GetParam().text;
  EXPECT_THAT([&] { parse_cluster(yaml, "t.yaml"); },
              testing::ThrowsMessage<InputError>(testing::ContainsRegex(GetParam().message)));
}

INSTANTIATE_TEST_SUITE_P(
    Cases, BadNetworks,
    testing::Values(
        BadNetwork{"Misspelt", "network:\n  leafs_per_block: 2", "t.yaml:4: .*'leaves_per_block'"},
        BadNetwork{"MisspeltNominal", "network:\n  nominal_bandwith: 1Gb/s",
                   "t.yaml:4: .*'nominal_bandwidth'"},
        BadNetwork{"BlocksWithoutLeaves", "network:\n  leaves_per_block: 2",
                   "t.yaml:4: .*needs 'servers_per_leaf'"},
        BadNetwork{"CoreWithoutBlocks",
                   "network:\n  servers_per_leaf: 2\n  core_oversubscription: 2",
                   "t.yaml:5: .*needs 'leaves_per_block'"},
        BadNetwork{"UndersubscribedCore", "network:\n  core_oversubscription: 0.5",
                   "t.yaml:4: .*from 1 "},
        BadNetwork{"TooManyQueuePairs", "network:\n  queue_pairs: 33", "t.yaml:4: .*32"},
        BadNetwork{"TwoRates", "network:\n  bandwidth: 1Gb/s\n  nominal_bandwidth: 1Gb/s",
                   "t.yaml:5: .*remove it or 'bandwidth'"},
        BadNetwork{"TooFewPorts", "network:\n  servers_per_leaf: 8\n  switch_ports: 64",
                   "t.yaml:5: a leaf switch needs 128 ports"},
        BadNetwork{"NicsOfNoServer", "network:\n  nics:\n  - {servers: 8-16, bandwidth: 1Gb/s}",
                   "t.yaml:5: there is no server 16"},
        BadNetwork{"NicsTwice",
                   "network:\n  nics:\n  - {servers: 1-2, bandwidth: 1Gb/s}\n  - {servers: 2, "
                   "bandwidth: 2Gb/s}",
                   "t.yaml:6: .*server 2 are given two speeds"},
        BadNetwork{"NicsOfABadRange", "network:\n  nics:\n  - {servers: -1, bandwidth: 1Gb/s}",
                   "t.yaml:5: '-1' does not name servers"},
        BadNetwork{"PodOfA2", "pod:\n  oversubscription: 2", "t.yaml:4: .*has no super-pods"},
        BadNetwork{"UplinkOfOneLeaf", "faults:\n- {uplink: [0, 0], down_at: 0}",
                   "t.yaml:4: .*no uplinks or spines"},
        BadNetwork{"NoSuchUplink",
                   "network: {servers_per_leaf: 2, oversubscription: 4}\nfaults:\n- {uplink: [7, "
                   "4], down_at: 0}",
                   "t.yaml:5: uplink 4 of leaf 7: a leaf's uplinks are 0 to 3"},
        BadNetwork{"NoSuchLeaf",
                   "network: {servers_per_leaf: 2}\nfaults:\n- {uplink: [8, 0], down_at: 0}",
                   "t.yaml:5: .*the leaves are 0 to 7"},
        BadNetwork{"NoSuchSpine",
                   "network: {servers_per_leaf: 2}\nfaults:\n- {spine: 16, down_at: 0}",
                   "t.yaml:5: .*the spines are 0 to 15"},
        BadNetwork{"UplinkWithoutLeaf", "faults:\n- {uplink: 3, down_at: 0}",
                   "t.yaml:4: .*name a leaf"},
        BadNetwork{"NoSuchServer", "faults:\n- {server: 16, down_at: 0}",
                   "t.yaml:4: .*the servers are 0 to 15"}),
    [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace plait

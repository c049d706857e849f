#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using Topo = RunsPlait;

TEST_F(Topo, TellsCardsFromDies) {
  write("t.yaml", "product: atlas-800t-a3\nservers: 2\nfaults: [{port: 3, bandwidth_factor: 0.5}]");
  EXPECT_THAT(plait("topo t.yaml").out,
              testing::AllOf(testing::HasSubstr("32 ranks (dies) on 16 cards in 2 servers"),
                             testing::HasSubstr("port 3: 50% of its bandwidth")));
  const Json json = plait("topo t.yaml --format json --figures").json();
  EXPECT_EQ(json.at("ranks"), 32);
  EXPECT_EQ(json.at("cards"), 16);
  EXPECT_EQ(json.at("servers"), 2);
  EXPECT_EQ(json.at("levels").at(0).at("link"), "sio");
  EXPECT_EQ(json.at("faults").at(0).at("bandwidth_factor"), 0.5);
  EXPECT_EQ(json.at("figures").at(0).at("value"), "atlas-800t-a3");
}

TEST_F(Topo, CountsSwitchesPortsAndCables) {
  // 128 leaves of 64 + 64 ports. A block's 1,024 + 256 ports fill 11 spines, and 2,048 cables 16
  // switches of the core.
  const Json json = plait("topo $SOURCE/topologies/a2-8192-three-tier.yaml --format json").json();
  EXPECT_EQ(json.at("blocks"), 8);
  EXPECT_EQ(json.at("switches"), 128 + 8 * 11 + 16);
  EXPECT_EQ(json.at("cables"), 8192 + 8192 + 2048);
  EXPECT_EQ(json.at("ports"), 8192 + 2 * 8192 + 2 * 2048);
  EXPECT_EQ(json.at("tiers").at(2).at("tier"), "core");
}

TEST_F(Topo, NamesAPartition) {
  write("t.yaml", R"({product: ideal, servers: 6, network: {servers_per_leaf: 2},
      faults: [{uplink: [0, 0], down_at: 0}, {uplink: [2, 1], down_at: 1ms}]})");
  EXPECT_THAT(plait("topo t.yaml").out,
              testing::HasSubstr("partitioned: no path is left between leaf 0 and leaf 2"));
  EXPECT_THAT(plait("topo t.yaml --format svg").out,
              testing::HasSubstr("uplink 1 of leaf 2: down"));
}

TEST_F(Topo, WarnsOfARankTableThatHcclWouldReject) {
  write("t.json", R"({"version": "1.0", "status": "completed", "server_list": [
      {"server_id": "a", "device": [{"device_id": "12", "rank_id": "0"},]}]})");
  const Ran ran = plait("topo t.json --product atlas-200t-a2-box16 --format json");
  EXPECT_EQ(ran.json().at("ranks"), 1);
  EXPECT_THAT(ran.err, testing::HasSubstr("t.json:2: HCCL would reject this table"));

  const Ran refused = plait("topo t.json");
  EXPECT_EQ(refused.status, 2);
  EXPECT_EQ(refused.out, "");
  EXPECT_THAT(refused.err, testing::HasSubstr("--product"));
}

TEST_F(Topo, DrawsWellFormedSvgWhateverTheNames) {
  write("t.yaml", R"({product: atlas-800, name: "</title><script>&\x01", servers: 9})");
  ASSERT_EQ(plait("topo t.yaml --format svg -o t.svg").status, 0);
  const Ran parsed =
      shell(R"sh(python3 -c 'import xml.etree.ElementTree as x; svg = x.parse("t.svg")
print(len(svg.findall("{*}circle")), svg.find("{*}title").text[:17])')sh");
  EXPECT_EQ(parsed.out, "32 </title><script>&\n") << parsed.err;
}

}  // namespace
}  // namespace plait::cli

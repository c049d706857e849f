// plait topo --order
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;

class Order : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("site.yaml",
          "{product: ideal, servers: 4, network: {latency: 0, servers_per_leaf: 2, "
          "oversubscription: 8}}");
  }
};

// Two pairs share uplinks a quarter as fast as a NIC, unless each is under one leaf.
TEST_F(Order, PutsEachGroupUnderOneLeafAndReportsTheGain) {
  const Json json = plait("topo site.yaml --order strided:2 --format json").json();
  EXPECT_EQ(json.at("order"), Json({0, 2, 1, 3}));
  EXPECT_NEAR(json.at("gain").get<double>(), 8, 1e-6);
  EXPECT_NEAR(json.at("after_ms").get<double>(), (256 << 20) / 25e6, 1e-6);
}

TEST_F(Order, FavoursTheGroupsThatCostMost) {
  write("step.yaml", R"(
    ranks: 4
    groups: {near: "consecutive:2", far: "strided:2"}
    steps:
      - {op: allreduce, bytes: 1MB, group: near}
      - {op: allreduce, bytes: 100MB, group: far})");
  const Ran ran = plait("topo site.yaml --order step.yaml");
  EXPECT_EQ(ran.out, "server-0 slots=1\nserver-2 slots=1\nserver-1 slots=1\nserver-3 slots=1\n");
  EXPECT_THAT(ran.err, HasSubstr("32.04 ms in the given order, 4.32 ms in this one"));
}

TEST_F(Order, LeavesAGapIfASpareServerKeepsAGroupUnderOneLeaf) {
  write("t.yaml",
        "{product: ideal, servers: 8, network: {servers_per_leaf: 4, oversubscription: 8}}");
  write(
      "step.yaml",
      "{ranks: 6, groups: {g: 'consecutive:3'}, steps: [{op: allreduce, bytes: 96MB, group: g}]}");
  EXPECT_EQ(plait("topo t.yaml --order step.yaml --format json").json().at("order"),
            Json({0, 1, 2, 4, 5, 6, 3, 7}));
}

TEST_F(Order, KeepsAnOrderThatIsGood) {
  const Ran ran = plait("topo site.yaml --order consecutive:2");
  EXPECT_EQ(ran.out, "server-0 slots=1\nserver-1 slots=1\nserver-2 slots=1\nserver-3 slots=1\n");
  EXPECT_THAT(ran.err, HasSubstr("no faster order"));
}

TEST_F(Order, MovesTheLinesOfAHostfileAsTheyAre) {
  write("hostfile", "# rack 1\nNode-A:1\nNode-B:1 # new\r\n\nnode-c:1\nnode-d:1");
  EXPECT_EQ(plait("topo hostfile --product site.yaml --order strided:2").out,
            "Node-A:1\nnode-c:1\nNode-B:1 # new\nnode-d:1\n");
}

TEST_F(Order, RenumbersARankTableAndKeepsItsAddresses) {
  Json table = {{"version", "1.0"}, {"status", "completed"}, {"server_count", "4"}};
  for (const std::string digit : {"0", "1", "2", "3"}) {
    const Json device = {
        {"device_id", "0"}, {"device_ip", "192.0.2.1" + digit}, {"rank_id", digit}};
    table["server_list"].push_back(
        {{"server_id", "rack " + digit}, {"device", Json::array({device})}});
  }
  write("t.json", table.dump());
  ASSERT_EQ(plait("topo t.json --product site.yaml --order strided:2 -o new.json").status, 0);
  std::swap(table["server_list"][1], table["server_list"][2]);
  std::swap(table["server_list"][1]["device"][0]["rank_id"],
            table["server_list"][2]["device"][0]["rank_id"]);
  EXPECT_EQ(Json::parse(read("new.json")), table);
  EXPECT_EQ(plait("topo new.json").err, "");

  const Ran refused = plait("topo t.json --product site.yaml --order strided:2 --format hostfile");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("'rack 0' does not name one host"));
}

TEST_F(Order, NeverLetsSuperPodsAlternate) {
  write("t.yaml", "{product: ideal, servers: 4, servers_per_pod: 2, pod: {bandwidth: 100GB/s}}");
  EXPECT_EQ(plait("topo t.yaml --order strided:2 --format json").json().at("order"),
            Json({0, 1, 2, 3}));
}

TEST_F(Order, RefusesServersOfUnequalSize) {
  write("t.yaml", "{product: atlas-800t-a2, servers: [8, 4]}");
  const Ran ran = plait("topo t.yaml --order strided:2");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("server 1 has 4 and server 0 has 8"));
}

}  // namespace
}  // namespace plait::cli

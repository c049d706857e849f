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
  EXPECT_EQ(json["ranks"].number(), 32);
  EXPECT_EQ(json["cards"].number(), 16);
  EXPECT_EQ(json["servers"].number(), 2);
  EXPECT_EQ(json["levels"].array().at(0)["link"].text(), "sio");
  EXPECT_EQ(json["faults"].array().at(0)["bandwidth_factor"].number(), 0.5);
  EXPECT_EQ(json["figures"].array().at(0)["value"].text(), "atlas-800t-a3");
}

TEST_F(Topo, WarnsOfARankTableThatHcclWouldReject) {
  write("t.json", R"({"version": "1.0", "status": "completed", "server_list": [
      {"server_id": "a", "device": [{"device_id": "12", "rank_id": "0"},]}]})");
  const Ran ran = plait("topo t.json --product atlas-200t-a2-box16 --format json");
  EXPECT_EQ(ran.json()["ranks"].number(), 1);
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

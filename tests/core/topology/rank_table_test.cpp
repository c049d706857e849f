#include "core/topology/rank_table.hpp"

#include "core/text/refusal.hpp"
#include "core/topology/load.hpp"
#include "core/topology/random_cluster.hpp"

namespace plait {
namespace {

using Code = RankTableError::Code;
using RankTables = InFolder;

// Ranks are listed out of order, on devices that are not the first.
const std::string version_1 =
    R"({"version": "1.0", "status": "completed", "server_count": "2",
"server_list": [
{"server_id": "b", "device": [{"device_id": "5", "device_ip": "192.0.2.3", "rank_id": "2"}]},
{"server_id": "a", "device": [{"device_id": "3", "device_ip": "192.0.2.2", "rank_id": "1"},
                              {"device_id": "2", "device_ip": "192.0.2.1", "rank_id": "0"}]}]})";

const std::string by_pod_name =
    R"({"status": "completed", "group_count": "1", "group_list": [
{"group_name": "", "device_count": "3", "instance_count": "2", "instance_list": [
{"pod_name": "second", "server_id": "10.0.0.9", "devices": [{"device_id": "5", "device_ip": "192.0.2.3"}]},
{"pod_name": "first", "server_id": "10.0.0.10", "devices": [{"device_id": "3", "device_ip": "192.0.2.2"},
                                                           {"device_id": "2", "device_ip": "192.0.2.1"}]}]}]})";

const std::string by_deploy_mode =
    R"({"status": "completed", "deploy_mode": "lab", "group_count": "1",
"para_plane_nic_location": "device", "group_list": [
{"group_name": "", "device_num": "3", "server_num": "2", "instance_count": "3", "instance_list": [
{"rank_id": "2", "server_id": "a", "devices": [{"device_id": "5", "device_ip": "192.0.2.3"}]},
{"rank_id": "0", "server_id": "b", "devices": [{"device_id": "2", "device_ip": "192.0.2.1"}]},
{"rank_id": "1", "server_id": "b", "devices": [{"device_id": "3", "device_ip": "192.0.2.2"}]}]}]})";

const std::string version_2 = R"({"version": "2.0", "rank_count": 3, "rank_list": [
{"rank_id": 2, "local_id": 5, "device_id": 5, "level_list": [{"net_layer": 0, "net_instance_id": "b",
 "net_type": "TOPO_FILE_DESC", "rank_addr_list": [{"addr_type": "IPV4", "addr": "192.0.2.3", "ports": ["0/0"]}]}]},
{"rank_id": 0, "local_id": 2, "device_id": 2, "level_list": [{"net_layer": 0, "net_instance_id": "a",
 "net_type": "TOPO_FILE_DESC", "rank_addr_list": []}]},
{"rank_id": 1, "local_id": 3, "device_id": 3, "level_list": [{"net_layer": 0, "net_instance_id": "a",
 "net_type": "TOPO_FILE_DESC", "rank_addr_list": []}]}]})";

std::string edited(std::string_view table, std::string_view from, std::string_view to) {
  return std::string(table).replace(table.find(from), from.size(), to);
}

/// As "pod/server/device" for each rank.
std::string seating(const RankTable& table) {
  std::string text;
  for (const auto& [pod, server, device] : table.seats) {
    text += std::to_string(pod) + '/' + std::to_string(server) + '/' + std::to_string(device) + ' ';
  }
  return text;
}

template <class Action>
std::optional<Code> code_of(Action action) {
  try {
    action();
  } catch (const RankTableError& error) {
    return error.code();
  }
  return std::nullopt;
}

TEST_F(RankTables, EveryVersionGivesTheSameSeats) {
  for (const std::string& text : {version_1, by_pod_name, by_deploy_mode, version_2}) {
    for (const Strictness strictness : {Strictness::vendor, Strictness::lenient}) {
      const RankTable table = parse_rank_table(text, "t.json", strictness);
      EXPECT_EQ(seating(table), "0/0/2 0/0/3 1/1/5 ") << text;
      EXPECT_THAT(table.warnings, testing::IsEmpty());
    }
  }
  EXPECT_THAT(parse_rank_table(by_pod_name, "", Strictness::vendor).pod_names,
              testing::ElementsAre("first", "first", "second"));

  const std::string one_pod = edited(
      version_1, R"("1.0",)",
      R"("1.2", "super_pod_list": [{"super_pod_id": "7", "server_list": [{"server_id": "a"}, {"server_id": "b"}]}],)");
  EXPECT_EQ(load_cluster(write("pod.json", one_pod), "atlas-800t-a3").level(0, 2), Level::pod);
  EXPECT_EQ(load_cluster(write("no-pod", version_1), "atlas-800t-a3").level(0, 2), Level::network);
  EXPECT_EQ(load_cluster(path("no-pod")).product().name, "atlas-800t-a2");
  EXPECT_EQ(load_cluster(path("no-pod"), "ideal").level(0, 1), Level::mesh);
}

struct Defect {
  std::string table;
  Code code;
  std::string message;
};

TEST_F(RankTables, WhatHcclRejectsButHasOneMeaningIsReadWithAWarning) {
  for (const Defect& defect : std::initializer_list<Defect>{
           {edited(version_1, R"("0"}])", R"("0"},])"), Code::para,
            "t.json:5: HCCL would reject this table: JSON syntax error"},
           {edited(version_1, "[\n", "[ // 服务器\n"), Code::para, "remove this comment"},
           {utf16(u"\uFEFF" + std::u16string(version_1.begin(), version_1.end())), Code::para,
            "not UTF-8"},
           {edited(version_1, R"("5")", "5"), Code::para,
            "t.json:3: HCCL would reject this table: device_id is not a string"},
           {edited(version_1, R"("5")", R"(" 5")"), Code::para, "plain digits"},
           {edited(version_1, "server_list", "Server_List"), Code::not_found,
            "must be written 'server_list'"},
           {edited(version_1, R"("status": "completed",)", ""), Code::not_found,
            "'status' is missing"},
           {edited(version_1, R"("version": "1.0",)", ""), Code::not_found, "needs a 'version'"},
           {edited(version_1, "completed", "initializing"), Code::timeout, "not 'completed'"},
           {edited(version_1, "1.0", "1.3"), Code::not_support, "version '1.3' is unknown"},
           {edited(version_1, R"(count": "2")", R"(count": "3")"), Code::para,
            "server_count is 3, but the table lists 2"},
           {edited(version_1, "192.0.2.3", ""), Code::para, "needs a device_ip"},
           {edited(version_1, "192.0.2.3", "192.0.2.1"), Code::para, "given twice"},
           {edited(version_1, "192.0.2.3", "192.0.2.x"), Code::para, "not an IP address"},
           {edited(version_1, "192.0.2.3", "2001:db8::1"), Code::para, "mixes IPv4 and IPv6"},
           {edited(version_1, R"("b")", R"("")"), Code::para, "1 to 64 characters"},
           {edited(by_deploy_mode, R"("device",)", R"("host",)"), Code::para,
            "para_plane_nic_location"},
           {edited(version_2, "3,", R"("3",)"), Code::para, "rank_count is not a number"},
           {edited(version_2, "IPV4", "IP4"), Code::para, "did you mean 'IPV4'?"}}) {
    EXPECT_EQ(code_of([&] { parse_rank_table(defect.table, "t.json", Strictness::vendor); }),
              defect.code)
        << defect.message;
    const RankTable table = parse_rank_table(defect.table, "t.json", Strictness::lenient);
    EXPECT_EQ(seating(table), "0/0/2 0/0/3 1/1/5 ") << defect.message;
    EXPECT_THAT(table.warnings, testing::ElementsAre(testing::HasSubstr(defect.message)));
  }
}

TEST_F(RankTables, WhatHasNoSingleMeaningIsRefused) {
  for (const Defect& defect : std::initializer_list<Defect>{
           {version_1.substr(0, 100), Code::para, "t.json:3: JSON syntax error"},
           {R"({"version": "2.0", "peer_list": [], "edge_list": []})", Code::not_found,
            "this is the driver's topology file"},
           {edited(version_1, R"("5")", "null"), Code::para, "t.json:3: 'device_id' has no value"},
           {"[" + repeated(R"({"Device_ID": 0},)", most_ranks + 1), Code::para,
            "limit of 262144 ranks"},
           {"[]", Code::para, "expected an object"},
           {edited(version_1, "rank_id", "rankid"), Code::not_found,
            "t.json:3: unknown key 'rankid'; did you mean 'rank_id'?"},
           {edited(version_1, R"("device_id": "5",)", ""), Code::not_found,
            "t.json:3: the key 'device_id' is missing"},
           {edited(version_1, R"(id": "2"})", R"(id": "3"})"), Code::para, "rank_id 2 is missing"},
           {edited(version_1, R"(id": "2"})", R"(id": "1"})"), Code::para,
            "rank_id 1 is given twice"},
           {edited(version_1, R"("5")", R"("-1")"), Code::para, "out of range"},
           {edited(version_1, R"("3")", R"("2")"), Code::para,
            "ranks 0 and 1 are both on device 2"},
           {edited(version_1, R"("b")", R"("a")"), Code::para, "server 'a' is listed twice"},
           {edited(version_2, R"("net_layer": 0)", R"("net_layer": 1)"), Code::para,
            "no net_layer 0"}}) {
    EXPECT_EQ(code_of([&] { parse_rank_table(defect.table, "t.json", Strictness::vendor); }),
              defect.code)
        << defect.message;
    EXPECT_THAT(refusal([&] { parse_rank_table(defect.table, "t.json", Strictness::lenient); }),
                testing::HasSubstr(defect.message));
  }
  // HCCL takes the last of two equal keys in silence.
  const std::string twice =
      edited(version_1, R"("device_id": "5")", R"("device_id": "4", "device_id": "5")");
  EXPECT_EQ(parse_rank_table(twice, "", Strictness::vendor).seats[2].device, 5);
  EXPECT_THAT(refusal([&] { parse_rank_table(twice, "", Strictness::lenient); }),
              testing::HasSubstr("duplicate key 'device_id'"));
}

TEST_F(RankTables, TheFileAndTheProductHaveRulesToo) {
  const auto open = [](const std::string& file, std::string_view product) {
    return code_of([&] {
      cluster_of(read_rank_table(file, Strictness::vendor), builtin_product(product),
                 Strictness::vendor);
    });
  };
  const std::string uneven = write("uneven.json", version_1);
  EXPECT_EQ(open(uneven, "atlas-800t-a2"), std::nullopt);
  EXPECT_EQ(open(uneven, "atlas-800"), Code::para);
  EXPECT_EQ(open(write("wide.json", edited(version_1, R"("5")", R"("8")")), "atlas-800t-a2"),
            Code::para);
  EXPECT_EQ(open(path("absent.json"), "ideal"), Code::para);
  EXPECT_EQ(open(write("table.txt", version_1), "ideal"), Code::internal);
}

TEST_F(RankTables, AFileInPlaceOfTheProductGivesTheNetworkAndTheFaults) {
  const std::string table = write("t.json", version_1);
  const std::string site = "product: atlas-800t-a2\nnetwork: {bandwidth: 10GB/s}\nfaults:\n";
  const Cluster cluster =
      load_cluster(table, write("site.yaml", site + "- {nic: 2, bandwidth_factor: 0.5}"));
  EXPECT_EQ(cluster.ranks(), 3);
  EXPECT_EQ(cluster.degraded_bandwidth(0, 2), 5e9);
  EXPECT_THAT(
      refusal([&] { load_cluster(table, write("bad.yaml", site + "- {nic: 3, down_at: 0}")); }),
      testing::HasSubstr("bad.yaml:4: nic 3: the ranks are 0 to 2"));
}

TEST_F(RankTables, AWrittenTablePassesTheVendorsRulesAndGivesItsClusterBack) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const Cluster cluster = scattered_cluster(seed);
    const RankTable table =
        parse_rank_table(write_rank_table(cluster), "t.json", Strictness::vendor);
    ASSERT_EQ(table.seats.size(), cluster.ranks());
    for (Rank rank = 0; const auto& [pod, server, device] : table.seats) {
      const Place& place = cluster.place(rank++);
      EXPECT_EQ(std::tie(pod, server, device), std::tie(place.pod, place.server, place.device))
          << seed;
    }
  }
}

}  // namespace
}  // namespace plait

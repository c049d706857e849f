// The files that other tools write, given as a topology.
#include <fmt/core.h>

#include <functional>
#include <numeric>

#include "core/text/document.hpp"
#include "core/text/refusal.hpp"
#include "core/topology/load.hpp"
#include "core/topology/rank_table.hpp"

namespace plait {
namespace {

/// The product, and then "pod/server/device" for each rank.
std::string places_in(const Cluster& cluster) {
  std::string text = cluster.product().name;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    const Place& place = cluster.place(rank);
    text += fmt::format(" {}/{}/{}", place.pod, place.server, place.device);
  }
  return text;
}

/// `expected` is all of places_in for a file that is read, and a part of the message otherwise.
struct FileCase {
  const char* name;
  std::string contents;
  std::string expected;
  const char* product = "";
  const char* path = "input.txt";
};

std::string case_name(const testing::TestParamInfo<FileCase>& one) { return one.param.name; }

Cluster cluster_in(const FileCase& file) {
  return parse_cluster_file(file.contents, file.path, file.product);
}

using ReadFile = testing::TestWithParam<FileCase>;
using RefusedFile = testing::TestWithParam<FileCase>;

TEST_P(ReadFile, GivesItsCluster) {
  EXPECT_EQ(places_in(cluster_in(GetParam())), GetParam().expected);
}

TEST_P(RefusedFile, GetsItsLineAndCause) {
  EXPECT_THAT(refusal([] { cluster_in(GetParam()); }), testing::HasSubstr(GetParam().expected));
}

constexpr const char* two_and_one = "atlas-800t-a2 0/0/0 0/0/1 1/1/0";

INSTANTIATE_TEST_SUITE_P(
    Hostfiles, ReadFile,
    testing::Values(
        FileCase{"mpich", "# host:NPUs\nalpha:2\nbeta:1 # the last\n", two_and_one},
        FileCase{"mpich_options", "me@alpha:2:ifhn=eth0\nbeta:1 binding=user:0", two_and_one},
        FileCase{"mpich_spaces", "192.0.2.1: 2\n192.0.2.2 : 1\n", two_and_one},
        FileCase{"open_mpi", "alpha slots=2 max_slots=8\n\nbeta\tmax-slots = 1", two_and_one},
        FileCase{"ipv6", "2001:db8::1 slots=2\n[2001:db8::2]:1", two_and_one},
        FileCase{"windows", utf16(u"\uFEFF# 主机\r\nalpha\u3000SLOTS=2\r\nbeta slots=1\r\n"),
                 two_and_one},
        FileCase{"line_per_slot", "n1\nN1\nn2\n", two_and_one},
        FileCase{"unused_host", "login slots=0\nalpha slots=2\nbeta slots=1", two_and_one},
        FileCase{"interleaved", "a:1\nb:1\na:1", "atlas-800t-a2 0/0/0 1/1/0 0/0/1"},
        FileCase{"whole_servers", "alpha\nbeta", "ideal 0/0/0 1/1/0", "ideal", "jobs/hostfile"},
        FileCase{"super_pod", "a:1\nb:1", "atlas-800t-a3 0/0/0 0/1/0", "atlas-800t-a3"},
        FileCase{"named_like_npus", "npu0 slots=2\nnpu1 slots=1", two_and_one}),
    case_name);

INSTANTIATE_TEST_SUITE_P(
    Hostfiles, RefusedFile,
    testing::Values(FileCase{"too_many", "a:8\nb:16",
                             "input.txt:2: this hostfile gives 'b' 16 slots, but a server of "
                             "'atlas-800t-a2' has at most 8"},
                    FileCase{"no_number", "a slots=2\nb slots=two",
                             "input.txt:2: in this hostfile, 'two' is not a number"},
                    FileCase{"misspelt", "a slots=2\nb slost=2", "did you mean 'slots'?"},
                    FileCase{"range", "node[1-4] slots=8",
                             "is not the name or address of one host"},
                    FileCase{"twice", "a:2\nb:2 slots=4",
                             "input.txt:2: in this hostfile, this host's slots are given twice"},
                    FileCase{"empty", "a slots=0", "this hostfile has no slot"},
                    FileCase{"large", repeated("a:1\n", text::largest_yaml), "limit of 1 MiB"},
                    FileCase{"yaml_without_spaces", "servers:2\nproduct: ideal", "input.txt:2: "},
                    FileCase{"product_alone", "atlas-800t-a2\n", "input.txt:1: "}),
    case_name);

TEST(Hostfile, ABareHostIsAWholeServer) {
  const Cluster cluster = parse_cluster_file("192.0.2.1\n192.0.2.2\n", "f", "atlas-800t-a3");
  EXPECT_EQ(cluster.ranks(), 32);
  EXPECT_EQ(cluster.servers(), 2);
}

TEST(Hostfile, MayReachTheLimitOfRanksButNotPassIt) {
  std::string hosts;
  for (int host = 0; host < most_ranks / 8; ++host) hosts += fmt::format("n{}:8\n", host);
  EXPECT_EQ(parse_cluster_file(hosts, "f").ranks(), most_ranks);
  EXPECT_THAT(refusal([&] { parse_cluster_file(hosts + "last:1", "f"); }),
              testing::HasSubstr("f:32769: this hostfile has more than the limit"));
}

/// As npu-smi prints it. `link` gives the word for two different devices.
std::string listing_of(const std::vector<int>& devices,
                       const std::function<const char*(int, int)>& link) {
  std::string text = "[me@host ~]$ npu-smi info -t topo\n      ";
  for (const int device : devices) text += fmt::format("NPU{:<6}", device);
  text += "NIC0  CPU Affinity\n";
  for (const int a : devices) {
    text += fmt::format("NPU{:<3}", a);
    for (const int b : devices) text += fmt::format("{:<9}", a == b ? "X" : link(a, b));
    text += "PXB   0-23,48-71\n";
  }
  return text + "\nLegend:\n\n  X = Self\n  SYS = PCIe\n";
}

std::string uniform_listing(const char* link) {
  return listing_of({0, 1}, [=](int, int) { return link; });
}

INSTANTIATE_TEST_SUITE_P(
    Listings, ReadFile,
    testing::Values(
        FileCase{"container", listing_of({4, 6, 7}, [](int, int) { return "HCCS"; }),
                 "atlas-800t-a2 0/0/4 0/0/6 0/0/7"},
        FileCase{"one_npu", listing_of({2}, nullptr), "atlas-800t-a2 0/0/2"},
        FileCase{
            "two_meshes_of_4",
            listing_of({0, 3, 4}, [](int a, int b) { return a / 4 == b / 4 ? "HCCS" : "PHB"; }),
            "atlas-800 0/0/0 0/0/3 0/0/4"},
        FileCase{
            "two_meshes_of_8",
            listing_of({0, 7, 8}, [](int a, int b) { return a / 8 == b / 8 ? "HCCS" : "PIX"; }),
            "atlas-200t-a2-box16 0/0/0 0/0/7 0/0/8"},
        FileCase{"dies",
                 "Phy-ID0 Phy-ID1 Phy-ID2\nPhy-ID0 X SIO HCCS_SW\nPhy-ID1 SIO X HCCS_SW\nPhy-ID2 "
                 "HCCS_SW HCCS_SW X",
                 "atlas-800t-a3 0/0/0 0/0/1 0/0/2"},
        FileCase{"ub", uniform_listing("UB"), "ascend-950 0/0/0 0/0/1"},
        FileCase{"named", uniform_listing("HCCS"), "atlas-800 0/0/0 0/0/1", "atlas-800"},
        FileCase{"unknown_but_named", uniform_listing("NA"), "atlas-800 0/0/0 0/0/1", "atlas-800"}),
    case_name);

INSTANTIATE_TEST_SUITE_P(
    Listings, RefusedFile,
    testing::Values(
        FileCase{"other_product", uniform_listing("UB"),
                 "input.txt:3: in this listing of 'npu-smi info -t topo', NPUs 0 and 1 are joined "
                 "by UB, but in 'atlas-800t-a2' by HCCS; did you mean --product ascend-950?",
                 "atlas-800t-a2"},
        FileCase{"only_pcie", uniform_listing("SYS"), "no built-in product is wired so"},
        FileCase{"one_way", listing_of({0, 1}, [](int a, int) { return a == 0 ? "HCCS" : "SYS"; }),
                 "input.txt:4: "},
        FileCase{"unknown", uniform_listing("NA"), "name the product with --product"},
        FileCase{"new_word", uniform_listing("WARP"), "NPU 0 has the unknown link 'WARP'"},
        FileCase{"two_servers", repeated(uniform_listing("HCCS"), 2), "a second matrix starts"},
        FileCase{"cut_row", "NPU0 NPU1\nNPU0 X HCCS\nNPU1 HCCS", "NPU 1 has 1 of its 2 links"},
        FileCase{"lost_row", "NPU0 NPU1\nNPU0 X HCCS", "NPU 1 has a column, but no row"},
        FileCase{"lost_header", "NPU0 X HCCS\nNPU1 HCCS X", "NPU 0 has a row, but no column"}),
    case_name);

/// `direct` says which NPUs have a UB link. Each NPU also has a port that speaks `protocol`.
std::string driver_file(const std::vector<int>& npus, const std::function<bool(int, int)>& direct,
                        const char* protocol) {
  std::string peers;
  std::string edges;
  for (const int a : npus) {
    const char* comma = a == npus.front() ? "" : ",\n";
    peers += fmt::format(R"({}{{"local_id": {}}})", comma, a);
    edges += fmt::format(R"({}{{"link_type": "PEER2NET", "protocols": ["{}"], "local_a": {}}})",
                         comma, protocol, a);
    for (const int b : npus) {
      if (a >= b || !direct(a, b)) continue;
      edges += fmt::format(
          R"(, {{"link_type": "PEER2PEER", "protocols": ["UB_CTP"], "local_a": {}, "local_b": {}}})",
          a, b);
    }
  }
  return fmt::format(R"({{"version": "2.0", "peer_list": [{}], "edge_list": [{}]}})", peers, edges);
}

bool on_one_board(int a, int b) { return a / 8 == b / 8; }
bool in_a_grid(int a, int b) { return on_one_board(a, b) || a % 8 == b % 8; }

/// A table of version 2.0 in one layer-0 instance. Each entry gives the ids of one NPU.
std::string rack_table(const std::vector<std::string>& entries) {
  std::string ranks;
  for (const std::string& ids : entries) {
    ranks += fmt::format(
        R"({}{{{}, "level_list": [{{"net_layer": 0, "net_instance_id": "rack", "net_type": "1DMESH", "rank_addr_list": []}}]}})",
        ranks.empty() ? "" : ",\n", ids);
  }
  return fmt::format(R"({{"version": "2.0", "rank_count": {}, "rank_list": [{}]}})", entries.size(),
                     ranks);
}

std::string two_boards() {
  return rack_table({R"("rank_id": 0, "local_id": 1, "device_id": 1)",
                     R"("rank_id": 1, "local_id": 9, "device_id": 1)",
                     R"("rank_id": 2, "local_id": 10, "device_id": 10)"});
}

std::string root_info() {
  return rack_table({R"("local_id": 35, "device_id": 3)", R"("local_id": 34, "device_id": 2)"});
}

INSTANTIATE_TEST_SUITE_P(
    Ascend950, ReadFile,
    testing::Values(
        FileCase{"board", driver_file({0, 1, 2}, on_one_board, "UB_CTP"),
                 "ascend-950 0/0/0 0/0/1 0/0/2"},
        FileCase{"grid_with_spare", driver_file({0, 1, 8, 9, 64}, in_a_grid, "ROCE"),
                 "ascend-950 0/0/0 0/0/1 0/1/0 0/1/1"},
        FileCase{"boards_on_ub", driver_file({0, 1, 8}, on_one_board, "UB_TP"),
                 "ascend-950 0/0/0 0/0/1 0/1/0"},
        FileCase{"boards_on_roce", driver_file({0, 1, 8}, on_one_board, "ROCE"),
                 "ascend-950 0/0/0 0/0/1 1/1/0"},
        FileCase{"table_of_boards", two_boards(), "ascend-950 0/0/1 0/1/1 0/1/2", "ascend-950"},
        FileCase{"table_with_spare",
                 rack_table(
                     {R"("rank_id": 0, "local_id": 8, "device_id": 0)",
                      R"("rank_id": 1, "local_id": 64, "replaced_local_id": 11, "device_id": 64)"}),
                 "ascend-950 0/0/0 0/0/3", "ascend-950"},
        FileCase{"root_info", root_info(), "ascend-950 0/0/3 0/0/2"}),
    case_name);

INSTANTIATE_TEST_SUITE_P(
    Ascend950, RefusedFile,
    testing::Values(
        FileCase{"other_chip", driver_file({0}, on_one_board, "UB_CTP"),
                 "the driver's topology file of the Ascend 950", "atlas-800t-a2"},
        FileCase{"cards", driver_file({0, 1, 8, 9}, on_one_board, "PCIE"), "'npus_per_island: 2'"},
        FileCase{"protocol", driver_file({0}, on_one_board, "WARP"), "unknown protocol 'WARP'"},
        FileCase{"stranger", R"({"peer_list": [{"local_id": 0}], "edge_list": [
{"link_type": "PEER2PEER", "protocols": [], "local_a": 0, "local_b": 5}]})",
                 "input.txt:2: NPU 5 is not in 'peer_list'"},
        FileCase{"same_place",
                 rack_table({R"("rank_id": 0, "local_id": 9, "device_id": 1)",
                             R"("rank_id": 1, "local_id": 9, "device_id": 2)"}),
                 "ranks 0 and 1 are both on device 1", "ascend-950"}),
    case_name);

TEST(DriverTopology, AMeshMayBeLargerThanTheProducts) {
  std::vector<int> npus(16);
  std::iota(npus.begin(), npus.end(), 0);
  const Cluster cluster =
      parse_cluster_file(driver_file(npus, [](int, int) { return true; }, "UB_CTP"), "f");
  EXPECT_EQ(cluster.level(0, 15), Level::mesh);
}

using WithProductFile = InFolder;

TEST_F(WithProductFile, CardsOnPcieBecomeIslands) {
  const std::string cards =
      write("cards.yaml", "{product: ascend-950, npus_per_island: 2, pcie: {bandwidth: 20GB/s}}");
  const Cluster cluster =
      parse_cluster_file(driver_file({0, 1, 8, 9}, on_one_board, "PCIE"), "f", cards);
  EXPECT_EQ(cluster.level(2, 3), Level::mesh);
  EXPECT_EQ(cluster.level(1, 2), Level::pcie);
}

TEST_F(WithProductFile, AHostfileGetsItsNetworkAndFaults) {
  const std::string site = write("site.yaml",
                                 "{product: atlas-800t-a2, network: {bandwidth: 10GB/s}, faults: "
                                 "[{nic: 1, bandwidth_factor: 0.5}]}");
  EXPECT_EQ(load_cluster(write("hosts", "a:1\nb:1"), site).degraded_bandwidth(0, 1), 5e9);
}

constexpr const char* global_table = R"({"version": "1.0", "server_group_list": [
{"server_list": [{"server_id": "0", "server_ip": "192.0.2.9"}]},
{"server_list": [{"server_id": "host", "server_ip": "192.0.2.1",
                  "device": [{"device_id": "3", "rank_id": "1"}, {"device_id": "2", "rank_id": "0"}]}],
 "super_pod_list": [{"super_pod_id": "7", "server_list": [{"server_id": "host"}]}]},
{"server_list": [{"server_id": "host", "server_ip": "192.0.2.2", "device": [{"device_id": "4"}]},
                 {"server_id": "0", "server_ip": "192.0.2.3", "device": [{"device_id": "0"}]}],
 "super_pod_list": [{"super_pod_id": "7", "server_list": [{"server_id": "0"}]}]},
{"server_list": [{"server_id": "0", "server_ip": "192.0.2.4", "device": [{"device_id": "0"}]}]}]})";

TEST(GlobalRankTable, NumbersRanksThroughItsGroups) {
  EXPECT_EQ(places_in(parse_cluster_file(global_table, "f", "atlas-800t-a3")),
            "atlas-800t-a3 0/0/2 0/0/3 0/0/4 0/1/0 1/2/0");
}

TEST(StrictReader, TakesBoardsButNamesTheFilesThatHcclRefuses) {
  const auto strictly = [](const std::string& table) {
    return refusal([&] {
      cluster_of(parse_rank_table(table, "f", Strictness::vendor), builtin_product("ascend-950"),
                 Strictness::vendor);
    });
  };
  EXPECT_EQ(strictly(two_boards()), "(accepted)");
  EXPECT_THAT(strictly(global_table), testing::HasSubstr("f:1: it is a global rank table"));
  EXPECT_THAT(strictly(root_info()), testing::HasSubstr("the root info of one Ascend 950 server"));
}

INSTANTIATE_TEST_SUITE_P(
    NoCluster, RefusedFile,
    testing::Values(
        FileCase{"gpus", "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV4\t0-7", "'nvidia-smi topo -m'"},
        FileCase{"status", "+---+\n| npu-smi 24.1 |\n| NPU Name | Health |",
                 "give the output of 'npu-smi info -t topo'"},
        FileCase{"mapping", "NPU ID  Chip ID  Chip Name\n0  0  Ascend", "output of npu-smi"},
        FileCase{"addresses", "address_0=192.0.2.1\nnetmask_0=255.255.255.0", "hccn.conf"},
        FileCase{"rankfile", "rank 0=alpha slot=0\nrank 1=alpha slot=1", "rankfile"},
        FileCase{"slurm", "SwitchName=s0 Nodes=n[0-3]", "servers_per_leaf"},
        FileCase{"nccl", "<system version=\"1\">\n<cpu numaid=\"0\"/></system>", "NCCL"},
        FileCase{"log", "data_size(Bytes): | aveg_time(us):\n1024 | 20.1", "plait calibrate"},
        FileCase{"model", R"({"model_type": "llama", "hidden_size": 64})", "a model's config.json",
                 "", "config.json"}),
    case_name);

}  // namespace
}  // namespace plait

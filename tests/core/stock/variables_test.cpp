// What the vendor's variables do to a cluster, and which of them draw a warning.
#include "core/stock/hccl_algo.hpp"
#include "core/stock/variable_effects.hpp"
#include "core/text/refusal.hpp"
#include "core/topology/link_choice.hpp"
#include "core/topology/load.hpp"

namespace plait {
namespace {

using testing::HasSubstr;

constexpr const char* one_a2 = "product: atlas-800t-a2";
constexpr const char* two_a2 = "{product: atlas-800t-a2, servers: 2}";
constexpr const char* box16 = "product: atlas-200t-a2-box16";
constexpr const char* one_a3 = "product: atlas-800t-a3";
constexpr const char* two_a3 = "{product: atlas-800t-a3, servers: 2}";
constexpr const char* one_950 = "product: ascend-950";
constexpr const char* two_950 = "{product: ascend-950, servers: 2}";

const auto name_of_case = [](const auto& one) { return one.param.name; };

struct LinkCase {
  const char* name;
  const char* topology;
  VendorVariables variables;
  Rank peer;
  LinkKind expected;
  const char* refusal = "";
};

using ChosenLink = testing::TestWithParam<LinkCase>;

TEST_P(ChosenLink, JoinsRankZeroAndItsPeer) {
  const LinkCase& one = GetParam();
  EXPECT_EQ(with_chosen_links(parse_cluster(one.topology), one.variables).link(0, one.peer).kind,
            one.expected);
  EXPECT_EQ(link_choice_of(one.variables).refusal, one.refusal);
}

std::string no_hccs(const std::string& value) { return "HCCL_INTER_HCCS_DISABLE=" + value; }
std::string roce(const std::string& value) { return "HCCL_INTRA_ROCE_ENABLE=" + value; }
std::string pcie(const std::string& value) { return "HCCL_INTRA_PCIE_ENABLE=" + value; }

INSTANTIATE_TEST_SUITE_P(
    Variables, ChosenLink,
    testing::Values(LinkCase{"no_hccs", two_a3, {no_hccs("True")}, 16, LinkKind::roce},
                    LinkCase{"no_hccs_within_server", two_a3, {no_hccs("TRUE")}, 2, LinkKind::hccs},
                    LinkCase{"hccs", two_a3, {no_hccs("false")}, 16, LinkKind::hccs},
                    LinkCase{"no_hccs_on_950", two_950, {no_hccs("TRUE")}, 8, LinkKind::ub},
                    LinkCase{"no_hccs_as_number",
                             two_a3,
                             {no_hccs("1")},
                             16,
                             LinkKind::hccs,
                             "HCCL_INTER_HCCS_DISABLE is '1', but must be TRUE or FALSE"},
                    LinkCase{"roce", box16, {roce("1")}, 8, LinkKind::roce},
                    LinkCase{"roce_within_mesh", box16, {roce("1")}, 7, LinkKind::hccs},
                    LinkCase{"roce_not_pcie", box16, {roce("01"), pcie("00")}, 8, LinkKind::roce},
                    LinkCase{"pcie", box16, {pcie("1"), roce("0")}, 8, LinkKind::pcie},
                    LinkCase{"neither", box16, {pcie("0"), roce("0")}, 8, LinkKind::pcie},
                    LinkCase{"empty", box16, {pcie(""), roce(""), no_hccs("")}, 8, LinkKind::pcie},
                    LinkCase{"roce_on_910", "product: atlas-800", {roce("1")}, 4, LinkKind::pcie},
                    LinkCase{"both",
                             box16,
                             {pcie("1"), roce("1")},
                             8,
                             LinkKind::pcie,
                             "HCCL_INTRA_PCIE_ENABLE and HCCL_INTRA_ROCE_ENABLE cannot both be 1"},
                    LinkCase{"zero_alone",
                             box16,
                             {roce("0")},
                             8,
                             LinkKind::pcie,
                             "HCCL_INTRA_ROCE_ENABLE=0 needs HCCL_INTRA_PCIE_ENABLE"},
                    LinkCase{"word",
                             box16,
                             {roce("yes")},
                             8,
                             LinkKind::pcie,
                             "HCCL_INTRA_ROCE_ENABLE is 'yes', but must be 0 or 1"}),
    name_of_case);

TEST(ChosenLinks, KeepTheFaultsOfThePartsThatRemain) {
  const Cluster cluster =
      with_chosen_links(parse_cluster("{product: atlas-200t-a2-box16, faults: [{link: [0, 8], "
                                      "down_at: 0}, {nic: 8, bandwidth_factor: 0.5}]}"),
                        {roce("1")});
  ASSERT_EQ(cluster.faults().size(), 1);
  EXPECT_EQ(cluster.degraded_bandwidth(0, 8), cluster.link(0, 8).bandwidth / 2);
}

struct WarningCase {
  const char* name;
  std::string variable;
  /// It draws a warning with this value on this topology, and none with the other value or, if
  /// there is one, on the other topology.
  std::string value;
  const char* topology;
  std::string quiet_value;
  const char* quiet_topology;
  const char* advice;
  bool changes_vendor_algorithms = false;
};

using Unmodelled = testing::TestWithParam<WarningCase>;

TEST_P(Unmodelled, IsNamedOnceAndOnlyWhereItHasAnEffect) {
  const WarningCase& one = GetParam();
  const auto found_with = [&](const char* topology, const std::string& value) {
    return unmodelled_variables(parse_cluster(topology), {one.variable + '=' + value});
  };
  const std::vector<UnmodelledVariable> found = found_with(one.topology, one.value);
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].warning, testing::StartsWith(one.variable + "='" + one.value + "' "));
  EXPECT_THAT(found[0].warning, HasSubstr(one.advice));
  EXPECT_EQ(found[0].changes_vendor_algorithms, one.changes_vendor_algorithms);
  EXPECT_THAT(found_with(one.topology, one.quiet_value), testing::IsEmpty());
  if (one.quiet_topology == nullptr) return;
  EXPECT_THAT(found_with(one.quiet_topology, one.value), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Variables, Unmodelled,
    testing::Values(
        WarningCase{"executors", "HCCL_ALGO", "sole{nhr}", one_950, "level0:NA;level1:NHR", one_a2,
                    "--algo", true},
        WarningCase{"level0", "HCCL_ALGO", "alltoall=level0:fullmesh", two_a2,
                    "level0:null;level1:ring", nullptr, "--algo"},
        WarningCase{"levels_on_950", "HCCL_ALGO", "level1:ring", two_950, "level1:NA", two_a2,
                    "--algo"},
        WarningCase{"variant", "HCCL_ALGO", "level1:NHR_V1", two_a2, "level1:NHR", nullptr,
                    "--algo"},
        WarningCase{"selector", "HCCL_USE_NEW_SELECTOR", "1", one_950, "0", nullptr, "--algo",
                    true},
        WarningCase{"tuner", "HCCL_TUNER_PLUGIN", "mine.so", one_950, "", nullptr, "--algo", true},
        WarningCase{"ratio", "HCCL_ALG_MULTIPLE_DIMENSION_SPLIT_RATIO", "0.7", two_950, "0.50",
                    two_a2, "--algo", true},
        WarningCase{"detour", "HCCL_DETOUR", "detour:1", one_950, "detour:0", one_a2,
                    "mesh.bandwidth", true},
        WarningCase{"ccu", "HCCL_OP_EXPANSION_MODE", "CCU_MS", one_950, "AICPU_TS", nullptr,
                    "--engine"},
        WarningCase{"cache", "HCCL_OP_EXPANSION_MODE", "AICPU_CacheDisable", one_a3, "AIV",
                    "product: atlas-800", "engines.aicpu.issue"},
        WarningCase{"retry", "HCCL_OP_RETRY_ENABLE", "L1:1", two_a3, "L0:0, L1:0, L2:0", two_a2,
                    "engines.aicpu.issue"},
        WarningCase{"logical_pod", "HCCL_LOGIC_SUPERPOD_ID", "left", two_a3, "", one_a3,
                    "servers_per_pod"},
        WarningCase{"box8", "HCCL_INTRA_ROCE_ENABLE", "1", one_a3, "0", box16, "servers_per_pod"},
        WarningCase{"queue_pairs", "HCCL_RDMA_QPS_PER_CONNECTION", "4", two_a2, "1", two_a3,
                    "network.routing"},
        WarningCase{"threshold", "HCCL_MULTI_QP_THRESHOLD", "64", box16, "512", one_a2,
                    "network.routing"},
        WarningCase{"ports", "HCCL_RDMA_QP_PORT_CONFIG_PATH", "ports", two_a2, "", one_a2,
                    "network.routing"},
        WarningCase{"traffic_class", "HCCL_RDMA_TC", "100", two_a2, "132", one_a2,
                    "network.bandwidth"},
        WarningCase{"service_level", "HCCL_RDMA_SL", "3", two_a2, "4", one_a2, "network.bandwidth"},
        WarningCase{"direct_post", "HCCL_RDMA_PCIE_DIRECT_POST_NOSTRICT", "true", two_a2, "FALSE",
                    one_a2, "engines.host.issue"},
        WarningCase{"nic_plugin", "HCOMM_NIC_PLUGIN_SO", "nic.so", two_950, "", one_950,
                    "network.latency"}),
    name_of_case);

TEST(UnmodelledVariables, LeaveOutAddressesTimeLimitsAndSimilarNames) {
  EXPECT_THAT(
      unmodelled_variables(parse_cluster(two_a2), {"HCCL_IF_IP=192.0.2.1", "HCCL_RDMA_TIMEOUT=20",
                                                   "HCCL_RDMA_SLOW=1", "HCCL_BUFFSIZE=64"}),
      testing::IsEmpty());
}

TEST(ExecutorList, IsAcceptedOnThe950Alone) {
  for (const char* list :
       {"nhr", "Mesh_One_Shot;", "parallel{}", "not(sole{mesh})", "NOT ( nhr )",
        " AllReduce : Sequence { level0 = not(mesh) , LEVEL1=nhr } ;\tscatter:nhr",
        "reducescatterv:concur{mesh2die,nhr_multi_link}; pipeline{level1=nhr}"}) {
    const HcclAlgo algo(list, Chip::ascend950);
    EXPECT_TRUE(algo.names_executors()) << list;
    EXPECT_EQ(algo.wish(Op::allreduce).servers, "") << list;
    EXPECT_THAT(refusal([&] { HcclAlgo(list, Chip::a3).wish(Op::allreduce); }),
                HasSubstr("HCCL_ALGO: "))
        << list;
  }
}

TEST(ExecutorList, MistakesAreNamed) {
  expect_refusals(
      [](std::string_view list) { HcclAlgo(list, Chip::ascend950).wish(Op::allreduce); },
      {{"sequense{mesh}", "did you mean 'sequence'?"},
       {"sole{ring}", "unknown template 'ring'"},
       {"gather:nhr", "unknown operator 'gather'"},
       {"sole{mesh", "expected '}' at the end"},
       {"sole{mesh,}", "expected a name before '}'"},
       {"not(not(nhr))", "unknown template 'not'"},
       {"mesh nhr", "expected ';' before 'nhr'"},
       {"level1:nhr", "unknown algorithm 'nhr'"}});
}

TEST(AlgorithmsByLevel, TakeEveryOperatorOfTheVendorsAndTheLastEntryForEach) {
  const HcclAlgo algo(
      "gather=level1:ring/send=level1:ring/receive=level1:ring/sendrecv=level1:ring/"
      "allreduce=level1:ring/allreduce=level0:NA;level1:NB",
      Chip::ascend950);
  EXPECT_FALSE(algo.names_executors());
  EXPECT_EQ(algo.wish(Op::allreduce).servers, "nb");
  EXPECT_EQ(algo.wish(Op::allgather).servers, "");
}

}  // namespace
}  // namespace plait

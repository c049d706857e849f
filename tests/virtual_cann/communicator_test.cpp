// Making communicators. "Report N" is a problem that users of HCCL have reported: see the table in
// docs/virtual-cann.md.
#include <fmt/core.h>
#include <hccl/hccl_rank_graph.h>

#include <array>

#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

void expect_sum_of_ranks(const Member& member) {
  const DeviceArray<float> data(3, static_cast<float>(member.rank));
  EXPECT_OK(sum(member, data.get(), 3));
  EXPECT_OK(member.synchronize());
  EXPECT_THAT(data.values(), testing::Each(member.size * (member.size - 1) / 2));
}

// A table of version 1.0, with a list of device addresses for each server. "-" leaves one out.
std::string table_of(const std::vector<std::vector<std::string>>& servers) {
  std::string list;
  int rank = 0;
  for (const std::vector<std::string>& addresses : servers) {
    std::string devices;
    for (std::size_t id = 0; id < addresses.size(); ++id) {
      const std::string address =
          addresses[id] == "-" ? "" : fmt::format(R"(, "device_ip": "{}")", addresses[id]);
      devices += fmt::format(R"({}{{"device_id": "{}", "rank_id": "{}"{}}})", id == 0 ? "" : ",",
                             id, rank++, address);
    }
    list += fmt::format(R"({}{{"server_id": "s{}", "device": [{}]}})", list.empty() ? "" : ",",
                        rank, devices);
  }
  return fmt::format(R"({{"status": "completed", "version": "1.0", "server_list": [{}]}})", list);
}

void expect_table_works(const std::string& topology, const std::string& table) {
  run_program({topology}, [&] {
    write_file("table.json", table);
    on_each_device([](int device, int devices) {
      Member member{device, devices};
      ASSERT_OK(HcclCommInitClusterInfo("table.json", device, &member.comm));
      ASSERT_OK(aclrtCreateStream(&member.stream));
      expect_sum_of_ranks(member);
      HcclComm again = nullptr;
      EXPECT_REFUSED(HcclCommInitClusterInfo("table.json", device, &again), HCCL_E_UNAVAIL,
                     "already");
    });
  });
}

void expect_table_refused(const std::string& topology, const std::string& table, uint32_t rank,
                          const testing::Matcher<std::string>& message) {
  run_program({topology}, [&] {
    write_file("table.json", table);
    HcclComm comm = nullptr;
    ASSERT_OK(aclrtSetDevice(0));
    EXPECT_NE(HcclCommInitClusterInfo("table.json", rank, &comm), HCCL_SUCCESS);
    EXPECT_THAT(recent_error(), testing::AllOf(testing::HasSubstr("table.json"), message));
  });
}

constexpr const char* two_servers_of_one = "{product: atlas-800t-a2, servers: [1, 1]}";
constexpr const char* two_950s = "{product: ascend-950, servers: [2]}";
constexpr const char* table_for_950 = R"({"version": "2.0", "rank_count": 2, "rank_list": [
  {"rank_id": 0, "local_id": 0, "device_id": 0, "level_list": [
    {"net_layer": 0, "net_instance_id": "a", "net_type": "TOPO_FILE_DESC", "rank_addr_list": []}]},
  {"rank_id": 1, "local_id": 1, "device_id": 1, "level_list": [
    {"net_layer": 0, "net_instance_id": "a", "net_type": "TOPO_FILE_DESC", "rank_addr_list": []}]}]})";

TEST(RankTables, Report8TheVersionMustBeTheProducts) {
  const auto names_both = testing::AllOf(testing::HasSubstr("1.0"), testing::HasSubstr("2.0"));
  expect_table_works(two_950s, table_for_950);
  expect_table_refused(two_950s, table_of({{"-", "-"}}), 0, names_both);
  expect_table_refused(two_npus, table_for_950, 0, names_both);
}

// The addresses are from the block that is reserved for documentation.
TEST(RankTables, Report9AddressesMatterOnlyAcrossServers) {
  expect_table_works(two_npus, table_of({{"-", ""}}));
  expect_table_works(two_servers_of_one, table_of({{"192.0.2.1"}, {"192.0.2.2"}}));
  for (const char* second : {"-", "", "192.0.2", "192.0.2.1"}) {
    expect_table_refused(two_servers_of_one, table_of({{"192.0.2.1"}, {second}}), 0,
                         testing::HasSubstr("device_ip"));
  }
}

TEST(RankTables, TheCallerMustBeOnItsRanksDevice) {
  expect_table_refused(two_npus, table_of({{"-", "-"}}), 1,
                       testing::HasSubstr("puts rank 1 on device 1"));
}

TEST(Communicators, Report13OnlyThe910RefusesUnevenServers) {
  run_ranks({"{product: atlas-800t-a2, servers: [8, 4]}"}, expect_sum_of_ranks);
  run_program({"{product: atlas-800, servers: 2}"}, [] {
    HcclRootInfo root;
    ASSERT_OK(aclrtSetDevice(0));
    ASSERT_OK(HcclGetRootInfo(&root));
    on_each_device([&](int device, int) {
      HcclComm comm = nullptr;
      if (device >= 12) return;
      EXPECT_REFUSED(HcclCommInitRootInfo(12, &root, device, &comm), HCCL_E_PARA,
                     "has 8 on one and 4 on another");
    });
  });
}

TEST(Communicators, Report4ALateRankNeedsALongerConnectTimeout) {
  const std::string late =
      "{product: atlas-800t-a2, servers: [4], faults: [{npu: 3, late_by: 200s}]}";
  run_ranks({late, {{"HCCL_CONNECT_TIMEOUT", "900"}}}, expect_sum_of_ranks);
  run_program({late}, [] {
    HcclRootInfo root;
    ASSERT_OK(aclrtSetDevice(0));
    ASSERT_OK(HcclGetRootInfo(&root));
    on_each_device([&](int device, int devices) {
      HcclComm comm = nullptr;
      EXPECT_REFUSED(HcclCommInitRootInfo(devices, &root, device, &comm), HCCL_E_TIMEOUT,
                     "still without rank 3");
    });
  });
}

TEST(Communicators, Report6EachReservesTwiceItsBufferSize) {
  run_program({"{product: atlas-800t-a2, servers: [1], device: {memory: 4GiB}}"}, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const auto free_mebibytes = [] {
      std::size_t free = 0;
      std::size_t total = 0;
      EXPECT_OK(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total));
      return free / mebibyte;
    };
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    HcclComm comm = nullptr;
    const auto make = [&] {
      HcclRootInfo root;
      EXPECT_OK(HcclGetRootInfo(&root));
      return HcclCommInitRootInfoConfig(1, &root, 0, &config, &comm);
    };
    for (int made = 0; made < 10; ++made) ASSERT_OK(make());
    EXPECT_EQ(free_mebibytes(), 96);
    EXPECT_REFUSED(make(), HCCL_E_OOM, "(twice HCCL_BUFFSIZE) needs 400 MiB");
    EXPECT_OK(HcclCommDestroy(comm));
    config.hcclBufferSize = 1;
    EXPECT_OK(make());
    EXPECT_EQ(free_mebibytes(), 494);
  });
}

TEST(Communicators, ABadVariableIsNamed) {
  for (const auto& [variable, value] :
       std::multimap<std::string, std::string>{{"HCCL_BUFFSIZE", "0"},
                                               {"HCCL_CONNECT_TIMEOUT", "60"},
                                               {"HCCL_DETERMINISTIC", "yes"},
                                               {"HCCL_INTER_HCCS_DISABLE", "1"},
                                               {"HCCL_INTRA_PCIE_ENABLE", "0"},
                                               {"HCCL_EXEC_TIMEOUT", "1h"},
                                               {"HCCL_EXEC_TIMEOUT", "0.125"}}) {
    run_program({two_npus, {{variable, value}}}, [&] {
      int32_t device = 0;
      HcclComm comm = nullptr;
      EXPECT_REFUSED(HcclCommInitAll(1, &device, &comm), HCCL_E_PARA, variable);
    });
  }
}

TEST(Communicators, AnIgnoredExpansionModeDrawsOneWarning) {
  const auto warnings = [] {
    testing::internal::CaptureStderr();
    with_communicator([](Member& member) { expect_sum_of_ranks(member); });
    return testing::internal::GetCapturedStderr();
  };
  run_program({two_npus, {{"PLAIT_LOG", "warn"}}}, [&] { EXPECT_EQ(warnings(), ""); });
  run_program({"{product: ascend-950, servers: [2]}",
               {{"PLAIT_LOG", "warn"}, {"HCCL_OP_EXPANSION_MODE", "CCU_MS"}}},
              [&] {
                const std::string text = warnings();
                EXPECT_THAT(text, testing::HasSubstr("does not simulate the expansion mode CCU"));
                EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
              });
}

TEST(Communicators, TheExecTimeoutFollowsTheProductsRule) {
  const auto expect_limit = [](const std::string& product, const char* value, const char* limit) {
    const Job job{"{servers: [2], product: " + product + "}",
                  {{"HCCL_EXEC_TIMEOUT", value}, {"PLAIT_MODE", "vendor"}}};
    run_ranks(job, [&](Member& member) {
      expect_sum_of_ranks(member);
      EXPECT_OK(PlaitSimSpendTime(member.rank * 1000));
      EXPECT_OK(sum(member, device_bytes(4), 1));
      EXPECT_NE(member.synchronize(), ACL_SUCCESS);
      EXPECT_THAT(recent_error(), testing::HasSubstr(limit));
    });
  };
  expect_limit("atlas-800t-a2", "2.50", "timeout after 3 s");
  expect_limit("atlas-800", "600", "timeout after 544 s");
  run_program({"{product: atlas-800}", {{"HCCL_EXEC_TIMEOUT", "0"}}}, [] {
    int32_t device = 0;
    HcclComm comm = nullptr;
    EXPECT_REFUSED(HcclCommInitAll(1, &device, &comm), HCCL_E_PARA, "HCCL_EXEC_TIMEOUT");
  });
}

TEST(Communicators, HcclSetConfigFollowsTheProductsRule) {
  const auto expect_level = [](const char* product, HcclResult result, int level) {
    run_program({std::string("product: ") + product}, [&] {
      HcclConfigValue now{};
      EXPECT_EQ(HcclSetConfig(HCCL_DETERMINISTIC, {.value = 2}), result);
      EXPECT_OK(HcclGetConfig(HCCL_DETERMINISTIC, &now));
      EXPECT_EQ(now.value, level);
    });
  };
  expect_level("atlas-800t-a2", HCCL_SUCCESS, 2);
  expect_level("atlas-800t-a3", HCCL_E_NOT_SUPPORT, 0);
  expect_level("ascend-950", HCCL_SUCCESS, 1);
}

TEST(Communicators, InitAllRanksDevicesInTheOrderGiven) {
  run_program({}, [] {
    std::array<int32_t, 2> devices{1, 0};
    std::array<HcclComm, 2> comms{};
    ASSERT_OK(HcclCommInitAll(2, devices.data(), comms.data()));
    on_each_device([&](int device, int) {
      Member member{1 - device, 2, comms[1 - device]};
      ASSERT_OK(aclrtCreateStream(&member.stream));
      const DeviceArray<int> own(1, device);
      const DeviceArray<int> all(2, -1);
      EXPECT_OK(
          HcclAllGather(own.get(), all.get(), 1, HCCL_DATA_TYPE_INT32, member.comm, member.stream));
      EXPECT_OK(member.synchronize());
      EXPECT_THAT(all.values(), testing::ElementsAre(1, 0));
    });
  });
}

TEST(Communicators, OneThreadMakesAllRanksInAGroup) {
  run_program({}, [] {
    HcclRootInfo root;
    std::array<HcclComm, 2> comms{};
    ASSERT_OK(aclrtSetDevice(0));
    ASSERT_OK(HcclGetRootInfo(&root));
    EXPECT_OK(HcclGroupStart());
    for (const int device : {0, 1}) {
      ASSERT_OK(aclrtSetDevice(device));
      EXPECT_OK(HcclCommInitRootInfo(2, &root, device, &comms[device]));
    }
    EXPECT_THAT(comms, testing::Each(nullptr));
    EXPECT_OK(HcclGroupEnd());
    uint32_t rank = 0;
    EXPECT_OK(HcclGetRankId(comms[1], &rank));
    EXPECT_EQ(rank, 1);
    EXPECT_OK(HcclCommDestroy(comms[1]));
    EXPECT_REFUSED(HcclGetRankId(comms[1], &rank), HCCL_E_PARA, "has been destroyed");
    EXPECT_OK(HcclCommDestroy(nullptr));
  });
}

TEST(Communicators, ASubCommunicatorCanBeRemadeBeforeItsPeersHaveMadeIt) {
  run_ranks({four_npus}, [](Member& world) {
    const uint32_t parity = world.rank % 2;
    EXPECT_OK(HcclCommDestroy(sub_communicator(world, {parity, parity + 2}, parity)));
    const Member pair{world.rank / 2, 2, sub_communicator(world, {parity, parity + 2}, parity),
                      world.stream};
    expect_sum_of_ranks(pair);
    EXPECT_OK(HcclCommDestroy(pair.comm));
  });
}

TEST(RankGraph, OnThe950SaysLittleOfOtherServers) {
  run_ranks({"{product: ascend-950, servers: [2, 1, 1]}"}, [](Member& member) {
    if (member.rank != 0) return;
    uint32_t* sizes = nullptr;
    CommLink* links = nullptr;
    uint32_t count = 0;
    ASSERT_OK(HcclRankGraphGetInstSizeListByLayer(member.comm, 0, &sizes, &count));
    EXPECT_THAT(std::vector(sizes, sizes + count), testing::ElementsAre(1, 1, 2));
    ASSERT_OK(HcclRankGraphGetLinks(member.comm, 1, 2, 3, &links, &count));
    EXPECT_EQ(count, 0U);
    ASSERT_OK(HcclRankGraphGetLinks(member.comm, 1, 1, 3, &links, &count));
    ASSERT_EQ(count, 1U);
    EXPECT_EQ(links->srcEndpointDesc.loc.device.devPhyId, 1U);
    EXPECT_EQ(links->dstEndpointDesc.loc.device.serverIdx, 0xFFFFFFFF);
  });
}

TEST(Versions, AreReadFromUnderAscendHomePath) {
  run_program({}, [] {
    std::string package = "hcomm";
    int32_t version = 0;
    EXPECT_EQ(aclsysGetVersionNum(package.data(), &version), ACL_ERROR_INVALID_FILE);
    setenv("ASCEND_HOME_PATH", ".", 1);
    EXPECT_OK(aclsysGetVersionNum(package.data(), &version));
  });
}

TEST(RankGraph, ListsEachLinkInItsLayerAndPoisonsOldAnswers) {
  run_ranks({"{product: atlas-800t-a2, servers: [2, 1]}"}, [](Member& member) {
    const auto protocols = [&](uint32_t layer, uint32_t from, uint32_t to) {
      CommLink* links = nullptr;
      uint32_t count = 0;
      EXPECT_OK(HcclRankGraphGetLinks(member.comm, layer, from, to, &links, &count));
      return count == 0 ? COMM_PROTOCOL_RESERVED : links->linkAttr.linkProtocol;
    };
    uint32_t* sizes = nullptr;
    uint32_t count = 0;
    ASSERT_OK(HcclRankGraphGetInstSizeListByLayer(member.comm, 0, &sizes, &count));
    EXPECT_THAT(std::vector(sizes, sizes + count), testing::ElementsAre(2, 1));
    EXPECT_EQ(protocols(0, 0, 1), COMM_PROTOCOL_HCCS);
    EXPECT_EQ(protocols(1, 0, 1), COMM_PROTOCOL_RESERVED);
    EXPECT_EQ(protocols(0, 0, 2), COMM_PROTOCOL_RESERVED);
    EXPECT_EQ(protocols(1, 0, 2), COMM_PROTOCOL_ROCE);
    EXPECT_EQ(sizes[0], 0xFFFFFFFF);
  });
}

}  // namespace
}  // namespace plait::cann

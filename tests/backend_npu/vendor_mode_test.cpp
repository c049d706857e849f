// `auto` compares with the vendor's library as the user has set it up.
#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using VendorMode = RunsJob;

// On uneven servers the vendor's usual engines run one flat algorithm, which ours beat by far.
constexpr const char* uneven_a3 = "{product: atlas-800t-a3, servers: [4, 2]}";
constexpr const char* uneven_950 = "{product: ascend-950, servers: [4, 2]}";
constexpr const char* automatic = "PLAIT_MODE=auto PLAIT_LOG=info ";

const Collective long_broadcast{Op::broadcast, 4'000'000};

void broadcast_once(const Member& member) { expect_right(member, long_broadcast); }

std::function<void()> with_mode(std::uint32_t mode,
                                const std::function<void(const Member&)>& body) {
  return [=] {
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclOpExpansionMode = mode;
    bench::run_members(0, body, &config);
  };
}

// The vector kernel takes a few microseconds, where launching a graph alone takes 37.
void short_call_takes_under_30_us(const Member& member) {
  expect_right(member, {Op::allreduce, 256});
  EXPECT_LT(Trial(member, {Op::allreduce, 256}).time(1), 30e-6);
}

TEST_F(VendorMode, TheVariableLeavesShortCallsToTheVectorCores) {
  const Job job{"{product: atlas-800t-a2}", std::string(automatic) + "HCCL_OP_EXPANSION_MODE=AIV"};
  const Ran ran = run_ranks(job, short_call_takes_under_30_us);
  EXPECT_THAT(ran.err, testing::HasSubstr("it is expected to be faster on aiv"));
}

TEST_F(VendorMode, TheConfigurationOutranksTheVariable) {
  const Job job{"{product: atlas-800t-a2}", std::string(automatic) + "HCCL_OP_EXPANSION_MODE=HOST"};
  const Ran ran = run_program(job, with_mode(3, short_call_takes_under_30_us));
  EXPECT_THAT(ran.err, testing::HasSubstr("it is expected to be faster on aiv"));
}

struct Case {
  const char* name;
  const char* topology;
  const char* environment;
  const char* message;
};

class LongBroadcast : public RunsJob, public testing::WithParamInterface<Case> {};

TEST_P(LongBroadcast, GoesWhereTheSettingsSay) {
  const Job job{GetParam().topology, std::string(automatic) + GetParam().environment};
  EXPECT_THAT(run_ranks(job, broadcast_once).err, testing::HasSubstr(GetParam().message));
}

INSTANTIATE_TEST_SUITE_P(
    Settings, LongBroadcast,
    testing::Values(Case{"usual_950", uneven_950, "", "bytes runs"},
                    Case{"usual_a3", uneven_a3, "HCCL_OP_RETRY_ENABLE=L1:0,L2:0", "bytes runs"},
                    Case{"ccu", uneven_950, "HCCL_OP_EXPANSION_MODE=CCU_SCHED",
                         "goes to the vendor: Plait cannot time what it runs in the mode CCU"},
                    Case{"unknown_mode", uneven_a3, "HCCL_OP_EXPANSION_MODE=FUTURE",
                         "because of rank 0: the vendor's expansion mode is unknown"},
                    Case{"executors", uneven_950, "HCCL_ALGO='not(parallel{mesh,nhr})'",
                         "because of rank 0: only the vendor follows this value of HCCL_ALGO"},
                    Case{"tuner", uneven_a3, "HCCL_TUNER_PLUGIN=absent.so",
                         "only the vendor follows this value of HCCL_TUNER_PLUGIN"},
                    Case{"retry", uneven_a3, "HCCL_OP_RETRY_ENABLE=L1:1,L2:0",
                         "because of rank 0: only the vendor offers HCCL_OP_RETRY_ENABLE"}),
    [](const auto& one) { return one.param.name; });

void run_with_mode_on_rank_one(const char* mode) {
  if (std::string_view(std::getenv("RANK_ID")) == "1") setenv("HCCL_OP_EXPANSION_MODE", mode, 1);
  bench::run_members(0, [](const Member& member) { expect_right(member, {Op::allreduce, 10}); });
}

TEST_F(VendorMode, MayBeNamedByOneRankAloneIfItIsTheUsualOne) {
  run_program({.environment = automatic, .processes = 2},
              [] { run_with_mode_on_rank_one("HOST"); });
}

TEST_F(VendorMode, MayDifferAmongRanksThatDoNotCompareWithTheVendor) {
  run_program({.processes = 2}, [] { run_with_mode_on_rank_one("AIV"); });
}

TEST_F(VendorMode, The950IsAskedSoAConfigurationThatWeDidNotSeeCounts) {
  const Ran ran = run_ranks({uneven_950, automatic}, [](const Member& member) {
    std::array<std::uint32_t, 6> ranks{0, 1, 2, 3, 4, 5};
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclOpExpansionMode = 5;
    HcclComm parent = member.comm;
    Member inner = member;
    ASSERT_EQ(PLAIT_HCOMM_FUNCTION(HcclCreateSubCommConfig)(&parent, 6, ranks.data(), 1,
                                                            member.rank, &config, &inner.comm),
              HCCL_SUCCESS);
    broadcast_once(inner);
    PLAIT_CANN(HcclCommDestroy, inner.comm);
  });
  EXPECT_EQ(occurrences(ran.err, "in the mode CCU"), 6);
}

TEST_F(VendorMode, SymmetricMemoryOnThe950SendsLaterCallsToTheVendor) {
  const Ran ran = run_ranks({uneven_950, automatic}, [](const Member& member) {
    broadcast_once(member);
    const bench::Handle memory = bench::allocate(4096);
    HcclCommSymWindow window = nullptr;
    PLAIT_CANN_FUNCTION(HcclCommSymWinRegister)(member.comm, memory.get(), 4096, &window, 1);
    broadcast_once(member);
  });
  EXPECT_EQ(occurrences(ran.err, "bytes runs"), 6);
  EXPECT_EQ(occurrences(ran.err, "goes to the vendor: memory is registered"), 6);
}

TEST_F(VendorMode, OneRanksZeroCopyRangeSendsAllRanksToTheVendor) {
  const Ran ran = run_ranks({uneven_a3, automatic}, [](const Member& member) {
    const bench::Handle memory = bench::allocate(4096);
    if (member.rank == 2) {
      PLAIT_CANN_FUNCTION(HcclCommSetMemoryRange)(member.comm, memory.get(), 4096, 0, 0);
    }
    broadcast_once(member);
  });
  EXPECT_EQ(occurrences(ran.err, "because of rank 2: memory is registered"), 6);
}

TEST_F(VendorMode, AnUnknownVersionOfCannIsNoOldOne) {
  const Ran ran =
      run_ranks({.environment = "PLAIT_LOG=info env -u ASCEND_HOME_PATH"},
                [](const Member& member) { expect_right(member, {Op::allreduce, 10}); });
  EXPECT_THAT(ran.err, testing::HasSubstr("of unknown version"));
  EXPECT_THAT(ran.err, testing::HasSubstr("bytes runs"));
}

}  // namespace
}  // namespace plait::npu

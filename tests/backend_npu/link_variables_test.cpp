// The variables that choose links or algorithms, in libhccl.so and the virtual CANN under it.
#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using LinkVariables = RunsJob;

constexpr const char* a3_in_one_pod = "{product: atlas-800t-a3, servers: [1, 1]}";

// 8 MiB take 8 ms over this network, and a small part of that over HCCS or PCIe.
constexpr const char* slow_network = "network: {bandwidth: 1GB/s}";
const Collective long_call{Op::broadcast, 2 << 20};
constexpr Seconds over_the_network = 8e-3;

void expect_network_time(const Member& member) {
  expect_right(member, long_call);
  const Seconds time = Trial(member, long_call).time(1);
  EXPECT_GT(time, over_the_network / 2);
}

TEST_F(LinkVariables, AProgramMayTurnOffHccsAfterItsSimulatorHasStarted) {
  const Job job{fmt::format("{{product: atlas-800t-a3, servers: [1, 1], {}}}", slow_network), "",
                2};
  const Ran ran = run_program(job, [] {
    setenv("HCCL_INTER_HCCS_DISABLE", "true", 1);
    bench::run_members(0, expect_network_time);
  });
  EXPECT_THAT(ran.err, testing::Not(testing::HasSubstr("HCCL_INTER_HCCS_DISABLE")));
}

TEST_F(LinkVariables, RoceReplacesPcie) {
  const Job job{
      fmt::format("{{product: atlas-200t-a2-box16, npus_per_server: 2, npus_per_island: 1, {}}}",
                  slow_network),
      "HCCL_INTRA_ROCE_ENABLE=1"};
  run_ranks(job, expect_network_time);
}

TEST_F(LinkVariables, OneThatIsSetTooLateDrawsAWarningAndFailsNoCall) {
  const Ran ran = run_program({a3_in_one_pod, "", 2}, [] {
    std::uint32_t devices = 0;
    PLAIT_CANN(aclrtGetDeviceCount, &devices);
    setenv("HCCL_INTER_HCCS_DISABLE", "TRUE", 1);
    bench::run_members(0, [](const Member& member) { expect_right(member, {Op::allreduce, 100}); });
  });
  EXPECT_THAT(ran.err, testing::HasSubstr("set it before the program starts"));
}

TEST_F(LinkVariables, AJobIsWarnedOnceOfWhatIsNotSimulated) {
  const Ran ran =
      run_ranks({"{product: atlas-800t-a2, servers: [1, 1]}", "HCCL_RDMA_TC=100", 2},
                [](const Member& member) { expect_right(member, {Op::allreduce, 100}); });
  const std::size_t first = ran.err.find("HCCL_RDMA_TC");
  ASSERT_NE(first, std::string::npos);
  EXPECT_EQ(ran.err.rfind("HCCL_RDMA_TC"), first);
}

TEST_F(LinkVariables, OneRanksVariableSendsAllRanksToTheVendor) {
  const Ran ran = run_program({"{product: ascend-950, servers: [2]}", "PLAIT_MODE=auto", 2}, [] {
    if (std::string_view(std::getenv("RANK_ID")) == "1") setenv("HCCL_USE_NEW_SELECTOR", "1", 1);
    bench::run_members(0, [](const Member& member) { expect_right(member, {Op::allreduce, 100}); });
  });
  EXPECT_THAT(ran.err, testing::HasSubstr(
                           "rank 0 uses the vendor's library, as all ranks do, because of rank 1"));
}

}  // namespace
}  // namespace plait::npu

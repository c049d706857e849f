// The limits that a host puts on its own waits.
#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

double host_clock() {
  double seconds = 0;
  EXPECT_OK(PlaitSimGetTime(&seconds));
  return seconds;
}

TEST(HostTimeouts, NameTheCallAndTheLateRankAndLeaveTheWorkRunning) {
  run_ranks({}, [](Member& member) {
    const DeviceArray<float> values(16, 1);
    aclrtEvent event = nullptr;
    EXPECT_OK(aclrtCreateEvent(&event));
    EXPECT_OK(sum(member, values.get(), 16));
    EXPECT_OK(member.synchronize());
    if (member.rank == 1) {
      EXPECT_OK(PlaitSimSpendTime(600));
    }
    EXPECT_OK(sum(member, values.get(), 16));
    EXPECT_OK(aclrtRecordEvent(event, member.stream));
    if (member.rank == 0) {
      EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(member.stream, 100'000), 507046, "call 2");
      EXPECT_NEAR(host_clock(), 100, 0.01);
      EXPECT_REFUSED(aclrtSynchronizeEventWithTimeout(event, 100'000), 507047,
                     "rank 1 begins 600 s later");
      EXPECT_REFUSED(aclrtSynchronizeDeviceWithTimeout(100'000), 507046, "timeout of 100 s");
    }
    EXPECT_OK(aclrtSynchronizeStreamWithTimeout(member.stream, 301'000));
    EXPECT_NEAR(host_clock(), 600, 0.01);
    EXPECT_THAT(values.values(), testing::Each(4));
  });
}

TEST(HostTimeouts, TheShorterOfTheCallersAndHcclsEndsAWaitThatIsInVain) {
  for (const auto& [milliseconds, error] : {std::pair{300'000, 507046}, {3'000'000, 507048}}) {
    run_ranks({}, [&](Member& member) {
      const DeviceArray<float> values(16, 1);
      EXPECT_OK(sum(member, values.get(), 16));
      EXPECT_OK(member.synchronize());
      if (member.rank == 1) return;
      EXPECT_OK(sum(member, values.get(), 16));
      EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(member.stream, milliseconds), error,
                     "waits for rank 1");
    });
  }
}

TEST(HostTimeouts, ArePositiveOrAbsent) {
  run_program({}, [] {
    ASSERT_OK(aclrtSetDevice(0));
    EXPECT_OK(aclrtSynchronizeStreamWithTimeout(nullptr, -1));
    EXPECT_REFUSED(aclrtSynchronizeStreamWithTimeout(nullptr, 0), 107000, "positive");
    EXPECT_REFUSED(aclrtSynchronizeDeviceWithTimeout(-2), 107000, "positive");
  });
}

}  // namespace
}  // namespace plait::cann

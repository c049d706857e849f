// HcclCommDestroy from another thread, as a framework's watchdog calls it.
#include <hcomm_primitives.h>

#include <chrono>
#include <future>
#include <thread>

#include "backend_npu/job.hpp"

namespace {

thread_local std::function<void()> while_issuing;

}  // namespace

// The executable exports this function, so libhccl.so calls it in place of hcomm's as it begins to
// issue tasks.
int32_t HcommAcquireComm(const char* commId) {
  if (while_issuing) while_issuing();
  return reinterpret_cast<decltype(&HcommAcquireComm)>(plait::bench::need_symbol(__func__))(commId);
}

namespace plait::npu {
namespace {

using DestroyFromElsewhere = RunsJob;

TEST_F(DestroyFromElsewhere, IsPutOffWhileTasksAreIssued) {
  run_ranks({}, [](const Member& member) {
    HcclResult result = HCCL_SUCCESS;
    while_issuing = [&] {
      result =
          std::async(std::launch::async, PLAIT_CANN_FUNCTION(HcclCommDestroy), member.comm).get();
    };
    expect_right(member, {Op::allreduce, 10});
    while_issuing = nullptr;
    EXPECT_EQ(result, HCCL_E_AGAIN);
  });
}

TEST_F(DestroyFromElsewhere, EndsACallThatWaitsForItsPeers) {
  run_program({}, [] {
    std::array<std::int32_t, 2> devices{0, 1};
    std::array<HcclComm, 2> comms{};
    PLAIT_CANN(HcclCommInitAll, 2, devices.data(), comms.data());
    auto stuck = std::async(std::launch::async, [&] {
      PLAIT_CANN(aclrtSetDevice, 0);
      const bench::Handle stream = bench::create_stream();
      return PLAIT_CANN_FUNCTION(HcclBarrier)(comms[0], stream.get());
    });
    HcclResult result = HCCL_E_AGAIN;
    for (int attempt = 0; attempt < 100 && result == HCCL_E_AGAIN; ++attempt) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      result = PLAIT_CANN_FUNCTION(HcclCommDestroy)(comms[0]);
    }
    EXPECT_EQ(result, HCCL_SUCCESS);
    PLAIT_CANN(HcclCommDestroy, comms[1]);
    EXPECT_NE(stuck.get(), HCCL_SUCCESS);
  });
}

}  // namespace
}  // namespace plait::npu

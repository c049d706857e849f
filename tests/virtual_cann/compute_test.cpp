// What frameworks need of the runtime: compute operators, settings, and calls that fail by name.
#include "virtual_cann/runtime/compute.h"

#include <dlfcn.h>

#include "harness.hpp"

namespace plait::cann {
namespace {

const Job round_figures{
    "{product: atlas-800t-a2, servers: [2], compute: "
    "{tflops_16: 100, tflops_32: 10, memory: 500GB/s, kernel: 2us, issue: 0, "
    "memory_overlap: 0.5}}"};

PlaitSimOperand whole(const DeviceArray<float>& array, bool is_written) {
  return {array.get(), array.bytes(), 1, 0, is_written ? 1U : 0U};
}

aclError add_operator(aclrtStream stream, const PlaitSimOperand& operand, PlaitSimCost cost = {}) {
  return PlaitSimAddOperator(stream, "scale", &operand, 1, &cost);
}

double seconds_on_host() {
  double seconds = 0;
  EXPECT_OK(PlaitSimGetTime(&seconds));
  return seconds;
}

aclrtStream another_stream() {
  aclrtStream stream = nullptr;
  EXPECT_OK(aclrtCreateStream(&stream));
  return stream;
}

TEST(Compute, AnOperatorTakesTheLongerOfItsArithmeticAndItsTraffic) {
  run_program(round_figures, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const DeviceArray<float> data(4, 1);
    const auto microseconds = [&](PlaitSimCost cost) {
      return time_on(nullptr, [&] { EXPECT_OK(add_operator(nullptr, whole(data, true), cost)); });
    };
    EXPECT_NEAR(microseconds({1e10, 0, 1e6}), 2 + 100 + 0.5 * 2, 0.01);
    EXPECT_NEAR(microseconds({0, 1e10, 1e6}), 2 + 1000 + 0.5 * 2, 0.01);
    EXPECT_NEAR(microseconds({1e10, 0, 1e8}), 2 + 200 + 0.5 * 100, 0.01);
  });
}

TEST(Compute, CatchingUpBringsTheDataButTakesNoTime) {
  run_ranks(round_figures, [](Member& member) {
    const DeviceArray<float> data(4, static_cast<float>(member.rank + 1));
    ASSERT_OK(sum(member, data.get(), 4));
    const double before = seconds_on_host();
    ASSERT_OK(PlaitSimCatchUp(member.stream));
    void* view = nullptr;
    ASSERT_OK(PlaitSimViewMemory(data.get() + 3, sizeof(float), &view));
    EXPECT_EQ(*static_cast<float*>(view), 3);
    EXPECT_EQ(seconds_on_host(), before);
    ASSERT_OK(member.synchronize());
    EXPECT_GT(seconds_on_host(), before);
  });
}

TEST(Compute, CatchingUpDoesNotHideARace) {
  run_program(round_figures, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const DeviceArray<float> data(4, 1);
    aclrtStream side = another_stream();
    ASSERT_OK(aclrtMemsetAsync(data.get(), data.bytes(), 0, data.bytes(), side));
    ASSERT_OK(PlaitSimCatchUp(side));
    ASSERT_OK(add_operator(nullptr, whole(data, false)));
    EXPECT_REFUSED(aclrtSynchronizeStream(nullptr), ACL_ERROR_RT_INTERNAL_ERROR, "a read by scale");
  });
}

TEST(Compute, InterleavedRowsDoNotRace) {
  run_program(round_figures, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const DeviceArray<float> data(8, 1);
    ASSERT_OK(add_operator(nullptr, {data.get(), 4, 4, 8, 1}));
    ASSERT_OK(add_operator(another_stream(), {data.get() + 1, 4, 4, 8, 1}));
    EXPECT_OK(aclrtSynchronizeDevice());
    EXPECT_REFUSED(add_operator(nullptr, {data.get() + 2, 4, 4, 8, 1}), ACL_ERROR_RT_PARAM_INVALID,
                   "needs 36 bytes");
  });
}

TEST(Compute, APollInPassingDoesNotHoldUpTheHostButALoopOfPollsEnds) {
  run_program(round_figures, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const DeviceArray<float> data(4, 1);
    ASSERT_OK(add_operator(nullptr, whole(data, true), {1e14, 0, 0}));
    aclrtStreamStatus status{};
    ASSERT_OK(aclrtStreamQuery(nullptr, &status));
    EXPECT_EQ(status, ACL_STREAM_STATUS_NOT_READY);
    EXPECT_LT(seconds_on_host(), 0.001);
    for (int polls = 0; polls < 100 && status != ACL_STREAM_STATUS_COMPLETE; ++polls) {
      ASSERT_OK(aclrtStreamQuery(nullptr, &status));
    }
    EXPECT_NEAR(seconds_on_host(), 1, 0.001);
  });
}

TEST(Settings, TheTimeoutsLimitOperatorsAndWaitsForEvents) {
  run_program(round_figures, [] {
    ASSERT_OK(aclrtSetDevice(0));
    const DeviceArray<float> data(4, 1);
    const PlaitSimCost three_seconds{3e14, 0, 0};
    aclrtStream side = another_stream();
    aclrtEvent done = nullptr;
    ASSERT_OK(aclrtCreateEvent(&done));
    const auto wait_for_operator = [&](uint32_t limit) {
      EXPECT_OK(aclrtSetOpWaitTimeout(limit));
      EXPECT_OK(add_operator(side, whole(data, false), three_seconds));
      EXPECT_OK(aclrtRecordEvent(done, side));
      EXPECT_OK(aclrtStreamWaitEvent(nullptr, done));
      return aclrtSynchronizeStream(nullptr);
    };
    EXPECT_OK(wait_for_operator(4));
    EXPECT_REFUSED(wait_for_operator(2), ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, "aclrtSetOpWaitTimeout");

    ASSERT_OK(aclrtSetOpExecuteTimeOut(2));
    ASSERT_OK(add_operator(side, whole(data, false), three_seconds));
    EXPECT_REFUSED(aclrtSynchronizeStream(side), ACL_ERROR_RT_FFTS_PLUS_TIMEOUT,
                   "scale would take 3 s");
  });
}

TEST(Settings, AskingForTheDeviceBeforeOneIsSetLeavesNoMessage) {
  run_program({}, [] {
    int32_t device = -1;
    EXPECT_EQ(aclrtGetDevice(&device), ACL_ERROR_RT_CONTEXT_NULL);
    EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
  });
}

TEST(Settings, TheProcessAndAContextHaveTheirOwnParameters) {
  run_program({}, [] {
    ASSERT_OK(aclrtSetDevice(0));
    ASSERT_OK(aclrtCtxSetSysParamOpt(ACL_OPT_DETERMINISTIC, 1));
    int64_t value = -1;
    EXPECT_OK(aclrtCtxGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
    EXPECT_EQ(value, 1);
    EXPECT_OK(aclrtGetSysParamOpt(ACL_OPT_DETERMINISTIC, &value));
    EXPECT_EQ(value, 0);
  });
}

TEST(Settings, OnlyTheDevicesOfAServerArePeers) {
  run_program({"{product: atlas-800t-a2, servers: [2, 1]}"}, [] {
    int32_t can = -1;
    EXPECT_OK(aclrtDeviceCanAccessPeer(&can, 0, 1));
    EXPECT_EQ(can, 1);
    EXPECT_OK(aclrtDeviceCanAccessPeer(&can, 0, 2));
    EXPECT_EQ(can, 0);
    ASSERT_OK(aclrtSetDevice(0));
    EXPECT_REFUSED(aclrtDeviceEnablePeerAccess(2, 0), ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
                   "another server");
  });
}

TEST(Settings, WhatIsNotSimulatedFailsByName) {
  run_program({}, [] {
    for (const char* name : {"aclopCompileAndExecute", "rtKernelLaunch", "MsprofReportApi"}) {
      const auto function = reinterpret_cast<aclError (*)()>(dlsym(RTLD_DEFAULT, name));
      ASSERT_NE(function, nullptr) << name;
      EXPECT_REFUSED(function(), ACL_ERROR_RT_FEATURE_NOT_SUPPORT, name);
    }
  });
}

}  // namespace
}  // namespace plait::cann

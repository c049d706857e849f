// Our calls on the A2 host, beside others who use hcomm's dispatchers.
#include <hccl/hccl_res.h>
#include <hcomm_primitives.h>

#include <future>

#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using BatchedLaunch = RunsJob;

const Collective many_lanes{Op::allreduce, 100'000};
constexpr const char* four_a2_npus = "{product: atlas-800t-a2, servers: [4]}";

/// A custom operator that copies one word, in a batch or outside one. Returns whether it arrived.
bool custom_copy(const Member& member, bool in_batch) {
  std::array<char, COMM_NAME_MAX_LENGTH> name{};
  std::array<int, 2> words{7, 0};
  const bench::Handle memory = bench::allocate(sizeof words);
  int* const on_device = static_cast<int*>(memory.get());
  ThreadHandle thread = 0;
  PLAIT_CANN(aclrtMemcpy, on_device, sizeof words, words.data(), sizeof words,
             ACL_MEMCPY_HOST_TO_DEVICE);
  PLAIT_CANN(HcclGetCommName, member.comm, name.data());
  PLAIT_CANN(HcclThreadAcquireWithStream, member.comm, COMM_ENGINE_CPU_TS, member.stream, 1,
             &thread);
  PLAIT_CANN(HcommAcquireComm, name.data());
  if (in_batch) PLAIT_CANN(HcommBatchModeStart, "custom");
  PLAIT_CANN(HcommLocalCopyOnThread, thread, on_device + 1, on_device, sizeof(int));
  if (in_batch) PLAIT_CANN(HcommBatchModeEnd, "custom");
  PLAIT_CANN(HcommReleaseComm, name.data());
  member.synchronise();
  PLAIT_CANN(aclrtMemcpy, words.data(), sizeof words, on_device, sizeof words,
             ACL_MEMCPY_DEVICE_TO_HOST);
  return words[1] == 7;
}

class OnEachEngine : public RunsJob, public testing::WithParamInterface<const char*> {};

TEST_P(OnEachEngine, ACallSurvivesAnothersBatchAndLeavesNoneOpen) {
  run_ranks({four_a2_npus, fmt::format("PLAIT_ENGINE={}", GetParam())}, [](const Member& member) {
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(custom_copy(member, true));
      expect_right(member, many_lanes);
      EXPECT_TRUE(custom_copy(member, false));
    }
  });
}

TEST_P(OnEachEngine, AThreadGoesOnAfterAnotherHasDestroyedItsCommunicator) {
  run_ranks({four_a2_npus, fmt::format("PLAIT_ENGINE={}", GetParam())}, [](const Member& member) {
    const Member doomed = duplicate(member, 1);
    expect_right(doomed, many_lanes);
    std::async(std::launch::async, [&] { PLAIT_CANN(HcclCommDestroy, doomed.comm); }).get();
    expect_right(member, many_lanes);
  });
}

INSTANTIATE_TEST_SUITE_P(A2, OnEachEngine, testing::Values("host", "host_ts", "aicpu"),
                         [](const auto& engine) { return engine.param; });

TEST_F(BatchedLaunch, IsTheDefaultAndWaitsForEarlierWorkOnTheStream) {
  const Ran ran = run_ranks({four_a2_npus, "PLAIT_LOG=info"}, [](const Member& member) {
    const Trial first(member, many_lanes);
    const Trial second(member, {Op::alltoall, 5000});
    behind_held_stream(member, [&] {
      for (const Trial* trial : {&first, &second, &first}) trial->enqueue();
    });
    EXPECT_EQ(first.mismatch(), std::nullopt);
    EXPECT_EQ(second.mismatch(), std::nullopt);
  });
  EXPECT_THAT(ran.err, testing::HasSubstr(" on host: "));
  EXPECT_THAT(ran.err, testing::Not(testing::HasSubstr("several threads")));
}

TEST_F(BatchedLaunch, ServesSeveralCommunicatorsOnOneThread) {
  run_ranks({four_a2_npus}, [](const Member& member) {
    const std::array all{member, duplicate(member, 1), duplicate(member, 2)};
    for (const int turn : {0, 1, 2, 1, 0}) expect_right(all[turn], many_lanes);
    EXPECT_TRUE(custom_copy(all[2], true));
    for (const int made : {1, 2}) PLAIT_CANN(HcclCommDestroy, all[made].comm);
  });
}

TEST_F(BatchedLaunch, KeepsAGraphForCallsInPlaceAndOneForTheRest) {
  run_ranks({four_a2_npus}, [](const Member& member) {
    for (const bool in_place : {false, true, false, true}) {
      expect_right(member, {Op::allgather, 5000}, in_place);
    }
  });
}

TEST_F(BatchedLaunch, SurvivesTheBatchOfTheVendorsScatter) {
  const Job job{four_a2_npus, "HCCL_OP_EXPANSION_MODE=HOST PLAIT_ENGINE=host_ts"};
  run_ranks(job, [](const Member& member) {
    const bench::Handle memory = bench::allocate(64);
    const auto vendors_scatter = reinterpret_cast<decltype(&HcclScatter)>(
        dlsym(dlopen("libhccl_vendor.so", RTLD_LAZY), "HcclScatter"));
    expect_right(member, many_lanes);
    EXPECT_EQ(vendors_scatter(memory.get(), static_cast<char*>(memory.get()) + 32, 1,
                              HCCL_DATA_TYPE_INT32, 0, member.comm, member.stream),
              HCCL_SUCCESS);
    expect_right(member, many_lanes);
  });
}

TEST_F(BatchedLaunch, GivesWayWhereTheVendorsModeTurnsGraphsOff) {
  const Ran ran = run_ranks({four_a2_npus, "PLAIT_LOG=info HCCL_OP_EXPANSION_MODE=HOST_TS"},
                            [](const Member& member) { expect_right(member, many_lanes); });
  EXPECT_THAT(ran.err, testing::HasSubstr(" on host_ts: "));
}

/// The time for each task of an AllGather with more than a graph can hold, a task for each byte.
class LongCall : public RunsJob {
 protected:
  void expect_time_for_each_task(const char* algorithm, Seconds expected) {
    const Job job{
        "{product: atlas-800t-a2, servers: [1], engines: {host: {issue: 1us}, host_ts: {issue: "
        "6us}}}",
        fmt::format("PLAIT_PLUGINS='" STRESS_PLUGIN "' PLAIT_ALGO={}", algorithm)};
    run_ranks(job, [&](const Member& member) {
      constexpr Count tasks = 70'000;
      const Trial trial(member, {Op::allgather, tasks, DataType::int8});
      EXPECT_NEAR(trial.time(1) / tasks, expected, 0.02 * expected);
      EXPECT_EQ(trial.mismatch(), std::nullopt);
    });
  }
};

TEST_F(LongCall, TakesSeveralGraphsIfItsLanesJoin) {
  expect_time_for_each_task("joins-often", 1e-6);
}

TEST_F(LongCall, GoesOneByOneIfTheyNeverDo) { expect_time_for_each_task("joins-once", 6e-6); }

// Ten shapes of 30,000 tasks are more than the 2^18 that are cached.
TEST_F(BatchedLaunch, GoesOnWithUncachedGraphsOnceTheCacheIsFull) {
  const Job job{"{product: atlas-800t-a2, servers: [1]}",
                "PLAIT_PLUGINS='" STRESS_PLUGIN "' PLAIT_ALGO=joins-often"};
  const Ran ran = run_ranks(job, [](const Member& member) {
    for (Count bytes = 30'000; bytes < 30'010; ++bytes) {
      expect_right(member, {Op::allgather, bytes, DataType::int8});
    }
  });
  EXPECT_EQ(ran.err, "");
}

}  // namespace
}  // namespace plait::npu

// Any mix of our calls and the vendor's, enqueued while their stream stands still, ends with right
// data.
#include <hccl/hccl_res.h>
#include <plait_cann/simulator.h>

#include <deque>
#include <random>
#include <set>

#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

struct Mix {
  const char* name;
  const char* topology;
  const char* environment;
};

/// Ours and the vendor's in about equal parts: messages are always forwarded, and so are 64-bit
/// sums on the AICPU. Every rank draws the same.
Collective random_call(std::mt19937& random, int ranks) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const Count count = std::array<Count, 3>{1, 300, 40'000}[below(3)];
  const Rank root = below(ranks);
  switch (below(4)) {
    case 0: return {Op::allreduce, count, DataType::int64};
    case 1: return {.op = Op::sendrecv, .messages = {{root, (root + 1) % ranks, count}}};
    case 2: return {below(2) == 0 ? Op::broadcast : Op::scatter, count, DataType::fp32, {}, root};
    default:
      return {std::array{Op::allreduce, Op::allgather, Op::reduce_scatter, Op::alltoall}[below(4)],
              count};
  }
}

class MixedCalls : public RunsJob, public testing::WithParamInterface<Mix> {};

TEST_P(MixedCalls, EndWithRightData) {
  run_ranks({GetParam().topology, GetParam().environment}, [](const Member& member) {
    const std::array communicators{member, duplicate(member, 1)};
    for (const Member& one : communicators) expect_right(one, {Op::barrier});
    for (unsigned seed = 1; seed <= 4; ++seed) {
      SCOPED_TRACE(fmt::format("seed {}", seed));
      std::mt19937 random(seed);
      std::deque<Trial> trials;
      for (int call = 0; call < 12; ++call) {
        const Member& on = communicators[random() % 4 / 3];
        trials.emplace_back(on, random_call(random, member.ranks));
      }
      behind_held_stream(member, [&] {
        for (const Trial& trial : trials) trial.enqueue();
      });
      for (const Trial& trial : trials) EXPECT_EQ(trial.mismatch(), std::nullopt);
    }
    PLAIT_CANN(HcclCommDestroy, communicators[1].comm);
  });
}

constexpr const char* mixed_a2 = "{product: atlas-800t-a2, servers: [2, 2]}";
constexpr const char* mixed_a3 = "{product: atlas-800t-a3, servers: [2, 2], servers_per_pod: 1}";
constexpr const char* mixed_950 = "{product: ascend-950, servers: [2, 1]}";

INSTANTIATE_TEST_SUITE_P(
    Products, MixedCalls,
    testing::Values(
        Mix{"a2", mixed_a2, "PLAIT_MODE=plait"},
        Mix{"a2_auto", mixed_a2, "PLAIT_MODE=auto HCCL_OP_EXPANSION_MODE=HOST"},
        // Too few notifies to open every channel at the first collective.
        Mix{"a2_large",
            "{product: atlas-800t-a2, servers: [2, 2, 1], limits: {signals: 352, lanes: 8}}",
            "PLAIT_MODE=auto"},
        Mix{"a2_aiv", mixed_a2, "PLAIT_MODE=auto HCCL_OP_EXPANSION_MODE=AIV"},
        Mix{"a2_aicpu", mixed_a2, "PLAIT_ENGINE=aicpu HCCL_OP_EXPANSION_MODE=AI_CPU"},
        Mix{"a3", mixed_a3, "PLAIT_MODE=plait"}, Mix{"a3_auto", mixed_a3, "PLAIT_MODE=auto"},
        Mix{"a3_retry", mixed_a3, "PLAIT_MODE=plait HCCL_OP_RETRY_ENABLE=L1:1,L2:1"},
        Mix{"a3_auto_retry", mixed_a3, "PLAIT_MODE=auto HCCL_OP_RETRY_ENABLE=L1:1,L2:1"},
        Mix{"ascend950", mixed_950, "PLAIT_MODE=plait"},
        Mix{"ascend950_auto", mixed_950, "PLAIT_MODE=auto HCCL_OP_RETRY_ENABLE=L1:1"}),
    [](const auto& mix) { return mix.param.name; });

class OnTheAicpu : public RunsJob, public testing::WithParamInterface<const char*> {};

// Each has at least four tasks on its first queue, which holds 2,048.
TEST_P(OnTheAicpu, OurCallsPassEnoughOfTheVendorsToFillAQueue) {
  run_ranks({fmt::format("{{product: {}, servers: [2]}}", GetParam())}, [](const Member& member) {
    const Trial ours(member, {Op::allreduce, 300});
    const Trial theirs(member, {Op::allreduce, 300, DataType::int64});
    behind_held_stream(member, [&] {
      for (int round = 0; round < 2; ++round) {
        ours.enqueue();
        for (int call = 0; call < 520; ++call) theirs.enqueue();
      }
    });
    EXPECT_EQ(ours.mismatch(), std::nullopt);
    EXPECT_EQ(theirs.mismatch(), std::nullopt);
  });
}

// The ring first copies its input, slowly, so the stream begins to wait before any task does.
TEST_P(OnTheAicpu, ATimeoutNamesThePeer) {
  const Job job{fmt::format("{{product: {}, servers: [2], device: {{copy: 1MB/s}}}}", GetParam()),
                "HCCL_EXEC_TIMEOUT=10 PLAIT_ALGO=ring"};
  const Ran ran = run_ranks(job, [](const Member& member) {
    expect_right(member, {Op::barrier});
    const Trial trial(member, {Op::allreduce, 10'000});
    if (member.rank == 0) PLAIT_CANN(PlaitSimSpendTime, 100);
    trial.enqueue();
    EXPECT_NE(result_of([&] { member.synchronise(); }), ACL_SUCCESS);
  });
  EXPECT_THAT(ran.err, testing::HasSubstr("rank 1 waits for rank 0 in call 2"));
}

INSTANTIATE_TEST_SUITE_P(Products, OnTheAicpu, testing::Values("atlas-800t-a3", "ascend-950"),
                         [](const auto& product) { return product.index == 0 ? "a3" : "950"; });

using EachCall = RunsJob;

// The vendor's kernel gives 301 for that.
TEST_F(EachCall, OnThe950ReturnsAtOnceIfItsCommunicatorHasBeenSuspendedMeanwhile) {
  const Ran ran = run_ranks({"{product: ascend-950, servers: [2]}"}, [](const Member& member) {
    expect_right(member, {Op::barrier});
    ThreadHandle thread = 0;
    Member kernels = member;
    PLAIT_CANN(HcclThreadAcquire, member.comm, COMM_ENGINE_CPU, 1, 1, &thread);
    PLAIT_CANN(HcclThreadResGetInfo, member.comm, thread, THREAD_RES_TYPE_STREAM,
               sizeof kernels.stream, &kernels.stream);
    const auto call_then_suspend = [&] {
      PLAIT_CANN(HcclBarrier, member.comm, member.stream);
      PLAIT_CANN(HcclCommSuspend, member.comm);
    };
    EXPECT_NE(result_of([&] { behind_held_stream(kernels, call_then_suspend); }), ACL_SUCCESS);
  });
  EXPECT_THAT(ran.err, testing::HasSubstr("returned 301\n"));
}

TEST_F(EachCall, AddsNoLineToTheVendorsRunLog) {
  const Ran ran = run_ranks({.environment = "PLAIT_LOG=debug"}, [](const Member& member) {
    for (int call = 0; call < 20; ++call) expect_right(member, {Op::allreduce, 10});
  });
  EXPECT_EQ(occurrences(ran.err, "run log:"), 2) << "one for the first call of each rank";
}

TEST_F(EachCall, NoticesThatItsHandleIsAnotherCommunicatorsNow) {
  run_ranks({}, [](const Member& member) {
    std::array<std::uint32_t, 2> ranks{0, 1};
    std::set<HcclComm> handles;
    constexpr std::size_t rounds = 20;
    for (std::size_t round = 0; round < rounds; ++round) {
      HcclCommConfig config;
      HcclCommConfigInit(&config);
      HcclComm parent = member.comm;
      Member inner = member;
      ASSERT_EQ(PLAIT_HCOMM_FUNCTION(HcclCreateSubCommConfig)(&parent, 2, ranks.data(), 1,
                                                              member.rank, &config, &inner.comm),
                HCCL_SUCCESS);
      handles.insert(inner.comm);
      expect_right(inner, {Op::allreduce, 10});
      ASSERT_EQ(PLAIT_HCOMM_FUNCTION(HcclCommDestroy)(inner.comm), HCCL_SUCCESS);
    }
    EXPECT_LT(handles.size(), rounds) << "no handle was given out twice";
  });
}

}  // namespace
}  // namespace plait::npu

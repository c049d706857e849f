// Groups, streams, buffers and settings.
#include <dlfcn.h>
#include <plait_cann/simulator.h>

#include <barrier>
#include <deque>
#include <numeric>

#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using CallsThroughLibhccl = RunsJob;

/// As torch_npu does it, which leaves libhccl.so unaware.
void through_libhcomm(const char* function) {
  void* const library = dlopen("libhcomm.so", RTLD_LAZY | RTLD_NOLOAD);
  EXPECT_EQ(reinterpret_cast<HcclResult (*)()>(dlsym(library, function))(), HCCL_SUCCESS);
}

Collective message(Rank from, Rank to) {
  return {.op = Op::sendrecv, .messages = {{from, to, 5000}}};
}

TEST_F(CallsThroughLibhccl, AGroupedPeerMeetsAnUngroupedOne) {
  run_ranks({}, [](const Member& member) {
    for (const bool seen : {true, false}) {
      // Both send first, which only a group survives.
      const Trial out(member, message(member.rank, 1 - member.rank));
      const Trial in(member, message(1 - member.rank, member.rank));
      if (member.rank == 0) seen ? PLAIT_CANN(HcclGroupStart) : through_libhcomm("HcclGroupStart");
      out.enqueue();
      in.enqueue();
      if (member.rank == 0) seen ? PLAIT_CANN(HcclGroupEnd) : through_libhcomm("HcclGroupEnd");
      EXPECT_EQ(in.mismatch(), std::nullopt);
    }
  });
}

TEST_F(CallsThroughLibhccl, TheFirstCollectiveMayBeInAGroupOnOneRankOnly) {
  run_ranks({}, [](const Member& member) {
    const Trial trial(member, {Op::allreduce, 300});
    if (member.rank == 0) through_libhcomm("HcclGroupStart");
    trial.enqueue();
    if (member.rank == 0) through_libhcomm("HcclGroupEnd");
    EXPECT_EQ(trial.mismatch(), std::nullopt);
  });
}

TEST_F(CallsThroughLibhccl, ForwardedCollectivesKeepTheirPlaceInAGroup) {
  run_ranks({"{product: atlas-800t-a3, servers: [2]}"}, [](const Member& member) {
    const Trial theirs(member, {Op::allreduce, 300, DataType::int64});
    const Trial ours(member, {Op::allreduce, 300});
    if (member.rank == 0) through_libhcomm("HcclGroupStart");
    theirs.enqueue();
    ours.enqueue();
    if (member.rank == 0) through_libhcomm("HcclGroupEnd");
    EXPECT_EQ(theirs.mismatch(), std::nullopt);
    EXPECT_EQ(ours.mismatch(), std::nullopt);
  });
}

TEST_F(CallsThroughLibhccl, OurOwnSendRefusesAGroup) {
  run_ranks({.environment = "PLAIT_SEND_RECV=plait"}, [](const Member& member) {
    const Trial trial(member, message(0, 1));
    PLAIT_CANN(HcclGroupStart);
    EXPECT_EQ(result_of([&] { trial.enqueue(); }), HCCL_E_NOT_SUPPORT);
    PLAIT_CANN(HcclGroupEnd);
  });
}

TEST_F(CallsThroughLibhccl, OneThreadDrivesEveryDeviceInAGroup) {
  run_program({"{product: atlas-800t-a2, servers: [3]}"}, [] {
    std::array<std::int32_t, 3> devices{0, 1, 2};
    std::array<HcclComm, 3> comms{};
    PLAIT_CANN(aclInit, nullptr);
    PLAIT_CANN(HcclCommInitAll, 3, devices.data(), comms.data());
    std::vector<bench::Handle> streams;
    std::deque<Trial> trials;
    PLAIT_CANN(HcclGroupStart);
    for (const Rank rank : devices) {
      PLAIT_CANN(aclrtSetDevice, rank);
      const Member member{rank, 3, comms[rank], streams.emplace_back(bench::create_stream()).get()};
      trials.emplace_back(member, Collective{Op::allreduce, 50}).enqueue();
      trials.emplace_back(member, Collective{.op = Op::allgatherv, .counts = {4, 0, 9}}).enqueue();
    }
    PLAIT_CANN(HcclGroupEnd);
    for (std::size_t at = 0; at < trials.size(); ++at) {
      PLAIT_CANN(aclrtSetDevice, static_cast<int>(at / 2));
      EXPECT_EQ(trials[at].mismatch(), std::nullopt);
    }
  });
}

TEST_F(CallsThroughLibhccl, DisplacementsLeaveTheGapsAlone) {
  run_ranks({}, [](const Member& member) {
    std::array<std::int32_t, 8> values{};
    std::iota(values.begin(), values.end(), 10 * member.rank);
    const bench::Handle send = bench::allocate(sizeof values);
    const bench::Handle recv = bench::allocate(sizeof values);
    PLAIT_CANN(aclrtMemcpy, send.get(), sizeof values, values.data(), sizeof values,
               ACL_MEMCPY_HOST_TO_DEVICE);
    const std::array<std::uint64_t, 2> counts{2, 2};
    const std::array<std::uint64_t, 2> from{6, 1};
    const auto exchanged = [&](std::array<std::uint64_t, 2> to) {
      PLAIT_CANN(aclrtMemset, recv.get(), sizeof values, 0xFF, sizeof values);
      PLAIT_CANN(HcclAlltoAllV, send.get(), counts.data(), from.data(), HCCL_DATA_TYPE_INT32,
                 recv.get(), counts.data(), to.data(), HCCL_DATA_TYPE_INT32, member.comm,
                 member.stream);
      member.synchronise();
      PLAIT_CANN(aclrtMemcpy, values.data(), sizeof values, recv.get(), sizeof values,
                 ACL_MEMCPY_DEVICE_TO_HOST);
      return values;
    };
    const int first = member.rank == 0 ? 6 : 1;
    EXPECT_THAT(exchanged({5, 0}),
                testing::ElementsAre(first + 10, first + 11, -1, -1, -1, first, first + 1, -1));
    EXPECT_THAT(exchanged({1, 4}),
                testing::ElementsAre(-1, first, first + 1, -1, first + 10, first + 11, -1, -1));
  });
}

TEST_F(CallsThroughLibhccl, ARefusedCallLeavesTheCommunicatorSound) {
  run_ranks({}, [](const Member& member) {
    const auto all_reduce = PLAIT_CANN_FUNCTION(HcclAllReduce);
    const bench::Handle memory = bench::allocate(64);
    void* const buffer = memory.get();
    EXPECT_EQ(
        all_reduce(nullptr, nullptr, 0, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, nullptr, nullptr),
        HCCL_SUCCESS);
    EXPECT_EQ(
        all_reduce(buffer, buffer, 1, HCCL_DATA_TYPE_FP32, HCCL_REDUCE_SUM, member.comm, nullptr),
        HCCL_E_PTR);
    EXPECT_EQ(all_reduce(buffer, buffer, 1, HCCL_DATA_TYPE_FP64, HCCL_REDUCE_SUM, member.comm,
                         member.stream),
              HCCL_E_NOT_SUPPORT);
    expect_right(member, {Op::allreduce, 10});
  });
}

TEST_F(CallsThroughLibhccl, TheFirstCollectiveDoesNotWaitForItsStream) {
  run_ranks({}, [](const Member& member) {
    const Trial trial(member, {Op::allreduce, 10});
    behind_held_stream(member, [&] { trial.enqueue(); });
    EXPECT_EQ(trial.mismatch(), std::nullopt);
  });
}

TEST_F(CallsThroughLibhccl, AHostReductionSpansSeveralPieces) {
  run_ranks({}, [](const Member& member) {
    expect_right(member, {Op::allreduce, 600'001, DataType::int64});
  });
}

TEST_F(CallsThroughLibhccl, SubCommunicatorsHaveTheirOwnConfig) {
  const Ran ran = run_ranks({"{product: atlas-800t-a2, servers: [3]}"}, [](const Member& member) {
    std::array<std::uint32_t, 2> ranks{2, 0};
    if (member.rank == 1) return;
    for (const std::uint64_t id : {1, 2}) {
      HcclCommConfig config;
      HcclCommConfigInit(&config);
      config.hcclDeterministic = id == 1 && member.rank == 0 ? 2 : 0;
      HcclComm parent = member.comm;
      Member inner{member.rank == 2 ? 0 : 1, 2, nullptr, member.stream};
      PLAIT_CANN(HcclCreateSubCommConfig, &parent, 2, ranks.data(), id, inner.rank, &config,
                 &inner.comm);
      EXPECT_EQ(result_of([&] { expect_right(inner, {Op::allgather, 33}); }),
                id == 1 ? HCCL_E_PARA : HCCL_SUCCESS);
      PLAIT_CANN(HcclCommDestroy, inner.comm);
    }
  });
  EXPECT_THAT(ran.err, testing::HasSubstr("but 'strict' on rank 1"));
}

TEST_F(CallsThroughLibhccl, ASubCommunicatorKeepsItsConfigWithinAGroup) {
  run_ranks({}, [](const Member& member) {
    std::array<std::uint32_t, 2> ranks{0, 1};
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclDeterministic = member.rank;
    HcclComm parent = member.comm;
    Member inner = member;
    through_libhcomm("HcclGroupStart");
    PLAIT_CANN(HcclCreateSubCommConfig, &parent, 2, ranks.data(), 1, inner.rank, &config,
               &inner.comm);
    through_libhcomm("HcclGroupEnd");
    EXPECT_EQ(result_of([&] { expect_right(inner, {Op::allgather, 33}); }), HCCL_E_PARA);
    PLAIT_CANN(HcclCommDestroy, inner.comm);
  });
}

TEST_F(CallsThroughLibhccl, ALaterHcclSetConfigOutranksTheConfig) {
  const Job job{"{product: atlas-800t-a2, servers: [3]}", "PLAIT_LOG=info"};
  const Ran ran = run_program(job, [] {
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclDeterministic = 0;
    std::barrier all(3);
    const auto body = [&](const Member& member) {
      all.arrive_and_wait();
      PLAIT_CANN(HcclSetConfig, HCCL_DETERMINISTIC, {.value = 2});
      expect_right(member, {Op::allreduce, 10});
    };
    bench::run_members(0, body, &config);
  });
  EXPECT_THAT(ran.err, testing::HasSubstr("HCCL_DETERMINISTIC is strict"));
}

// Ranks 0 and 1 have used the communicator before the change, and rank 2 has not.
TEST_F(CallsThroughLibhccl, SettingsAreComparedAsTheyAreAtTheFirstCollective) {
  std::barrier all(3);
  run_ranks({"{product: atlas-800t-a2, servers: [3]}"}, [&](const Member& member) {
    expect_right(member, message(0, 1));
    all.arrive_and_wait();
    PLAIT_CANN(HcclSetConfig, HCCL_DETERMINISTIC, {.value = 1});
    expect_right(member, {Op::allreduce, 10});
  });
}

TEST_F(CallsThroughLibhccl, AConfigsTimeoutBoundsEveryWait) {
  const auto with_late_root = [](const Member& member) {
    for (const double delay : {0.0, 9.0, 11.0}) {
      const Trial trial(member, {Op::broadcast, 10});
      if (member.rank == 0) PLAIT_CANN(PlaitSimSpendTime, delay);
      trial.enqueue();
      const int result = result_of([&] { member.synchronise(); });
      if (member.rank == 0) continue;
      EXPECT_EQ(result == ACL_SUCCESS, delay < 10) << delay;
    }
  };
  run_program({}, [&] {
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclExecTimeOut = 10;
    bench::run_members(0, with_late_root, &config);
  });
}

TEST_F(CallsThroughLibhccl, RoceDoesNotReduceInSaturationMode) {
  run_ranks({"{product: atlas-800t-a2, servers: [1, 1]}"}, [](const Member& member) {
    for (const auto mode : {ACL_RT_OVERFLOW_MODE_INFNAN, ACL_RT_OVERFLOW_MODE_SATURATION}) {
      PLAIT_CANN(aclrtSetDeviceSatMode, mode);
      expect_right(member, {Op::allreduce, 4'000'000});
    }
  });
}

TEST_F(CallsThroughLibhccl, ProgramsInFlightOutliveAFullCache) {
  const Job job{"{product: ascend-950, servers: [2]}", "PLAIT_LOG=info"};
  const Ran ran = run_ranks(job, [](const Member& member) {
    const Trial trial(member, {Op::allgather, 123});
    // Empty items make each of these calls a large and new entry, and cost the device nothing.
    std::vector<HcclSendRecvItem> items(600'000);
    for (int round = 0; round < 2; ++round) {
      trial.enqueue();
      for (int call = 0; call < 4; ++call) {
        items.pop_back();
        PLAIT_CANN(HcclBatchSendRecv, items.data(), items.size(), member.comm, member.stream);
      }
      EXPECT_EQ(trial.mismatch(), std::nullopt);
    }
    trial.enqueue();
    EXPECT_EQ(trial.mismatch(), std::nullopt);
  });
  const std::string planned = "rank 0: HcclAllGather of 984 bytes runs";
  EXPECT_NE(ran.err.find(planned), ran.err.rfind(planned)) << "the cache never filled";
}

}  // namespace
}  // namespace plait::npu

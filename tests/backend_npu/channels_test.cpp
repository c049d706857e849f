// Finding the layout and opening channels, where the hardware says or gives less than we would
// like.
#include <hccl/hccl_res.h>

#include "backend_npu/job.hpp"

namespace plait::npu {
namespace {

using testing::HasSubstr;
using testing::Not;

using Channels = RunsJob;

/// Leaves the member's device that many of its notifies.
void use_up_notifies(const Member& member, std::uint32_t all, std::uint32_t left) {
  ThreadHandle thread = 0;
  PLAIT_CANN(HcclThreadAcquire, member.comm, COMM_ENGINE_CPU_TS, 1, all - left, &thread);
}

TEST_F(Channels, ThatOneRankCannotOpenSendAllRanksToTheVendor) {
  const Job job{"{product: atlas-800t-a2, servers: [3, 2]}",
                "PLAIT_MODE=auto PLAIT_ALGO=ring PLAIT_LOG=info", 5};
  const Ran ran = run_ranks(job, [](const Member& member) {
    if (member.rank == 3) use_up_notifies(member, 8192, 2);
    expect_right(member, {Op::allreduce, 1000});
    expect_right(member, {Op::allgather, 1000});
  });
  EXPECT_EQ(occurrences(ran.err, "as all ranks do: a channel does not open"), 5);
  EXPECT_THAT(ran.err, Not(HasSubstr("bytes runs")));
}

// With so few notifies, eight ranks are too many to open every channel in advance. Rank 3 opens
// four, of three notifies each: to rank 2 in its server, 4 in the ring, and 1 and 5 on its rail.
class LargeCommunicator : public RunsJob {
 protected:
  std::string log_with_notifies_left(std::uint32_t left) {
    const Job job{
        "{product: atlas-800t-a2, servers: [2, 2, 2, 2], limits: {signals: 256, lanes: 2}}",
        "PLAIT_MODE=auto PLAIT_ALGO=ring PLAIT_LOG=info"};
    return run_ranks(job,
                     [&](const Member& member) {
                       if (member.rank == 3) use_up_notifies(member, 256, left);
                       const Trial first(member, {Op::allreduce, 1000});
                       behind_held_stream(member, [&] { first.enqueue(); });
                       EXPECT_EQ(first.mismatch(), std::nullopt);
                     })
        .err;
  }
};

TEST_F(LargeCommunicator, OpensChannelsOnlyToItsNeighbours) {
  EXPECT_EQ(occurrences(log_with_notifies_left(16), "bytes runs ring"), 8);
}

TEST_F(LargeCommunicator, GoesToTheVendorIfOneOfThoseDoesNotOpen) {
  EXPECT_EQ(occurrences(log_with_notifies_left(11), "a channel does not open"), 8);
}

TEST_F(Channels, ThatCannotBeOpenedAreAnErrorWhereOnlyPlaitIsAskedFor) {
  run_ranks({}, [](const Member& member) {
    if (member.rank == 0) use_up_notifies(member, 8192, 2);
    EXPECT_EQ(result_of([&] { expect_right(member, {Op::allreduce, 10}); }),
              member.rank == 0 ? HCCL_E_UNAVAIL : HCCL_E_TIMEOUT);
  });
}

TEST_F(Channels, BetweenSuperPodsOfThe950AreTheVendors) {
  const Job job{"{product: ascend-950, servers: [2, 1], servers_per_pod: 1}", "PLAIT_LOG=info"};
  const Ran ran =
      run_ranks(job, [](const Member& member) { expect_right(member, {Op::allreduce, 1000}); });
  EXPECT_THAT(ran.err, HasSubstr("no link that the AICPU can use joins ranks 0 and 2"));
  EXPECT_THAT(ran.err, Not(HasSubstr("bytes runs")));
}

// The row applies only if the servers are found to hold three ranks and then one.
TEST_F(Channels, The950sRanksTellEachOtherWhereTheyAre) {
  write(
      "table.yaml",
      "{version: 1, communicators: [{product: ascend-950, servers: [3, 1], rows: [{op: allreduce, "
      "from: 0 B, to: 1 GiB, algorithm: star}]}]}");
  const Job job{"{product: ascend-950, servers: [3, 1]}",
                "PLAIT_LOG=info PLAIT_TUNING_FILE=table.yaml"};
  const Ran ran = run_ranks(job, [](const Member& member) {
    expect_right(member, {Op::allreduce, 1000});
    // Here the servers' ranks interleave.
    std::array<std::uint32_t, 4> order{0, 3, 1, 2};
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    HcclComm parent = member.comm;
    Member inner = member;
    inner.rank = static_cast<Rank>(std::ranges::find(order, member.rank) - order.begin());
    PLAIT_CANN(HcclCreateSubCommConfig, &parent, 4, order.data(), 1, inner.rank, &config,
               &inner.comm);
    expect_right(inner, {Op::allreduce, 1000});
    PLAIT_CANN(HcclCommDestroy, inner.comm);
  });
  EXPECT_EQ(occurrences(ran.err, "runs star on aicpu: line 1 of the tuning table"), 2 * 4);
}

Job with_signal(const char* topology, int signal) {
  return {topology, fmt::format("PLAIT_PLUGINS='" STRESS_PLUGIN "' PLAIT_ALGO=signal-{} "
                                "PLAIT_LOG=info",
                                signal)};
}

void meet_at_barrier(const Member& member) { expect_right(member, {Op::barrier}); }

constexpr const char* a3_pods = "{product: atlas-800t-a3, servers: [1, 1], servers_per_pod: 1}";

TEST_F(Channels, APluginGets21SignalsBetweenSuperPodsOfA3) {
  EXPECT_THAT(run_ranks(with_signal(a3_pods, 20), meet_at_barrier).err,
              HasSubstr("runs signal-20"));
}

TEST_F(Channels, APluginThatNeedsMoreIsToldSo) {
  const Ran ran = run_ranks(with_signal(a3_pods, 40), [](const Member& member) {
    EXPECT_EQ(result_of([&] { meet_at_barrier(member); }), HCCL_E_NOT_SUPPORT);
  });
  EXPECT_THAT(ran.err,
              HasSubstr("signal 40 of the channel from rank 0 to rank 1, which has only 21"));
}

TEST_F(Channels, APluginOnThe950GetsItsSignalsAheadOfTheVendor) {
  const Ran ran =
      run_ranks(with_signal("{product: ascend-950, servers: [3]}", 40), meet_at_barrier);
  EXPECT_THAT(ran.err, HasSubstr("runs signal-40"));
}

TEST_F(Channels, OnThe950AllRanksKnowThatAnEarlierSendLeftAPluginFewSignals) {
  run_ranks(with_signal("{product: ascend-950, servers: [3]}", 40), [](const Member& member) {
    expect_right(member, {.op = Op::sendrecv, .messages = {{0, 1, 10}}});
    EXPECT_EQ(result_of([&] { meet_at_barrier(member); }), HCCL_E_NOT_SUPPORT);
  });
}

}  // namespace
}  // namespace plait::npu

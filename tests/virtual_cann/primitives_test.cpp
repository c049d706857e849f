// The rules for the primitives of the host, including those that the hardware breaks silently.
#include "virtual_cann/custom_operator.hpp"

namespace plait::cann {
namespace {

constexpr const char* over_roce = "{product: atlas-800t-a2, servers: [1, 1]}";

void run_operator(const char* topology, const std::function<void(CustomOperator&)>& body) {
  run_ranks({topology, {{"HCCL_BUFFSIZE", "1"}}}, [&](Member& member) {
    CustomOperator op(member, COMM_ENGINE_CPU_TS);
    ASSERT_OK(HcommAcquireComm(op.name.data()));
    body(op);
  });
}

void expect_finding(const CustomOperator& op, const char* text) {
  EXPECT_OK(HcommReleaseComm(op.name.data()));
  EXPECT_NE(op.synchronize(), ACL_SUCCESS);
  EXPECT_THAT(recent_error(), testing::HasSubstr(text));
}

TEST(Primitives, ExchangeDataOverEitherLink) {
  for (const char* topology : {two_npus, over_roce}) {
    run_operator(topology, [](CustomOperator& op) {
      const DeviceArray<float> data(2, static_cast<float>(op.rank + 1));
      EXPECT_OK(HcommLocalCopyOnThread(op.main, op.own, data.get(), 4));
      op.meet(op.main, 0);
      EXPECT_OK(HcommWriteOnThread(op.main, op.channel, op.remote + 4, op.own, 4));
      op.meet(op.main, 1);
      op.meet(op.main, 2);
      EXPECT_OK(HcommLocalCopyOnThread(op.main, data.get(), op.own + 4, 8));
      EXPECT_OK(HcommReleaseComm(op.name.data()));
      EXPECT_OK(op.synchronize());
      // Nobody has written the second element, so it is still poisoned.
      EXPECT_THAT(data.values(), testing::ElementsAre(2 - op.rank, testing::IsNan()));
    });
  }
}

TEST(Primitives, RefuseBadArguments) {
  run_operator(two_npus, [](CustomOperator& op) {
    const auto reduce = [&](char* to, HcommDataType type, HcommReduceOp reduction) {
      return HcommLocalReduceOnThread(op.main, to, op.own + 64, 1, type, reduction);
    };
    char on_host = 0;
    EXPECT_REFUSED(HcommLocalCopyOnThread(0, op.own, op.own + 8, 8), HCCL_E_PTR, "thread is null");
    EXPECT_REFUSED(HcommLocalCopyOnThread(op.main, nullptr, op.own, 8), HCCL_E_PTR, "null");
    EXPECT_REFUSED(HcommLocalCopyOnThread(op.main, op.own, &on_host, 1), HCCL_E_PARA,
                   "not device memory");
    EXPECT_REFUSED(reduce(op.own, HCOMM_DATA_TYPE_INT64, HCOMM_REDUCE_SUM), HCCL_E_PARA,
                   "sum of int64");
    EXPECT_REFUSED(reduce(op.own, HCOMM_DATA_TYPE_FP32, HCOMM_REDUCE_PROD), HCCL_E_PARA,
                   "prod of fp32");
    EXPECT_REFUSED(reduce(op.own + 2, HCOMM_DATA_TYPE_FP32, HCOMM_REDUCE_SUM), HCCL_E_PARA,
                   "not aligned");
    EXPECT_REFUSED(HcommChannelNotifyRecordOnThread(op.main, op.channel, 3), HCCL_E_INTERNAL,
                   "no notify 3");
    EXPECT_REFUSED(HcommThreadNotifyWaitOnThread(op.main, 1, wait_limit), HCCL_E_PTR,
                   "no notify 1");
    EXPECT_REFUSED(HcommWriteOnThread(op.main, op.channel, op.own, op.own, 8), HCCL_E_PARA,
                   "for this channel");
    EXPECT_REFUSED(HcommWriteWithNotifyOnThread(op.main, op.channel, op.remote, op.own, 8, 0),
                   HCCL_E_NOT_SUPPORT, "950");
  });
}

TEST(Primitives, Report7AWritePastTheBufferGivesBothSizes) {
  run_operator(two_npus, [](CustomOperator& op) {
    EXPECT_REFUSED(HcommWriteOnThread(op.main, op.channel, op.remote, device_bytes(3 * mebibyte),
                                      3 * mebibyte),
                   HCCL_E_PARA,
                   "needs 3145728 bytes of the HCCL buffer of rank " + std::to_string(1 - op.rank) +
                       ", which has 2097152");
  });
}

TEST(Primitives, RoceHasItsOwnRules) {
  run_operator(over_roce, [](CustomOperator& op) {
    EXPECT_REFUSED(HcommReadOnThread(op.main, op.channel, op.own, op.remote, 8), HCCL_E_NOT_SUPPORT,
                   "no reads");
    EXPECT_REFUSED(HcommWriteOnThread(op.main, op.channel, op.remote, device_bytes(8), 8),
                   HCCL_E_PARA, "own HCCL buffer");
    EXPECT_OK(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION));
    EXPECT_REFUSED(HcommWriteReduceOnThread(op.main, op.channel, op.remote, op.own, 1,
                                            HCOMM_DATA_TYPE_FP32, HCOMM_REDUCE_SUM),
                   HCCL_E_NOT_SUPPORT, "INF/NaN");
  });
}

TEST(Primitives, ARoceSourceMustStayUntilItIsAcknowledged) {
  run_operator(over_roce, [](CustomOperator& op) {
    op.meet(op.main, 0);
    EXPECT_OK(HcommWriteOnThread(op.main, op.channel, op.remote + 8, op.own, 8));
    EXPECT_OK(HcommLocalCopyOnThread(op.main, op.own, op.own + 16, 8));
    op.meet(op.main, 1);
    op.meet(op.main, 2);
    expect_finding(op, "bytes [0, 8) of the HCCL buffer");
  });
}

TEST(Primitives, ASecondRecordWithNoAcknowledgementIsLost) {
  run_operator(two_npus, [](CustomOperator& op) {
    op.record(op.main, 0);
    op.record(op.main, 0);
    op.wait(op.main, 0);
    op.wait(op.main, 0);
    expect_finding(op, "notify 0 of the channel");
  });
}

TEST(Primitives, AWaitThatNobodyAnswersFailsAtTheSynchronisation) {
  run_operator(two_npus, [](CustomOperator& op) {
    if (op.rank == 1) return;
    op.wait(op.main, 2);
    expect_finding(op, "rank 0 waits on stream 0 for rank 1 to record notify 2");
  });
}

TEST(Primitives, ANotifyThatIsLeftSetFailsTheLastDestroy) {
  std::array<int, 2> results{};
  run_program({}, [&] {
    with_communicator([&](Member& member) {
      const CustomOperator op(member, COMM_ENGINE_CPU_TS);
      EXPECT_OK(HcommAcquireComm(op.name.data()));
      op.record(op.main, 1);
      EXPECT_OK(HcommReleaseComm(op.name.data()));
      EXPECT_OK(op.synchronize());
      results[op.rank] = HcclCommDestroy(std::exchange(member.comm, nullptr));
    });
    EXPECT_THAT(results, testing::UnorderedElementsAre(HCCL_SUCCESS, HCCL_E_INTERNAL));
  });
}

TEST(Primitives, NeedAnAcquireAndThreadsThatAreForkedAndJoined) {
  run_operator(two_npus, [](CustomOperator& op) {
    const auto copy_on = [&](ThreadHandle thread) {
      return HcommLocalCopyOnThread(thread, op.own, op.own + 8, 8);
    };
    EXPECT_REFUSED(HcommBatchModeEnd("tag"), HCCL_E_INTERNAL, "has not started");
    EXPECT_OK(copy_on(op.helper));
    EXPECT_REFUSED(HcommReleaseComm(op.name.data()), HCCL_E_INTERNAL, "not forked");
    EXPECT_REFUSED(copy_on(op.main), HCCL_E_INTERNAL, "HcommAcquireComm");

    EXPECT_OK(HcommAcquireComm(op.name.data()));
    EXPECT_OK(HcommThreadNotifyRecordOnThread(op.main, op.helper, 0));
    EXPECT_OK(HcommThreadNotifyWaitOnThread(op.helper, 0, wait_limit));
    EXPECT_REFUSED(HcommReleaseComm(op.name.data()), HCCL_E_INTERNAL, "not joined");
    EXPECT_OK(op.synchronize());
  });
}

TEST(Channels, RefuseBadDescriptorsAndEndsThatDisagree) {
  run_ranks({}, [](Member& member) {
    const auto acquire = [&](const std::function<void(HcclChannelDesc&)>& spoil,
                             uint32_t copies = 1) {
      std::vector<HcclChannelDesc> wanted(copies, channel_to_peer(member, 2));
      std::vector<ChannelHandle> channels(copies);
      spoil(wanted[0]);
      return HcclChannelAcquire(member.comm, COMM_ENGINE_CPU_TS, wanted.data(), copies,
                                channels.data());
    };
    EXPECT_REFUSED(acquire([](auto& it) { it.header.magicWord = 0; }), HCCL_E_PARA,
                   "HcclChannelDescInit");
    EXPECT_REFUSED(acquire([&](auto& it) { it.remoteRank = member.rank; }), HCCL_E_PARA,
                   "no channel to rank");
    EXPECT_REFUSED(acquire([](auto& it) { it.notifyNum = 65; }), HCCL_E_PARA, "at most 64");
    EXPECT_REFUSED(acquire([](auto& it) { it.channelProtocol = COMM_PROTOCOL_ROCE; }), HCCL_E_PARA,
                   "joined by hccs");
    EXPECT_REFUSED(acquire([](auto&) {}, 2), HCCL_E_PARA, "listed twice");
    EXPECT_REFUSED(acquire([&](auto& it) { it.notifyNum += member.rank; }), HCCL_E_PARA,
                   "disagree");
  });
}

TEST(Channels, KeepTheirFirstNotifiesAndThreadsHaveABudget) {
  run_operator(two_npus, [](CustomOperator& op) {
    const HcclChannelDesc more = channel_to_peer(op, 8);
    ChannelHandle again = 0;
    EXPECT_OK(HcclChannelAcquire(op.comm, COMM_ENGINE_CPU_TS, &more, 1, &again));
    EXPECT_EQ(again, op.channel);
    EXPECT_REFUSED(HcommChannelNotifyRecordOnThread(op.main, again, 7), HCCL_E_INTERNAL,
                   "has 3 notifies");

    std::vector<ThreadHandle> threads(2000);
    EXPECT_REFUSED(HcclThreadAcquire(op.comm, COMM_ENGINE_CPU_TS, 0, 1, threads.data()),
                   HCCL_E_PARA, "no threads");
    EXPECT_REFUSED(HcclThreadAcquire(op.comm, COMM_ENGINE_CPU_TS, 1, 8192, threads.data()),
                   HCCL_E_UNAVAIL, "notifies left");
    EXPECT_REFUSED(HcclThreadAcquire(op.comm, COMM_ENGINE_CPU_TS, 2000, 0, threads.data()),
                   HCCL_E_UNAVAIL, "1984");
  });
}

TEST(Channels, OverRoceTheAicpuHasRoomFor21Notifies) {
  const char* two_pods = "{product: atlas-800t-a3, servers: [1, 1], servers_per_pod: 1}";
  // With two queue pairs, 3 + 2 * (9 + 1) fit into 24.
  for (const auto& [queue_pairs, most] : {std::pair{"1", 21U}, {"2", 9U}}) {
    run_ranks({two_pods, {{"HCCL_RDMA_QPS_PER_CONNECTION", queue_pairs}}}, [&](Member& member) {
      const auto acquire = [&](uint32_t notifies) {
        const HcclChannelDesc wanted = channel_to_peer(member, notifies);
        ChannelHandle channel = 0;
        return HcclChannelAcquire(member.comm, COMM_ENGINE_AICPU_TS, &wanted, 1, &channel);
      };
      EXPECT_REFUSED(acquire(most + 1), HCCL_E_INTERNAL, "at most " + std::to_string(most));
      EXPECT_OK(acquire(most));
    });
  }
}

TEST(Channels, WhenOneEndFailsTheOtherTimesOutAndTheCommunicatorGoesOn) {
  run_ranks({}, [](Member& member) {
    ThreadHandle greedy = 0;
    if (member.rank == 0) {
      EXPECT_OK(HcclThreadAcquire(member.comm, COMM_ENGINE_CPU_TS, 1, 8190, &greedy));
    }
    const HcclChannelDesc wanted = channel_to_peer(member, 3);
    ChannelHandle channel = 0;
    EXPECT_EQ(HcclChannelAcquire(member.comm, COMM_ENGINE_CPU_TS, &wanted, 1, &channel),
              member.rank == 0 ? HCCL_E_UNAVAIL : HCCL_E_TIMEOUT);
    HcclResult health = HCCL_E_RESERVED;
    EXPECT_OK(HcclGetCommAsyncError(member.comm, &health));
    EXPECT_EQ(health, HCCL_SUCCESS);
  });
}

TEST(Products, WithoutAHostDataPlaneSaySo) {
  run_ranks({"{product: atlas-800, servers: [2]}"}, [](Member& member) {
    ThreadHandle thread = 0;
    EXPECT_REFUSED(HcclThreadAcquire(member.comm, COMM_ENGINE_CPU_TS, 1, 1, &thread),
                   HCCL_E_NOT_SUPPORT, "910");
  });
  run_ranks({"{product: ascend-950, servers: [2]}"}, [](Member& member) {
    const CustomOperator op(member, COMM_ENGINE_AICPU_TS);
    EXPECT_REFUSED(HcommLocalCopyOnThread(op.main, op.own, op.own + 8, 8), HCCL_E_NOT_SUPPORT,
                   "only a kernel");
    EXPECT_REFUSED(HcommLocalCopyOnThread(op.helper, op.own, op.own + 8, 8), HCCL_E_PARA,
                   "for a kernel");
  });
}

}  // namespace
}  // namespace plait::cann

// Every mismatch and hang is reported, whether Plait or the vendor's operators serve the calls.
#include <fmt/core.h>

#include <array>
#include <barrier>
#include <chrono>
#include <optional>
#include <thread>

#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

using namespace std::chrono_literals;

class Diagnosis : public testing::TestWithParam<const char*> {
 protected:
  static Job job(const std::string& topology, std::map<std::string, std::string> environment = {}) {
    environment["PLAIT_MODE"] = GetParam();
    return {topology, environment};
  }

  // A call that is blocked on its links may learn of the failure too. The stream always does.
  static void expect_stream_fails(const Member& member, const std::string& text) {
    EXPECT_NE(member.synchronize(), ACL_SUCCESS);
    EXPECT_THAT(recent_error(), testing::HasSubstr(text)) << "on rank " << member.rank;
    HcclResult error = HCCL_SUCCESS;
    EXPECT_OK(HcclGetCommAsyncError(member.comm, &error));
    EXPECT_EQ(error, HCCL_E_REMOTE);
  }

  static void warm_up(const Member& member) {
    EXPECT_OK(sum(member, device_bytes(4), 1));
    EXPECT_OK(member.synchronize());
  }
};
INSTANTIATE_TEST_SUITE_P(Modes, Diagnosis, testing::Values("plait", "vendor"),
                         [](const auto& mode) { return mode.param; });

TEST_P(Diagnosis, Report1ATypeThatDiffersInALaterCall) {
  run_ranks(job(four_npus), [](Member& member) {
    void* data = device_bytes(64);
    const auto reduce = [&](HcclDataType type) {
      return HcclReduce(data, data, 16, type, HCCL_REDUCE_SUM, 0, member.comm, member.stream);
    };
    EXPECT_OK(reduce(HCCL_DATA_TYPE_FP32));
    EXPECT_OK(member.synchronize());
    reduce(member.rank == 0 ? HCCL_DATA_TYPE_FP32 : HCCL_DATA_TYPE_INT32);
    expect_stream_fails(member,
                        "in call 2 on communicator 'group_0_0', the ranks disagree on the data "
                        "type: fp32 on rank 0; int32 on ranks 1-3");
  });
}

TEST_P(Diagnosis, Report2ACountThatDiffersWritesNothing) {
  run_ranks(job("product: atlas-800t-a2"), [](Member& member) {
    const std::size_t count = member.rank == 5 ? 8320 : 16512;
    const DeviceArray<float> data(count, 1);
    sum(member, data.get(), count);
    expect_stream_fails(member, "the count: 16512 on ranks 0-4,6-7; 8320 on rank 5");
    EXPECT_THAT(data.values(), testing::Each(1));
  });
}

TEST_P(Diagnosis, Report2EveryOtherParameterIsCompared) {
  using Call = std::function<void(const Member&, void*, void*)>;
  const std::vector<std::pair<std::string, Call>> cases{
      {"the operator: allreduce on rank 0; allgather on rank 1",
       [](const Member& at, void* in, void* out) {
         at.rank == 0 ? sum(at, in, 4)
                      : HcclAllGather(in, out, 4, HCCL_DATA_TYPE_FP32, at.comm, at.stream);
       }},
      {"the reduction: sum on rank 0; max on rank 1",
       [](const Member& at, void* in, void* out) {
         HcclAllReduce(in, out, 4, HCCL_DATA_TYPE_FP32,
                       at.rank == 0 ? HCCL_REDUCE_SUM : HCCL_REDUCE_MAX, at.comm, at.stream);
       }},
      {"the root: 0 on rank 0; 1 on rank 1",
       [](const Member& at, void* in, void*) {
         HcclBroadcast(in, 4, HCCL_DATA_TYPE_FP32, at.rank, at.comm, at.stream);
       }},
      {"rank 0 sends 2 bytes to rank 1, which expects 1",
       [](const Member& at, void* in, void* out) {
         const std::array<uint64_t, 2> ones{1, 1};
         const std::array<uint64_t, 2> sent{1, at.rank == 0 ? 2U : 1U};
         const std::array<uint64_t, 2> offsets{0, 8};
         HcclAlltoAllV(in, sent.data(), offsets.data(), HCCL_DATA_TYPE_INT8, out, ones.data(),
                       offsets.data(), HCCL_DATA_TYPE_INT8, at.comm, at.stream);
       }},
      {"a message from rank 0 to rank 1 on communicator 'group_0_0', the ranks disagree on the "
       "count: 4 on rank 0; 5 on rank 1",
       [](const Member& at, void* in, void*) {
         at.rank == 0 ? HcclSend(in, 4, HCCL_DATA_TYPE_FP32, 1, at.comm, at.stream)
                      : HcclRecv(in, 5, HCCL_DATA_TYPE_FP32, 0, at.comm, at.stream);
       }},
  };
  for (const auto& [text, call] : cases) {
    run_ranks(job(two_npus), [&](Member& member) {
      call(member, device_bytes(64), device_bytes(64));
      expect_stream_fails(member, text);
    });
  }
}

TEST_P(Diagnosis, Report2TheRankWithACountOfZeroIsMissed) {
  run_ranks(job(four_npus), [](Member& member) {
    warm_up(member);
    sum(member, device_bytes(64), member.rank == 2 ? 0 : 16);
    if (member.rank == 2) return;
    expect_stream_fails(member,
                        "waits for rank 2 in call 2 (allreduce of 16 fp32) on communicator "
                        "'group_0_0'; rank 2 has destroyed the communicator");
  });
}

TEST_P(Diagnosis, Report3SendsThatWaitForEachOtherAreACycleAtAnySize) {
  for (const std::size_t bytes : {std::size_t{4}, 64 * mebibyte}) {
    run_ranks(job(two_npus), [&](Member& member) {
      const uint32_t peer = 1 - member.rank;
      EXPECT_OK(HcclSend(device_bytes(bytes), bytes, HCCL_DATA_TYPE_INT8, peer, member.comm,
                         member.stream));
      EXPECT_OK(HcclRecv(device_bytes(bytes), bytes, HCCL_DATA_TYPE_INT8, peer, member.comm,
                         member.stream));
      expect_stream_fails(member,
                          "cycle\n  rank 0 waits for rank 1 in a send of " + std::to_string(bytes));
    });
  }
}

TEST_P(Diagnosis, Report3ABatchOfTheSameMessagesSucceeds) {
  run_ranks(job(two_npus, {{"HCCL_BUFFSIZE", "1"}}), [](Member& member) {
    const std::size_t count = mebibyte;
    const uint32_t peer = 1 - member.rank;
    const DeviceArray<int> sent(count, member.rank);
    const DeviceArray<int> received(count, -1);
    std::array<HcclSendRecvItem, 2> items{
        {{HCCL_SEND, sent.get(), count, HCCL_DATA_TYPE_INT32, peer},
         {HCCL_RECV, received.get(), count, HCCL_DATA_TYPE_INT32, peer}}};
    EXPECT_OK(HcclBatchSendRecv(items.data(), 2, member.comm, member.stream));
    EXPECT_OK(member.synchronize());
    EXPECT_TRUE(received.values() == std::vector<int>(count, 1 - member.rank));
  });
}

TEST_P(Diagnosis, Report5ALateRootNeedsNoExecTimeout) {
  for (const std::string limit : {"", "0"}) {
    run_ranks(job(four_npus, {{"HCCL_EXEC_TIMEOUT", limit}}), [&](Member& member) {
      const DeviceArray<int> data(4, member.rank + 7);
      warm_up(member);
      EXPECT_OK(PlaitSimSpendTime(member.rank == 0 ? 3600 : 0));
      EXPECT_OK(HcclBroadcast(data.get(), 4, HCCL_DATA_TYPE_INT32, 0, member.comm, member.stream));
      if (limit.empty())
        return expect_stream_fails(member, "timeout after 1836 s (HCCL_EXEC_TIMEOUT)");
      EXPECT_OK(member.synchronize());
      EXPECT_THAT(data.values(), testing::Each(7));
    });
  }
}

TEST_P(Diagnosis, Report7ASmallBufferIsSlowerButRight) {
  run_ranks(job(two_npus, {{"HCCL_BUFFSIZE", "1"}}), [](Member& small) {
    constexpr std::size_t count = 4 * mebibyte;
    HcclCommConfig config;
    HcclCommConfigInit(&config);
    config.hcclBufferSize = 200;
    std::array<uint32_t, 2> both{0, 1};
    Member large = small;
    ASSERT_OK(
        HcclCreateSubCommConfig(&small.comm, 2, both.data(), 1, small.rank, &config, &large.comm));
    const DeviceArray<float> data(count, 1);
    const double chunked = time_on(small.stream, [&] { EXPECT_OK(sum(small, data.get(), count)); });
    const double whole = time_on(small.stream, [&] { EXPECT_OK(sum(large, data.get(), count)); });
    EXPECT_GT(chunked, whole);
    EXPECT_TRUE(data.values() == std::vector<float>(count, 4));
  });
}

TEST_P(Diagnosis, Report10TypesAreExactOrRefusedAsOnTheProduct) {
  run_ranks(job(two_npus), [](Member& member) {
    constexpr int64_t beyond_doubles = (int64_t{1} << 60) + 1;
    const DeviceArray<int64_t> data(2, beyond_doubles);
    const auto reduce = [&](HcclDataType type, HcclReduceOp op) {
      return HcclAllReduce(data.get(), data.get(), 2, type, op, member.comm, member.stream);
    };
    EXPECT_EQ(reduce(HCCL_DATA_TYPE_FP64, HCCL_REDUCE_SUM), HCCL_E_NOT_SUPPORT);
    EXPECT_EQ(reduce(HCCL_DATA_TYPE_UINT8, HCCL_REDUCE_SUM), HCCL_E_NOT_SUPPORT);
    EXPECT_EQ(reduce(HCCL_DATA_TYPE_BFP16, HCCL_REDUCE_PROD), HCCL_E_NOT_SUPPORT);
    EXPECT_OK(reduce(HCCL_DATA_TYPE_INT64, HCCL_REDUCE_SUM));
    EXPECT_OK(member.synchronize());
    EXPECT_THAT(data.values(), testing::Each(2 * beyond_doubles));
  });
}

TEST_P(Diagnosis, Report11StrictSumsDependOnNeitherOffsetNorSize) {
  // Without the variable, HcclSetConfig asks for it.
  for (const auto& [servers, variable] :
       std::map<std::string, std::string>{{"[2, 2]", "strict"}, {"[1, 1, 1]", ""}}) {
    const Job strict = job(fmt::format("{{product: atlas-800t-a2, servers: {}}}", servers),
                           {{"HCCL_DETERMINISTIC", variable}});
    std::array<std::optional<float>, 4> results{};
    run_program(strict, [&] {
      with_communicator([&](Member& member) {
        EXPECT_OK(HcclSetConfig(HCCL_DETERMINISTIC, {.value = variable.empty() ? 2 : 0}));
        // Their sum is 0, 1, 3 or 4, depending on the order.
        constexpr std::array<float, 4> cancelling{1e8F, 1, -1e8F, 3};
        for (const std::size_t count : {1, 1000, 300'000}) {
          const DeviceArray<float> data(count, cancelling[member.rank]);
          EXPECT_OK(sum(member, data.get(), count));
          EXPECT_OK(member.synchronize());
          if (count == 1) results[member.rank] = data.values()[0];
          EXPECT_TRUE(data.values() == std::vector(count, *results[member.rank])) << count;
        }
      });
      EXPECT_THAT(results, testing::Each(testing::AnyOf(results[0], std::nullopt)));
    });
  }
}

TEST_P(Diagnosis, AMismatchThatNobodyWaitsForIsToldAtTheEnd) {
  std::barrier both(2);
  run_ranks(job(two_npus), [&](Member& member) {
    warm_up(member);
    sum(member, device_bytes(8), 1 + member.rank);
    both.arrive_and_wait();
    EXPECT_OK(HcclCommDestroy(std::exchange(member.comm, nullptr)));
    EXPECT_THAT(recent_error(), testing::HasSubstr("the count: 1 on rank 0; 2 on rank 1"));
  });
}

TEST_P(Diagnosis, ARankThatOnlyPollsLearnsThatItsPeerHasGone) {
  using Fails = std::function<bool(const Member&, aclrtEvent)>;
  const std::vector<Fails> polls{[](const Member& member, aclrtEvent) {
                                   aclrtStreamStatus status{};
                                   return aclrtStreamQuery(member.stream, &status) != ACL_SUCCESS;
                                 },
                                 [](const Member&, aclrtEvent event) {
                                   aclrtEventRecordedStatus status{};
                                   return aclrtQueryEventStatus(event, &status) != ACL_SUCCESS;
                                 },
                                 [](const Member& member, aclrtEvent) {
                                   HcclResult error = HCCL_SUCCESS;
                                   EXPECT_OK(HcclGetCommAsyncError(member.comm, &error));
                                   return error == HCCL_E_REMOTE;
                                 }};
  for (const Fails& fails : polls) {
    std::barrier both(2);
    run_ranks(job(two_npus), [&](Member& member) {
      warm_up(member);
      aclrtEvent done = nullptr;
      if (member.rank == 0) {
        EXPECT_OK(sum(member, device_bytes(4), 1));
        EXPECT_OK(aclrtCreateEvent(&done));
        EXPECT_OK(aclrtRecordEvent(done, member.stream));
        EXPECT_FALSE(fails(member, done));
      }
      both.arrive_and_wait();
      if (member.rank == 1) {
        EXPECT_OK(HcclCommDestroy(std::exchange(member.comm, nullptr)));
      }
      both.arrive_and_wait();
      if (member.rank == 1) return;
      EXPECT_TRUE(fails(member, done));
      EXPECT_THAT(recent_error(), testing::HasSubstr("rank 1 has destroyed the communicator"));
    });
  }
}

TEST_P(Diagnosis, ALinkThatDiesFailsEveryRankByName) {
  const std::string topology =
      "{product: atlas-800t-a2, servers: [2, 2], faults: [{nic: 2, down_at: 1s}]}";
  run_ranks(job(topology), [](Member& member) {
    warm_up(member);
    double now = 0;
    EXPECT_OK(PlaitSimGetTime(&now));
    EXPECT_OK(PlaitSimSpendTime(1 - now - 150e-6));
    EXPECT_OK(sum(member, device_bytes(8 * mebibyte), 2 * mebibyte));
    expect_stream_fails(member, "nic 2");
  });
}

TEST(Hangs, CommunicatorsUsedInOppositeOrdersFailWithinFiveSeconds) {
  run_ranks({}, [](Member& world) {
    const Member other{world.rank, 2, sub_communicator(world, {0, 1}, 1), world.stream};
    void* data = device_bytes(4);
    EXPECT_OK(sum(world, data, 1));
    EXPECT_OK(sum(other, data, 1));
    EXPECT_OK(world.synchronize());

    const auto start = std::chrono::steady_clock::now();
    EXPECT_OK(sum(world.rank == 0 ? world : other, data, 1));
    EXPECT_NE(world.synchronize(), ACL_SUCCESS);
    EXPECT_LT(std::chrono::steady_clock::now() - start, 5s);
    EXPECT_THAT(
        recent_error(),
        testing::AllOf(
            testing::ContainsRegex(
                "rank 0 waits for rank 1 in call 2 .* 'group_0_0'; rank 1 is waiting"),
            testing::ContainsRegex("rank 1 waits for rank 0 in call 2 .* 'group_0_0_sub_1'")));

    // The stream recovers once the communicators that failed are gone.
    EXPECT_OK(HcclCommDestroy(other.comm));
    EXPECT_OK(HcclCommDestroy(std::exchange(world.comm, nullptr)));
    EXPECT_OK(world.synchronize());
  });
}

TEST(Hangs, DestroyingACommunicatorLetsItsWorkFinish) {
  run_ranks({}, [](Member& member) {
    const DeviceArray<int> data(1, 7 + member.rank);
    if (member.rank == 1) std::this_thread::sleep_for(100ms);
    const auto pass = member.rank == 0 ? HcclSend : HcclRecv;
    EXPECT_OK(
        pass(data.get(), 1, HCCL_DATA_TYPE_INT32, 1 - member.rank, member.comm, member.stream));
    EXPECT_OK(HcclCommDestroy(std::exchange(member.comm, nullptr)));
    EXPECT_OK(member.synchronize());
    EXPECT_THAT(data.values(), testing::Each(7));
  });
}

// It sleeps for longer than a deadlock takes to be declared.
TEST(Hangs, AMerelySlowRankIsWaitedFor) {
  run_ranks({}, [](Member& member) {
    if (member.rank == 1) std::this_thread::sleep_for(3s);
    const DeviceArray<float> data(1, 1);
    EXPECT_OK(sum(member, data.get(), 1));
    EXPECT_OK(member.synchronize());
    EXPECT_THAT(data.values(), testing::Each(2));
  });
}

}  // namespace
}  // namespace plait::cann

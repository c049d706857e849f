// Batches on the A2 host, and the traps of hcomm's dispatcher.
#include <thread>

#include "virtual_cann/custom_operator.hpp"

namespace plait::cann {
namespace {

using testing::ElementsAre;

void run_host_operator(const std::function<void(CustomOperator&)>& body, const Job& job = {}) {
  run_ranks(job, [&](Member& member) {
    CustomOperator op(member, COMM_ENGINE_CPU_TS);
    ASSERT_OK(HcommAcquireComm(op.name.data()));
    body(op);
  });
}

/// Returns what the batch's end does.
int32_t in_batch(const char* tag, const std::function<void()>& tasks) {
  EXPECT_OK(HcommBatchModeStart(tag));
  tasks();
  return HcommBatchModeEnd(tag);
}

void copy_one(ThreadHandle thread, const DeviceArray<int>& to, const DeviceArray<int>& from) {
  EXPECT_OK(HcommLocalCopyOnThread(thread, to.get(), from.get(), sizeof(int)));
}

void hand_over(ThreadHandle from, ThreadHandle to) {
  EXPECT_OK(HcommThreadNotifyRecordOnThread(from, to, 0));
  EXPECT_OK(HcommThreadNotifyWaitOnThread(to, 0, wait_limit));
}

TEST(Batches, CostOneLaunchAndTheHostEnginesIssues) {
  const Job job{
      "{product: atlas-800t-a2, servers: [2], engines: {host: {launch: 40us, issue: 3us, task: "
      "1us}}}"};
  const auto body = [](CustomOperator& op) {
    const DeviceArray<int> from(1, 7);
    const DeviceArray<int> to(1, 0);
    const auto ten_copies = [&] {
      for (int task = 0; task < 10; ++task) copy_one(op.main, to, from);
    };
    EXPECT_NEAR(time_on(op.stream, [&] { EXPECT_OK(in_batch("copies", ten_copies)); }), 40 + 10 * 3,
                0.01);
    EXPECT_THAT(to.values(), ElementsAre(7));
  };
  run_host_operator(body, job);
}

TEST(Batches, OfSeveralThreadsAreNotOrderedWithTheCallersStream) {
  run_host_operator([](CustomOperator& op) {
    const DeviceArray<int> from(1, 0);
    const DeviceArray<int> to(1, 0);
    EXPECT_OK(aclrtMemsetAsync(from.get(), sizeof(int), 1, sizeof(int), op.stream));
    EXPECT_OK(in_batch("lanes", [&] {
      hand_over(op.main, op.helper);
      copy_one(op.helper, to, from);
      hand_over(op.helper, op.main);
    }));
    op.synchronize();
    HcclResult health = HCCL_SUCCESS;
    EXPECT_OK(HcclGetCommAsyncError(op.comm, &health));
    EXPECT_EQ(health, HCCL_E_REMOTE);
    EXPECT_THAT(recent_error(), testing::HasSubstr("race"));
  });
}

TEST(Batches, LeaveTheDispatcherRecordingSoThatLaterTasksAreDropped) {
  for (const auto& [mode, arrives] : {std::pair{"HOST", 0}, {"HOST_TS", 7}}) {
    const auto body = [&](CustomOperator& op) {
      const DeviceArray<int> from(1, 7);
      const DeviceArray<int> to(1, 0);
      EXPECT_OK(in_batch("empty", [] {}));
      copy_one(op.main, to, from);
      EXPECT_OK(HcommReleaseComm(op.name.data()));
      EXPECT_EQ(recent_error().find("tasks were dropped") != std::string::npos, arrives == 0);
      EXPECT_OK(op.synchronize());
      EXPECT_THAT(to.values(), ElementsAre(arrives));
    };
    run_host_operator(body, {two_npus, {{"HCCL_OP_EXPANSION_MODE", mode}}});
  }
}

// The thread has the dispatcher of the communicator that it made last.
TEST(Batches, OnAnEarlierCommunicatorHoldOnlyTheLocalTasks) {
  run_host_operator([](CustomOperator& op) {
    HcclComm later = sub_communicator(op, {0, 1}, 1);
    EXPECT_OK(in_batch("halves", [&] {
      EXPECT_OK(HcommLocalCopyOnThread(op.main, op.own, op.own + 64, 8));
      op.meet(op.main, 0);
      EXPECT_OK(HcommReadOnThread(op.main, op.channel, op.own + 8, op.remote, 8));
    }));
    EXPECT_REFUSED(op.synchronize(), ACL_ERROR_RT_INTERNAL_ERROR, "race");
    EXPECT_OK(HcclCommDestroy(later));
  });
}

TEST(Dispatchers, OutliveTheirCommunicatorInThreadsThatDidNotDestroyIt) {
  run_host_operator([](CustomOperator& op) {
    HcclComm later = sub_communicator(op, {0, 1}, 1);
    std::jthread([&] { EXPECT_OK(HcclCommDestroy(later)); }).join();
    EXPECT_OK(HcommAcquireComm(op.name.data()));
    EXPECT_REFUSED(HcommLocalCopyOnThread(op.main, op.own, op.own + 8, 8), HCCL_E_INTERNAL,
                   "use after free");
  });
}

TEST(Batches, HaveLimits) {
  run_host_operator([](CustomOperator& op) {
    if (op.rank == 1) return;
    const auto copies = [&](int count) {
      return [&, count] {
        for (int at = 0; at < count; ++at) HcommLocalCopyOnThread(op.main, op.own, op.own + 8, 8);
      };
    };
    EXPECT_REFUSED(in_batch("long", copies(65'536)), HCCL_E_INTERNAL, "at most 65535 tasks");

    EXPECT_OK(in_batch("cached", copies(1)));
    EXPECT_REFUSED(in_batch("cached", copies(2)), HCCL_E_INTERNAL, "one tag for each shape");
    EXPECT_OK(in_batch("", copies(1)));
    EXPECT_OK(in_batch("", copies(2)));

    const auto lone_record = [&] { HcommThreadNotifyRecordOnThread(op.main, op.helper, 0); };
    EXPECT_REFUSED(in_batch("lone", lone_record), HCCL_E_INTERNAL, "does not also wait for it");

    constexpr std::size_t too_long = 4097 * mebibyte;
    char* huge = static_cast<char*>(device_bytes(2 * too_long));
    EXPECT_OK(in_batch("huge", [&] {
      EXPECT_REFUSED(HcommLocalCopyOnThread(op.main, huge, huge + too_long, too_long), HCCL_E_PARA,
                     "at most 4 GiB");
    }));
  });
}

}  // namespace
}  // namespace plait::cann

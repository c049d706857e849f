// Graph capture. The error codes are those of the vendor's runtime, in its feature/aclgraph.
#include <thread>

#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

using testing::ElementsAre;

/// Two streams and two events on one device, and a total that `add` increases by three.
struct Capture {
  Capture() {
    EXPECT_OK(aclrtCreateStream(&origin));
    EXPECT_OK(aclrtCreateStream(&side));
    EXPECT_OK(aclrtCreateEventExWithFlag(&forked, ACL_EVENT_SYNC));
    EXPECT_OK(aclrtCreateEventExWithFlag(&joined, ACL_EVENT_SYNC));
  }

  void begin(aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) const {
    EXPECT_OK(aclmdlRICaptureBegin(origin, mode));
  }
  aclError end() { return aclmdlRICaptureEnd(origin, &graph); }
  void add(aclrtStream stream) const {
    EXPECT_OK(aclrtReduceAsync(total.get(), step.get(), 4, ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM,
                               ACL_INT32, stream, nullptr));
  }
  void fork() const {
    EXPECT_OK(aclrtRecordEvent(forked, origin));
    EXPECT_OK(aclrtStreamWaitEvent(side, forked));
  }
  void join() const {
    EXPECT_OK(aclrtRecordEvent(joined, side));
    EXPECT_OK(aclrtStreamWaitEvent(origin, joined));
  }
  aclError fill() const { return aclrtMemset(total.get(), 4, 0, 4); }
  aclError fill_from_another_thread() const {
    aclError result = ACL_SUCCESS;
    std::thread([&] {
      EXPECT_OK(aclrtSetDevice(0));
      result = fill();
    }).join();
    return result;
  }

  aclrtStream origin = nullptr;
  aclrtStream side = nullptr;
  aclrtEvent forked = nullptr;
  aclrtEvent joined = nullptr;
  aclmdlRI graph = nullptr;
  DeviceArray<int> total{1, 0};
  DeviceArray<int> step{1, 3};
};

void with_capture(const std::function<void(Capture&)>& body) {
  run_program({}, [&] {
    ASSERT_OK(aclrtSetDevice(0));
    Capture capture;
    body(capture);
  });
}

TEST(GraphCapture, ASideStreamRunsWithEachExecution) {
  with_capture([](Capture& c) {
    c.begin();
    c.add(c.origin);
    c.fork();
    c.add(c.side);
    c.join();
    c.add(c.origin);
    ASSERT_OK(c.end());
    EXPECT_OK(aclrtSynchronizeStream(c.side));
    EXPECT_THAT(c.total.values(), ElementsAre(0));
    EXPECT_OK(aclmdlRIExecuteAsync(c.graph, c.side));
    EXPECT_OK(aclmdlRIExecuteAsync(c.graph, c.side));
    EXPECT_OK(aclrtSynchronizeStream(c.side));
    EXPECT_THAT(c.total.values(), ElementsAre(18));
    EXPECT_OK(aclmdlRIDestroy(c.graph));
  });
}

TEST(GraphCapture, BranchesThatTouchTheSameBytesRace) {
  with_capture([](Capture& c) {
    c.begin();
    c.fork();
    c.add(c.side);
    EXPECT_OK(aclrtMemsetAsync(c.total.get(), 4, 0, 4, c.origin));
    c.join();
    ASSERT_OK(c.end());
    EXPECT_OK(aclmdlRIExecuteAsync(c.graph, c.origin));
    EXPECT_REFUSED(aclrtSynchronizeStream(c.origin), ACL_ERROR_RT_INTERNAL_ERROR, "race");
  });
}

TEST(GraphCapture, ASideStreamMustJoinAfterItsLastTask) {
  for (const bool joins_early : {false, true}) {
    with_capture([&](Capture& c) {
      c.begin();
      c.fork();
      if (joins_early) c.join();
      c.add(c.side);
      EXPECT_REFUSED(aclmdlRICaptureEnd(c.side, &c.graph), 107036, "another stream");
      EXPECT_REFUSED(c.end(), 107025, "has not joined");
      EXPECT_OK(aclrtSynchronizeStream(c.side));
      EXPECT_REFUSED(c.end(), 107029, "not capturing");
    });
  }
}

TEST(GraphCapture, ForbidsWhatWouldWaitForIt) {
  with_capture([](Capture& c) {
    c.begin(ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    c.fork();
    aclrtStreamStatus stream_status{};
    aclrtEventRecordedStatus event_status{};
    float ms = 0;
    int pageable = 0;
    EXPECT_EQ(aclrtSynchronizeStream(c.side), 107027);
    EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(c.origin, 10), 107027);
    EXPECT_EQ(aclrtSynchronizeDevice(), 107027);
    EXPECT_EQ(aclrtStreamQuery(c.origin, &stream_status), 107027);
    EXPECT_EQ(aclrtDestroyStream(c.side), 107027);
    EXPECT_EQ(aclmdlRICaptureBegin(c.side, ACL_MODEL_RI_CAPTURE_MODE_RELAXED), 107027);
    EXPECT_EQ(aclrtSynchronizeEvent(c.forked), 107028);
    EXPECT_EQ(aclrtQueryEventStatus(c.forked, &event_status), 107028);
    EXPECT_EQ(aclrtEventElapsedTime(&ms, c.forked, c.forked), 107028);
    EXPECT_EQ(aclrtStreamWaitEvent(nullptr, c.forked), 107031);
    EXPECT_EQ(aclrtMemcpyAsync(&pageable, 4, c.total.get(), 4, ACL_MEMCPY_DEVICE_TO_HOST, c.origin),
              107000);
    EXPECT_OK(aclmdlRICaptureGetInfo(c.side, nullptr, &c.graph));
    EXPECT_EQ(aclmdlRIDestroy(c.graph), 107026);
    EXPECT_EQ(aclmdlRIExecuteAsync(c.graph, nullptr), 107026);
    c.join();
    ASSERT_OK(c.end());
    EXPECT_OK(aclrtSynchronizeEvent(c.forked));
    c.begin();
    EXPECT_EQ(aclmdlRIExecuteAsync(c.graph, c.origin), 107027);
  });
}

TEST(GraphCapture, ItsModeSaysWhichThreadsMayFillAndCopy) {
  struct Case {
    aclmdlRICaptureMode mode;
    aclError own;
    aclError other;
  };
  for (const Case& expected : {Case{ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, 107030, 107030},
                               Case{ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL, 107030, 0},
                               Case{ACL_MODEL_RI_CAPTURE_MODE_RELAXED, 0, 0}}) {
    with_capture([&](Capture& c) {
      c.begin(expected.mode);
      int pageable = 0;
      EXPECT_EQ(c.fill(), expected.own);
      EXPECT_EQ(aclrtMemcpy(&pageable, 4, c.total.get(), 4, ACL_MEMCPY_DEVICE_TO_HOST),
                expected.own);
      EXPECT_EQ(aclrtMemcpyAsync(&pageable, 4, c.total.get(), 4, ACL_MEMCPY_DEVICE_TO_HOST, c.side),
                expected.own == 0 ? 0 : 107041);
      EXPECT_EQ(c.fill_from_another_thread(), expected.other);
      aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
      EXPECT_OK(aclmdlRICaptureThreadExchangeMode(&mode));
      EXPECT_EQ(mode, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
      EXPECT_OK(c.fill());
      EXPECT_OK(c.end());
    });
  }
}

TEST(GraphCapture, EndsOnItsOwnThreadUnlessItIsRelaxed) {
  with_capture([](Capture& c) {
    c.begin(ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL);
    std::thread([&] { EXPECT_EQ(c.end(), 107038); }).join();
    c.begin(ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    std::thread([&] { EXPECT_OK(c.end()); }).join();
  });
}

TEST(GraphCapture, WaitsOnlyForItsOwnEvents) {
  with_capture([](Capture& c) {
    EXPECT_OK(aclrtRecordEvent(c.joined, c.side));
    c.begin();
    EXPECT_REFUSED(aclrtStreamWaitEvent(c.origin, c.joined), 107024, "outside its capture");
    EXPECT_OK(aclmdlRICaptureBegin(c.side, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    EXPECT_OK(aclrtRecordEvent(c.forked, c.side));
    EXPECT_REFUSED(aclrtStreamWaitEvent(c.origin, c.forked), 107032, "different captures");
    EXPECT_EQ(c.end(), 507903);
    EXPECT_EQ(aclmdlRICaptureEnd(c.side, &c.graph), 507903);
  });
}

TEST(GraphCapture, HoldsACollectiveOnASideStream) {
  run_ranks({}, [](Member& member) {
    Capture c;
    const DeviceArray<float> values(4, 1);
    c.begin();
    c.fork();
    EXPECT_OK(sum({member.rank, member.size, member.comm, c.side}, values.get(), 4));
    c.join();
    ASSERT_OK(c.end());
    for (int run = 0; run < 3; ++run) EXPECT_OK(aclmdlRIExecuteAsync(c.graph, member.stream));
    EXPECT_OK(member.synchronize());
    EXPECT_THAT(values.values(), testing::Each(8));
  });
}

}  // namespace
}  // namespace plait::cann

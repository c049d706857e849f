// Devices, memory, streams and events, with no communicator.
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

using testing::Each;
using testing::ElementsAre;

void on_device_0(const std::function<void(aclrtStream)>& body, const Job& job = {}) {
  run_program(job, [&] {
    aclrtStream stream = nullptr;
    ASSERT_OK(aclrtSetDevice(0));
    ASSERT_OK(aclrtCreateStream(&stream));
    body(stream);
  });
}

aclError copy_on(aclrtStream stream, const DeviceArray<int>& to, const DeviceArray<int>& from) {
  return aclrtMemcpyAsync(to.get(), to.bytes(), from.get(), from.bytes(),
                          ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
}

TEST(Runtime, ShowsTheTopologysDevices) {
  const auto expect_devices = [](const Job& job, uint32_t expected, const char* soc) {
    run_program(job, [&] {
      uint32_t count = 0;
      EXPECT_OK(aclrtGetDeviceCount(&count));
      EXPECT_EQ(count, expected);
      EXPECT_THAT(aclrtGetSocName(), testing::StartsWith(soc));
      EXPECT_REFUSED(aclrtSetDevice(expected), ACL_ERROR_RT_INVALID_DEVICEID, "no device");
    });
  };
  const std::string uneven = "{product: atlas-800t-a2, servers: [8, 4]}";
  expect_devices({"", {{"PLAIT_TOPOLOGY", ""}}}, 8, "Ascend910B");
  expect_devices({"", {{"PLAIT_TOPOLOGY", "atlas-800t-a3"}}}, 16, "Ascend910_93");
  expect_devices({uneven}, 12, "Ascend910B");
  expect_devices({uneven, {{"RANK_ID", "9"}, {"RANK_SIZE", "12"}}}, 4, "Ascend910B");
  expect_devices({four_npus, {{"ASCEND_RT_VISIBLE_DEVICES", "1,3,9,2"}}}, 2, "Ascend910B");
  expect_devices({four_npus, {{"ASCEND_RT_VISIBLE_DEVICES", "0,1, 2"}}}, 2, "Ascend910B");
  expect_devices({four_npus, {{"ASCEND_RT_VISIBLE_DEVICES", "0,1x"}}}, 1, "Ascend910B");
  expect_devices({four_npus, {{"ASCEND_RT_VISIBLE_DEVICES", "0,1,2,3,0"}}}, 4, "Ascend910B");
}

// The rules are those of Runtime::GetVisibleDevices in the vendor's runtime.
TEST(Runtime, ABadListOfVisibleDevicesLeavesNone) {
  for (const auto& [list, rule] : {std::pair{"1,3,2", "ascending"},
                                   {"0,0", "repeated"},
                                   {"4", "from 0 to 3"},
                                   {"-1", "from 0 to 3"},
                                   {" 0", "spaces"},
                                   {"", "must begin"}}) {
    run_program({four_npus}, [&] {
      setenv("ASCEND_RT_VISIBLE_DEVICES", list, 1);
      uint32_t count = 0;
      EXPECT_REFUSED(aclrtGetDeviceCount(&count), ACL_ERROR_RT_NO_DEVICE, rule);
      EXPECT_REFUSED(aclrtSetDevice(0), ACL_ERROR_RT_INVALID_DEVICEID, "ASCEND_RT_VISIBLE_DEVICES");
    });
  }
}

TEST(Runtime, ABadTopologyIsAnErrorOfTheFirstCall) {
  run_program({"{product: atlas-800t-a2, severs: 2}"},
              [] { EXPECT_REFUSED(aclInit(nullptr), ACL_ERROR_RT_PARAM_INVALID, "severs"); });
}

TEST(Runtime, EachThreadSelectsItsOwnDevice) {
  on_device_0([](aclrtStream) {
    std::jthread([] {
      void* memory = nullptr;
      EXPECT_REFUSED(aclrtMalloc(&memory, 8, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_RT_CONTEXT_NULL,
                     "aclrtSetDevice");
    });
  });
}

TEST(Runtime, ServesTheMainThreadWhileTheProcessExits) {
  run_program({}, [] {
    ASSERT_OK(aclrtSetDevice(1));
    std::atexit([] {
      int32_t device = 0;
      _exit(aclrtGetDevice(&device) == ACL_SUCCESS && device == 1 ? 0 : 1);
    });
    std::exit(2);
  });
}

// By then its thread-local objects have been destroyed, and so have the statics that it has made.
TEST(Runtime, ServesOperatorsWhileTheProcessExits) {
  static Member member{0, 1};
  static const auto gathers = [](std::size_t count) {
    const DeviceArray<int> sent(count, 7);
    const DeviceArray<int> received(count, 0);
    EXPECT_OK(HcclGroupStart());
    EXPECT_OK(HcclAllGather(sent.get(), received.get(), count, HCCL_DATA_TYPE_INT32, member.comm,
                            member.stream));
    EXPECT_OK(HcclGroupEnd());
    EXPECT_OK(member.synchronize());
    return received.values() == std::vector(count, 7);
  };
  for (const char* product : {"atlas-800t-a2", "ascend-950"}) {
    run_program({std::string("product: ") + product}, [] {
      std::atexit([] { _exit(gathers(1) && gathers(1000) ? 0 : 1); });
      int32_t device = 0;
      ASSERT_OK(aclrtSetDevice(device));
      ASSERT_OK(HcclCommInitAll(1, &device, &member.comm));
      ASSERT_OK(aclrtCreateStream(&member.stream));
      std::exit(gathers(1) ? 2 : 3);
    });
  }
}

TEST(Memory, HasTheDevicesCapacityAndIsCommittedLazily) {
  const Job job{"{product: atlas-800t-a2, servers: [1], device: {memory: 16GiB}}"};
  on_device_0(
      [](aclrtStream) {
        void* large = device_bytes(15360 * mebibyte);
        void* more = nullptr;
        EXPECT_REFUSED(aclrtMalloc(&more, 2048 * mebibyte, ACL_MEM_MALLOC_HUGE_FIRST),
                       ACL_ERROR_RT_MEMORY_ALLOCATION, "1 GiB of 16 GiB free");
        rusage use{};
        getrusage(RUSAGE_SELF, &use);
        EXPECT_LT(use.ru_maxrss, 1024 * 1024) << "KiB";
        EXPECT_OK(aclrtFree(large));
        EXPECT_REFUSED(aclrtFree(large), ACL_ERROR_RT_PARAM_INVALID,
                       "not the start of an allocation");
        EXPECT_NE(device_bytes(2048 * mebibyte), nullptr);
      },
      job);
}

TEST(Memory, TheHostFaultsOnDeviceMemory) {
  const int status = status_of({}, [] {
    ASSERT_OK(aclrtSetDevice(0));
    auto* memory = static_cast<volatile char*>(device_bytes(8));
    std::signal(SIGSEGV, [](int) { _exit(SIGSEGV); });
    *memory = 1;
  });
  EXPECT_EQ(WEXITSTATUS(status), SIGSEGV);
}

TEST(Memory, CopiesAreCheckedForKindAndSize) {
  on_device_0([](aclrtStream) {
    const DeviceArray<int> array(2, 7);
    std::vector<int> host(3);
    EXPECT_REFUSED(aclrtMemcpy(host.data(), 12, array.get(), 8, ACL_MEMCPY_HOST_TO_DEVICE),
                   ACL_ERROR_RT_PARAM_INVALID, "the destination is device memory, but it is not");
    EXPECT_REFUSED(aclrtMemcpy(host.data(), 12, array.get(), 12, ACL_MEMCPY_DEVICE_TO_HOST),
                   ACL_ERROR_RT_PARAM_INVALID, "needs 12 bytes of its allocation, which has 8");
    EXPECT_REFUSED(aclrtMemcpy(host.data(), 4, array.get(), 8, ACL_MEMCPY_DEVICE_TO_HOST),
                   ACL_ERROR_RT_PARAM_INVALID, "8 bytes do not fit in 4");
    EXPECT_OK(aclrtMemset(array.get() + 1, 4, 0, 4));
    EXPECT_THAT(array.values(), ElementsAre(7, 0));
  });
}

TEST(Memory, PhysicalMemoryCanBeMappedAtReservedAddresses) {
  on_device_0([](aclrtStream) {
    const aclrtPhysicalMemProp on_device{.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
    aclrtDrvMemHandle physical = nullptr;
    void* start = nullptr;
    int value = 42;
    ASSERT_OK(aclrtReserveMemAddress(&start, 2 * mebibyte, 0, nullptr, 1));
    ASSERT_OK(aclrtMallocPhysical(&physical, 2 * mebibyte, &on_device, 0));
    EXPECT_REFUSED(aclrtMapMem(&value, 4, 0, physical, 0), ACL_ERROR_RT_PARAM_INVALID,
                   "not reserved");
    ASSERT_OK(aclrtMapMem(start, 2 * mebibyte, 0, physical, 0));
    EXPECT_OK(aclrtMemset(start, 4, 1, 4));
    EXPECT_OK(aclrtMemcpy(&value, 4, start, 4, ACL_MEMCPY_DEVICE_TO_HOST));
    EXPECT_EQ(value, 0x01010101);
    EXPECT_REFUSED(aclrtFreePhysical(physical), ACL_ERROR_RT_PARAM_INVALID, "still mapped");
    EXPECT_OK(aclrtUnmapMem(start));
    EXPECT_OK(aclrtFreePhysical(physical));
    EXPECT_OK(aclrtReleaseMemAddress(start));
  });
}

TEST(Streams, RunCopiesAndHostFunctionsInOrder) {
  on_device_0([](aclrtStream stream) {
    const DeviceArray<int> array(1, 20);
    const DeviceArray<int> ones(1, 0);
    void* pinned = nullptr;
    ASSERT_OK(aclrtMallocHost(&pinned, 4));
    EXPECT_OK(aclrtMemcpyAsync(pinned, 4, array.get(), 4, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    EXPECT_OK(
        aclrtLaunchHostFunc(stream, [](void* value) { *static_cast<int*>(value) *= 2; }, pinned));
    EXPECT_OK(aclrtMemcpyAsync(array.get(), 4, pinned, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    EXPECT_OK(aclrtMemsetAsync(ones.get(), 4, 1, 1, stream));
    EXPECT_OK(aclrtReduceAsync(array.get(), ones.get(), 4, ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM,
                               ACL_INT32, stream, nullptr));
    EXPECT_OK(aclrtSynchronizeStream(stream));
    EXPECT_THAT(array.values(), ElementsAre(41));
  });
}

TEST(Streams, ThatShareMemoryNeedAnEvent) {
  for (const bool ordered : {true, false}) {
    on_device_0([ordered](aclrtStream first) {
      const DeviceArray<int> source(64, 5);
      const DeviceArray<int> middle(64, 0);
      const DeviceArray<int> target(64, 0);
      aclrtStream second = nullptr;
      aclrtEvent filled = nullptr;
      ASSERT_OK(aclrtCreateStream(&second));
      ASSERT_OK(aclrtCreateEvent(&filled));
      EXPECT_OK(copy_on(first, middle, source));
      EXPECT_OK(aclrtRecordEvent(filled, first));
      if (ordered) {
        EXPECT_OK(aclrtStreamWaitEvent(second, filled));
      }
      EXPECT_OK(copy_on(second, target, middle));
      if (!ordered) {
        EXPECT_REFUSED(aclrtSynchronizeDevice(), ACL_ERROR_RT_INTERNAL_ERROR,
                       "stream 1 of device 0");
        return;
      }
      EXPECT_OK(aclrtSynchronizeStream(second));
      EXPECT_THAT(target.values(), Each(5));
    });
  }
}

TEST(Streams, AHostCopyBeforeTheSynchronisationIsARace) {
  on_device_0([](aclrtStream stream) {
    const DeviceArray<int> source(1, 5);
    const DeviceArray<int> target(1, 0);
    EXPECT_OK(copy_on(stream, target, source));
    target.values();
    EXPECT_REFUSED(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INTERNAL_ERROR,
                   "the host of device 0");
    EXPECT_OK(aclrtSynchronizeStream(stream));
  });
}

TEST(Streams, ACopyFromAnotherDeviceRacesWithWritesToItsSource) {
  on_device_0([](aclrtStream stream) {
    const DeviceArray<int> target(1, 0);
    ASSERT_OK(aclrtSetDevice(1));
    const DeviceArray<int> source(1, 5);
    aclrtStream other = nullptr;
    ASSERT_OK(aclrtCreateStream(&other));
    EXPECT_OK(copy_on(stream, target, source));
    EXPECT_OK(aclrtMemsetAsync(source.get(), 4, 0, 4, other));
    EXPECT_OK(aclrtSynchronizeStream(other));
    EXPECT_REFUSED(aclrtSynchronizeStream(stream), ACL_ERROR_RT_INTERNAL_ERROR, "on device 1");
  });
}

TEST(Streams, ACapturedGraphRunsEachTimeThatItIsExecuted) {
  on_device_0([](aclrtStream stream) {
    const DeviceArray<int> total(1, 0);
    const DeviceArray<int> step(1, 3);
    aclmdlRI graph = nullptr;
    EXPECT_OK(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    EXPECT_OK(aclrtReduceAsync(total.get(), step.get(), 4, ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM,
                               ACL_INT32, stream, nullptr));
    EXPECT_OK(aclmdlRICaptureEnd(stream, &graph));
    EXPECT_OK(aclmdlRIExecuteAsync(graph, stream));
    EXPECT_OK(aclmdlRIExecuteAsync(graph, stream));
    EXPECT_OK(aclrtSynchronizeStream(stream));
    EXPECT_THAT(total.values(), ElementsAre(6));
  });
}

// hccl_test does this to time the device alone.
TEST(Events, AStreamMayWaitForASyncEventThatIsRecordedLater) {
  on_device_0([](aclrtStream stream) {
    aclrtStream other = nullptr;
    aclrtEvent gate = nullptr;
    ASSERT_OK(aclrtCreateStream(&other));
    ASSERT_OK(aclrtCreateEventWithFlag(&gate, ACL_EVENT_SYNC));
    for (int round = 0; round < 2; ++round) {
      const double time = time_on(stream, [&] {
        EXPECT_OK(aclrtStreamWaitEvent(stream, gate));
        EXPECT_OK(aclrtResetEvent(gate, stream));
        aclrtStreamStatus status{};
        EXPECT_OK(aclrtStreamQuery(stream, &status));
        EXPECT_EQ(status, ACL_STREAM_STATUS_NOT_READY);
        EXPECT_OK(PlaitSimSpendTime(0.25));
        EXPECT_OK(aclrtRecordEvent(gate, other));
      });
      EXPECT_DOUBLE_EQ(time, 250'000);
    }
  });
}

}  // namespace
}  // namespace plait::cann

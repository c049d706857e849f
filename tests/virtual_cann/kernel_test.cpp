// AICPU kernels: how they are found, and what is checked of the tasks that they issue.
#include <list>
#include <mutex>

#include <hccl/hccl_res_expt.h>

#include "virtual_cann/custom_operator.hpp"

namespace plait::cann {
namespace {

using KernelBody = std::function<unsigned int()>;

constexpr const char* on_950 = "{product: ascend-950, servers: [2]}";
constexpr const char* on_a3 = "{product: atlas-800t-a3, servers: [2]}";
constexpr const char* descriptor_file = "opp/vendors/test/aicpu/config/kernel.json";
constexpr const char* whitelist_entry =
    "name:aicpu_test.tar.gz\ninstall_path:2\noptional:true\n"
    "package_path:opp/vendors/test/aicpu/kernel\nload_as_per_soc:false";

void write_descriptor(const std::string& library, const std::string& function) {
  write_file(descriptor_file, R"({"Run": {"opInfo": {"opKernelLib": "AICPUKernel", "kernelSo": ")" +
                                  library + R"(", "functionName": ")" + function + R"("}}})");
}

void install_kernel() {
  write_descriptor("libtest.so", "RunFunction");
  std::filesystem::create_directories("opp/vendors/test/aicpu/kernel");
  std::filesystem::create_directories("aicpu_kernels_device");
  std::filesystem::copy_file(PLAIT_TEST_KERNEL, "aicpu_kernels_device/libtest.so");
  ASSERT_EQ(
      std::system("tar czf opp/vendors/test/aicpu/kernel/aicpu_test.tar.gz aicpu_kernels_device"),
      0);
  write_file("conf/ascend_package_load.ini", whitelist_entry);
}

aclError load_kernel(aclrtBinHandle& binary) {
  aclrtBinaryLoadOption option{ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE, {.cpuKernelMode = 0}};
  aclrtBinaryLoadOptions options{&option, 1};
  return aclrtBinaryLoadFromFile(descriptor_file, &options, &binary);
}

struct Surroundings {
  /// Whether the kernel takes its communicator, and opens a batch.
  bool acquires = false;
  /// What the host enqueues behind the kernel.
  std::function<void()> behind{};
  /// Whether the stream stands still before the kernel meanwhile.
  bool held = false;
};

// A peer's failure can end a rank's synchronisation before its own kernel has returned, or even
// begun. This keeps the kernel from using the caller's variables after they have gone.
class ScopedKernel {
 public:
  explicit ScopedKernel(const KernelBody& body) {
    static std::mutex mutex;
    static auto* const kept = new std::list<State>;
    const std::scoped_lock lock(mutex);
    state_ = &kept->emplace_back();
    state_->guarded = [state = state_, &body] {
      const std::scoped_lock running(state->mutex);
      return state->is_over ? 1 : body();
    };
  }
  ScopedKernel(const ScopedKernel&) = delete;
  ScopedKernel& operator=(const ScopedKernel&) = delete;
  ~ScopedKernel() {
    const std::scoped_lock lock(state_->mutex);
    state_->is_over = true;
  }

  const KernelBody* body() const { return &state_->guarded; }

 private:
  struct State {
    std::mutex mutex;
    bool is_over = false;
    KernelBody guarded;
  };
  State* state_;
};

// Runs `tasks` in a kernel, between the notifies that order it with the stream, and synchronises.
aclError run_in_kernel(const CustomOperator& op, const KernelBody& tasks,
                       const Surroundings& around = {}) {
  ThreadHandle stream_on_aicpu = 0;
  ThreadHandle helper_on_host = 0;
  EXPECT_OK(
      HcclThreadExportToCommEngine(op.comm, 1, &op.main, COMM_ENGINE_AICPU_TS, &stream_on_aicpu));
  EXPECT_OK(
      HcclThreadExportToCommEngine(op.comm, 1, &op.helper, COMM_ENGINE_CPU_TS, &helper_on_host));
  const KernelBody body = [&]() -> unsigned int {
    if (around.acquires && (HcommAcquireComm(op.name.data()) != 0 || HcommBatchModeStart("") != 0))
      return 1;
    if (HcommThreadNotifyWaitOnThread(op.helper, 0, wait_limit) != 0) return 1;
    const unsigned int result = tasks();
    EXPECT_OK(result != 0 ? 0 : HcommThreadNotifyRecordOnThread(op.helper, stream_on_aicpu, 0));
    if (around.acquires) {
      HcommBatchModeEnd("");
      HcommReleaseComm(op.name.data());
    }
    return result;
  };
  aclrtBinHandle binary = nullptr;
  aclrtFuncHandle function = nullptr;
  aclrtArgsHandle arguments = nullptr;
  aclrtParamHandle parameter = nullptr;
  const ScopedKernel kernel(body);
  const void* pointer = kernel.body();
  EXPECT_OK(load_kernel(binary));
  EXPECT_OK(aclrtBinaryGetFunction(binary, "Run", &function));
  EXPECT_OK(aclrtKernelArgsInit(function, &arguments));
  EXPECT_OK(
      aclrtKernelArgsAppend(arguments, static_cast<void*>(&pointer), sizeof pointer, &parameter));
  EXPECT_OK(aclrtKernelArgsFinalize(arguments));
  aclrtEvent gate = nullptr;
  EXPECT_OK(aclrtCreateEventWithFlag(&gate, ACL_EVENT_SYNC));
  EXPECT_OK(around.held ? aclrtStreamWaitEvent(op.stream, gate) : ACL_SUCCESS);
  EXPECT_OK(HcommThreadNotifyRecordOnThread(op.main, helper_on_host, 0));
  EXPECT_OK(aclrtLaunchKernelWithConfig(function, 1, op.stream, nullptr, arguments, nullptr));
  EXPECT_OK(HcommThreadNotifyWaitOnThread(op.main, 0, wait_limit));
  if (around.behind) around.behind();
  EXPECT_OK(aclrtRecordEvent(gate, nullptr));
  return op.synchronize();
}

void with_kernel(const char* topology, const std::function<void(const CustomOperator&)>& body,
                 const std::map<std::string, std::string>& environment = {}) {
  run_program({topology, environment}, [&] {
    install_kernel();
    with_communicator([&](Member& member) { body(CustomOperator(member, COMM_ENGINE_AICPU_TS)); });
  });
}

TEST(Kernels, LoadOnlyFromAPackageOnTheWhitelist) {
  run_program({on_950}, [] {
    aclrtBinHandle binary = nullptr;
    ASSERT_OK(aclrtSetDevice(0));
    EXPECT_REFUSED(load_kernel(binary), ACL_ERROR_RT_PARAM_INVALID, descriptor_file);
    install_kernel();
    write_file("conf/ascend_package_load.ini", "name:other.tar.gz\ninstall_path:2\n");
    EXPECT_REFUSED(load_kernel(binary), ACL_ERROR_RT_KERNEL_LOOKUP, whitelist_entry);

    write_file("conf/ascend_package_load.ini",
               "\xEF\xBB\xBF# ours\r\nname : aicpu_test.tar.gz\r\ninstall_path: 2\r\n"
               "package_path:opp/vendors/test/aicpu/kernel\r\n");
    write_descriptor("libother.so", "RunFunction");
    EXPECT_REFUSED(load_kernel(binary), ACL_ERROR_RT_KERNEL_LOOKUP,
                   "aicpu_kernels_device/libother.so");
    write_descriptor("libtest.so", "Missing");
    EXPECT_REFUSED(load_kernel(binary), ACL_ERROR_RT_KERNEL_LOOKUP, "does not export Missing");
    write_descriptor("libtest.so", "RunFunction");
    EXPECT_OK(load_kernel(binary));
  });
}

TEST(Kernels, RunWhenTheirStreamReachesThemAndSeeDeviceMemory) {
  with_kernel(on_950, [](const CustomOperator& op) {
    const DeviceArray<char> length(1, 0);
    const DeviceArray<uint16_t> data(4, static_cast<uint16_t>(40'000 + op.rank));
    EXPECT_OK(aclrtMemsetAsync(length.get(), 1, 2, 1, op.stream));
    EXPECT_OK(aclrtMemsetAsync(op.own, 8, 0, 8, op.stream));
    EXPECT_OK(run_in_kernel(op, [&] {
      op.meet(op.helper, 0);
      EXPECT_OK(HcommWriteReduceWithNotifyOnThread(op.helper, op.channel, op.remote, data.get(),
                                                   *length.get(), HCOMM_DATA_TYPE_UINT16,
                                                   HCOMM_REDUCE_MAX, 1));
      op.wait(op.helper, 1);
      op.meet(op.helper, 2);
      return HcommLocalCopyOnThread(op.helper, data.get(), op.own, 8);
    }));
    EXPECT_THAT(data.values(), testing::ElementsAre(40'001 - op.rank, 40'001 - op.rank, 0, 0));
  });
}

// Rank 1 is busy for so long that the write has arrived and the data is right. The race can only be
// found from the missing wait.
TEST(Kernels, ARaceIsFoundAlthoughTheDataIsRight) {
  with_kernel(on_950, [](const CustomOperator& op) {
    const DeviceArray<int> data(1, op.rank == 0 ? 42 : 0);
    char* busy_work = static_cast<char*>(device_bytes(16 * mebibyte));
    const aclError error = run_in_kernel(op, [&] {
      op.meet(op.helper, 0);
      if (op.rank == 0) {
        EXPECT_OK(HcommWriteOnThread(op.helper, op.channel, op.remote, data.get(), 4));
      } else {
        EXPECT_OK(
            HcommLocalCopyOnThread(op.helper, busy_work, busy_work + 8 * mebibyte, 8 * mebibyte));
        EXPECT_OK(HcommLocalCopyOnThread(op.helper, data.get(), op.own, 4));
      }
      op.meet(op.helper, 1);
      return 0;
    });
    EXPECT_REFUSED(error, ACL_ERROR_RT_INTERNAL_ERROR,
                   "bytes [0, 4) of the HCCL buffer on device 1");
    EXPECT_THAT(data.values(), testing::ElementsAre(42));
  });
}

// The vendor's sample operators rely on this.
TEST(Kernels, MayReuseTheSourceOfAWriteOverUbAtOnce) {
  with_kernel(on_950, [](const CustomOperator& op) {
    const DeviceArray<char> data(mebibyte, static_cast<char>(op.rank + 1));
    const DeviceArray<char> junk(1, 9);
    EXPECT_OK(run_in_kernel(op, [&] {
      op.meet(op.helper, 0);
      EXPECT_OK(HcommWriteOnThread(op.helper, op.channel, op.remote, data.get(), mebibyte));
      EXPECT_OK(HcommLocalCopyOnThread(op.helper, data.get(), junk.get(), 1));
      op.meet(op.helper, 1);
      return HcommLocalCopyOnThread(op.helper, data.get(), op.own, 1);
    }));
    EXPECT_EQ(data.values()[0], 2 - op.rank);
  });
}

TEST(Kernels, AFailureOrAnOpenBatchFailsTheStream) {
  const std::map<std::string, std::function<unsigned int(const CustomOperator&)>> cases{
      {"returned 1 after HcommWriteOnThread: a transfer over UB has at most 256 MiB",
       [](const CustomOperator& op) {
         return HcommWriteOnThread(op.helper, op.channel, op.remote, op.own, 257 * mebibyte);
       }},
      {"it has not called HcommBatchModeEnd",
       [](const CustomOperator&) { return HcommBatchModeStart("tag"); }},
  };
  for (const auto& [text, tasks] : cases) {
    with_kernel(on_950, [&](const CustomOperator& op) {
      if (op.rank == 1) return;
      EXPECT_REFUSED(run_in_kernel(op, [&] { return tasks(op); }), ACL_ERROR_RT_INTERNAL_ERROR,
                     text);
    });
  }
}

TEST(Kernels, OnA3NeedTheirCommunicator) {
  with_kernel(on_a3, [](const CustomOperator& op) {
    if (op.rank == 1) return;
    EXPECT_REFUSED(run_in_kernel(op, [] { return 0; }), ACL_ERROR_RT_INTERNAL_ERROR,
                   "HcommAcquireComm");
  });
}

/// Runs an empty kernel, behind which that many calls are enqueued.
aclError run_before_calls(const CustomOperator& op, int calls, bool held = true) {
  const DeviceArray<float> data(1, 0);
  EXPECT_OK(sum(op, data.get(), 1));
  EXPECT_OK(op.synchronize());
  const auto enqueue_calls = [&] {
    for (int call = 0; call < calls; ++call) EXPECT_OK(sum(op, data.get(), 1));
  };
  return run_in_kernel(op, [] { return 0; },
                       {.acquires = true, .behind = enqueue_calls, .held = held});
}

TEST(VendorKernels, OnThe950RunAheadOntoTheThreadsThatAllShare) {
  const auto body = [](const CustomOperator& op) {
    EXPECT_REFUSED(run_before_calls(op, 1), ACL_ERROR_RT_FFTS_PLUS_TIMEOUT, "run ahead");
  };
  with_kernel(on_950, body, {{"PLAIT_MODE", "vendor"}});
}

TEST(VendorKernels, DoNotOvertakeAKernelOnAnIdleStreamAndNorDoOurs) {
  const auto body = [](const CustomOperator& op) {
    for (int round = 0; round < 5; ++round) EXPECT_OK(run_before_calls(op, 2, false));
  };
  with_kernel(on_950, body, {{"PLAIT_MODE", "vendor"}});
  with_kernel(on_950, body, {{"PLAIT_MODE", "plait"}});
  with_kernel(on_a3, body, {{"PLAIT_MODE", "vendor"}, {"HCCL_OP_RETRY_ENABLE", "L1:1"}});
}

TEST(VendorKernels, OnA3KeepTheLockWhileTheyMayRetry) {
  const auto body = [](const CustomOperator& op) {
    EXPECT_NE(run_before_calls(op, 1), ACL_SUCCESS);
    EXPECT_THAT(recent_error(), testing::HasSubstr("waits in HcommAcquireComm"));
  };
  with_kernel(on_a3, body, {{"PLAIT_MODE", "vendor"}, {"HCCL_OP_RETRY_ENABLE", "L1:1,L2:0"}});
}

// A queue holds 2,048 tasks, and every call has at least one on its first.
TEST(VendorKernels, OnA3KeepTheLockOnlyWhileAQueueIsFull) {
  const auto body = [](const CustomOperator& op) {
    EXPECT_OK(run_before_calls(op, 10));
    EXPECT_NE(run_before_calls(op, 2049), ACL_SUCCESS);
    EXPECT_THAT(recent_error(), testing::HasSubstr("waits in HcommAcquireComm"));
  };
  with_kernel(on_a3, body, {{"PLAIT_MODE", "vendor"}});
}

TEST(Kernels, OnThe950CannotUseRoce) {
  with_kernel("{product: ascend-950, servers: [1, 1], servers_per_pod: 1}",
              [](const CustomOperator& op) {
                const auto record = [&] {
                  return HcommChannelNotifyRecordOnThread(op.helper, op.channel, 0);
                };
                EXPECT_REFUSED(run_in_kernel(op, record), ACL_ERROR_RT_INTERNAL_ERROR, "RoCE");
              });
}

TEST(Kernels, OnThe950GetTheVendorsChannelWithItsThreeNotifies) {
  run_program({on_950, {{"PLAIT_MODE", "vendor"}}}, [] {
    install_kernel();
    with_communicator([](Member& member) {
      const DeviceArray<float> data(1, 0);
      EXPECT_OK(sum(member, data.get(), 1));
      const CustomOperator op(member, COMM_ENGINE_AICPU_TS, 8);
      const auto record = [&] {
        return HcommChannelNotifyRecordOnThread(op.helper, op.channel, 7);
      };
      EXPECT_REFUSED(run_in_kernel(op, record), ACL_ERROR_RT_INTERNAL_ERROR, "has 3 notifies");
    });
  });
}

}  // namespace
}  // namespace plait::cann

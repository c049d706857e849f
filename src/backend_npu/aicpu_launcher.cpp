#include <fmt/core.h>
#include <hccl/hccl_res_expt.h>
#include <hccl/hcomm_primitives.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <limits>
#include <utility>

#include "backend_npu/launcher.hpp"
#include "backend_npu/owned.hpp"
#include "backend_npu/settings.hpp"
#include "backend_npu/toolkit.hpp"

namespace plait::npu {
namespace {

namespace fs = std::filesystem;

// As in the vendor's operators, the kernel and the stream have longer timeouts than the tasks. So
// the first wait to time out is one for a peer, and the error names that peer.
constexpr std::uint32_t kernel_extra_seconds = 30;
constexpr std::uint32_t stream_extra_seconds = 50;

fs::path find_descriptor() {
  const fs::path within_opp = "vendors/plait/aicpu/config/libplait_aicpu_kernel.json";
  std::vector<fs::path> places;
  if (const std::string opp = variable("ASCEND_OPP_PATH"); !opp.empty()) places.emplace_back(opp);
  if (const fs::path home = variable("ASCEND_HOME_PATH"); !home.empty())
    places.push_back(home / "opp");
  places.push_back(hcomm_folder().parent_path() / "opp");
  for (const fs::path& place : places) {
    std::error_code ignored;
    if (fs::exists(place / within_opp, ignored)) return fs::canonical(place / within_opp);
  }
  throw Error(fmt::format("its package is not installed: there is no {}",
                          (places.front() / within_opp).string()));
}

Owned load_binary() {
  for (const char* name : {"HcclCommGetStatus", "HcclThreadExportToCommEngine", "HcclEngineCtxCopy",
                           "HcclEngineCtxDestroy"}) {
    if (hcomm_symbol(name) == nullptr) throw Error(fmt::format("this CANN lacks {}", name));
  }
  aclrtBinaryLoadOption option{ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE, {}};
  option.value.cpuKernelMode = 0;
  aclrtBinaryLoadOptions options{&option, 1};
  aclrtBinHandle binary = nullptr;
  check_acl(aclrtBinaryLoadFromFile(find_descriptor().c_str(), &options, &binary),
            "aclrtBinaryLoadFromFile");
  return {binary, aclrtBinaryUnLoad};
}

// On the 950 all operators put their tasks on the same threads, in the order in which their kernels
// run. The vendor's kernels run ahead of the caller's stream, on that of the first host thread.
// Ours must run there too, or a later call's tasks could get ahead of ours and wait for them for
// ever. Null means the caller's stream, which the vendor also takes where it cannot get that one.
aclrtStream find_kernel_stream(const LaunchTarget& target) {
  if (!traits_of(target.chip).primitives.exposes_thread_streams ||
      hcomm_symbol("HcclThreadResGetInfo") == nullptr) {
    return nullptr;
  }
  ThreadHandle thread = 0;
  check_hccl(HcclThreadAcquire(target.comm, COMM_ENGINE_CPU, 1, 1, &thread), "HcclThreadAcquire");
  aclrtStream stream = nullptr;
  const HcclResult result =
      HcclThreadResGetInfo(target.comm, thread, THREAD_RES_TYPE_STREAM, sizeof stream, &stream);
  if (result == HCCL_E_NOT_SUPPORT) return nullptr;
  check_hccl(result, "HcclThreadResGetInfo");
  return stream;
}

/// A program in device memory.
struct Resident {
  std::string tag;
  void* address = nullptr;
  Bytes bytes = 0;
  /// Its thread 0, as the host addresses it.
  ThreadHandle main = 0;
  WindowPlace output{};
};

class AicpuLauncher final : public Launcher {
 public:
  explicit AicpuLauncher(LaunchTarget target)
      : target_(std::move(target)),
        binary_(load_binary()),
        kernel_stream_(find_kernel_stream(target_)) {
    check_acl(aclrtBinaryGetFunction(binary_.get(), "PlaitRunProgramV3", &function_),
              "aclrtBinaryGetFunction");
  }

  std::unique_ptr<Executable> load(Program program) override;

  void retire(std::string tag) { retired_.push_back(std::move(tag)); }

  void collect(aclrtStream stream) override {
    while (!draining_.empty() && has_passed(draining_.front().event)) {
      for (const std::string& tag : draining_.front().tags) {
        check_hccl(HcclEngineCtxDestroy(target_.comm, tag.c_str(), COMM_ENGINE_AICPU_TS),
                   "HcclEngineCtxDestroy");
      }
      draining_.pop_front();
    }
    Owned event = make_event();
    check_acl(aclrtRecordEvent(event.get(), stream), "aclrtRecordEvent");
    draining_.push_back({std::move(event), std::exchange(retired_, {})});
  }

  void run(const Resident& resident, hccl::Bases bases, aclrtStream stream) const {
    const Dispatcher::Selection selected(*target_.dispatcher);
    target_.dispatcher->stop_recording();
    ThreadHandle host = 0;
    check_hccl(HcclThreadAcquireWithStream(target_.comm, COMM_ENGINE_CPU_TS, stream, 1, &host),
               "HcclThreadAcquireWithStream");
    program::Launch launch{
        .magic = program::magic,
        .version = program::version,
        .program = reinterpret_cast<std::uintptr_t>(resident.address),
        .program_bytes = resident.bytes,
        .input = reinterpret_cast<std::uintptr_t>(bases.input),
        .output = reinterpret_cast<std::uintptr_t>(bases.output),
        .host_thread = exported(host, COMM_ENGINE_AICPU_TS),
        .timeout = target_.timeout,
        .has_dispatcher = traits_of(target_.chip).primitives.has_dispatcher,
        .window = reinterpret_cast<std::uintptr_t>(resident.output.window),
        .window_offset = resident.output.offset,
    };
    target_.name.copy(launch.communicator, sizeof launch.communicator - 1);

    check_hccl(HcommThreadNotifyRecordOnThread(host, resident.main, 0),
               "HcommThreadNotifyRecordOnThread");
    launch_kernel(launch, kernel_stream_ != nullptr ? kernel_stream_ : stream);
    check_hccl(HcommThreadNotifyWaitOnThread(host, 0, target_.timeout + stream_extra_seconds),
               "HcommThreadNotifyWaitOnThread");
  }

 private:
  /// Programs that kernels may still read until the event has passed.
  struct Draining {
    Owned event;
    std::vector<std::string> tags;
  };

  static bool has_passed(const Owned& event) {
    aclrtEventRecordedStatus status{};
    check_acl(aclrtQueryEventStatus(event.get(), &status), "aclrtQueryEventStatus");
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  }

  ThreadHandle exported(ThreadHandle thread, CommEngine engine) const {
    ThreadHandle handle = 0;
    check_hccl(HcclThreadExportToCommEngine(target_.comm, 1, &thread, engine, &handle),
               "HcclThreadExportToCommEngine");
    return handle;
  }

  void launch_kernel(program::Launch& launch, aclrtStream stream) const {
    aclrtArgsHandle arguments = nullptr;
    aclrtParamHandle parameter = nullptr;
    check_acl(aclrtKernelArgsInit(function_, &arguments), "aclrtKernelArgsInit");
    check_acl(aclrtKernelArgsAppend(arguments, &launch, sizeof launch, &parameter),
              "aclrtKernelArgsAppend");
    check_acl(aclrtKernelArgsFinalize(arguments), "aclrtKernelArgsFinalize");
    aclrtLaunchKernelAttr limit{ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT, {}};
    limit.value.timeout = std::min<std::uint32_t>(target_.timeout + kernel_extra_seconds,
                                                  std::numeric_limits<std::uint16_t>::max());
    aclrtLaunchKernelCfg config{&limit, 1};
    check_acl(aclrtLaunchKernelWithConfig(function_, 1, stream, &config, arguments, nullptr),
              "aclrtLaunchKernelWithConfig");
  }

  LaunchTarget target_;
  Owned binary_;
  aclrtStream kernel_stream_;
  aclrtFuncHandle function_ = nullptr;
  std::uint64_t loaded_ = 0;
  std::vector<std::string> retired_;
  std::deque<Draining> draining_;
};

class AicpuExecutable final : public Executable {
 public:
  AicpuExecutable(AicpuLauncher& launcher, Resident resident)
      : launcher_(launcher), resident_(std::move(resident)) {}
  ~AicpuExecutable() override { launcher_.retire(std::move(resident_.tag)); }

  void run(hccl::Bases bases, aclrtStream stream) override {
    launcher_.run(resident_, bases, stream);
  }
  void place_output(WindowPlace place) override { resident_.output = place; }

 private:
  AicpuLauncher& launcher_;
  Resident resident_;
};

std::unique_ptr<Executable> AicpuLauncher::load(Program program) {
  Resident resident{.tag = fmt::format("plait_program_{}", loaded_++),
                    .bytes = program.bytes().size(),
                    .main = exported(program.view().threads[0].handle, COMM_ENGINE_CPU_TS)};
  const char* tag = resident.tag.c_str();
  check_hccl(HcclEngineCtxCreate(target_.comm, tag, COMM_ENGINE_AICPU_TS, resident.bytes,
                                 &resident.address),
             "HcclEngineCtxCreate");
  check_hccl(HcclEngineCtxCopy(target_.comm, COMM_ENGINE_AICPU_TS, tag, program.bytes().data(),
                               resident.bytes, 0),
             "HcclEngineCtxCopy");
  return std::make_unique<AicpuExecutable>(*this, std::move(resident));
}

}  // namespace

std::unique_ptr<Launcher> make_aicpu_launcher(LaunchTarget target) {
  try {
    return std::make_unique<AicpuLauncher>(std::move(target));
  } catch (const Error& error) {
    throw Unsupported(fmt::format("the AICPU kernel does not load: {}", error.what()));
  }
}

}  // namespace plait::npu

#include <map>
#include <span>

#include "backend_npu/host_reducer.hpp"
#include "backend_npu/kernel/interpreter.hpp"
#include "backend_npu/launcher.hpp"

namespace plait::npu {
namespace {

class HostLauncher final : public Launcher {
 public:
  explicit HostLauncher(LaunchTarget target) : target_(std::move(target)) {}

  std::unique_ptr<Executable> load(Program program) override;

  void run(const program::View& view, hccl::Bases bases, aclrtStream stream) {
    // The primitives find their communicator through the calling thread.
    check_hccl(HcommAcquireComm(target_.name.c_str()), "HcommAcquireComm");
    try {
      issue(view, bases, stream);
    } catch (...) {
      HcommReleaseComm(target_.name.c_str());
      throw;
    }
    check_hccl(HcommReleaseComm(target_.name.c_str()), "HcommReleaseComm");
  }

 private:
  void issue(const program::View& view, hccl::Bases bases, aclrtStream stream) {
    program::Frame frame{0, reinterpret_cast<std::uintptr_t>(bases.input),
                         reinterpret_cast<std::uintptr_t>(bases.output), target_.timeout};
    check_hccl(HcclThreadAcquireWithStream(target_.comm, COMM_ENGINE_CPU_TS, stream,
                                           view.threads[0].notifies, &frame.main),
               "HcclThreadAcquireWithStream");
    const auto type = static_cast<DataType>(view.header->type);
    const auto reduction = static_cast<ReduceOp>(view.header->reduction);
    const bool through_host = !device_reduces(type, reduction);

    const program::Interpreter interpreter(view, frame);
    for (const program::Instruction& step :
         std::span(view.instructions, view.header->instructions)) {
      if (through_host && step.code == program::Code::reduce) {
        HostReducer& reducer = reducers_.try_emplace(step.thread, target_.comm).first->second;
        reducer.enqueue(
            interpreter.thread(step.thread),
            {type, reduction, interpreter.to(step), interpreter.from(step), step.amount},
            target_.timeout);
      } else {
        check_hccl(interpreter.issue(step), "submitting a task");
      }
    }
  }

  LaunchTarget target_;
  std::map<int, HostReducer> reducers_;
};

class HostExecutable final : public Executable {
 public:
  HostExecutable(HostLauncher& launcher, Program program)
      : launcher_(launcher), program_(std::move(program)) {}

  void run(hccl::Bases bases, aclrtStream stream) override {
    launcher_.run(program_.view(), bases, stream);
  }

 private:
  HostLauncher& launcher_;
  Program program_;
};

std::unique_ptr<Executable> HostLauncher::load(Program program) {
  return std::make_unique<HostExecutable>(*this, std::move(program));
}

}  // namespace

std::unique_ptr<Launcher> make_host_launcher(LaunchTarget target) {
  return std::make_unique<HostLauncher>(std::move(target));
}

}  // namespace plait::npu

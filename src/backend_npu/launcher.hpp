// How a program's tasks reach a device, on each engine.
#pragma once

#include <memory>
#include <string>

#include "backend_npu/dispatcher.hpp"
#include "backend_npu/npu_fabric.hpp"
#include "backend_npu/symmetric_memory.hpp"
#include "cann_abi/operators/arguments.hpp"

namespace plait::npu {

/// A program that is ready to run, with whatever its launcher keeps for it.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// Enqueues the program on the stream, and does not wait for it.
  virtual void run(hccl::Bases bases, aclrtStream stream) = 0;
  /// For the runs from now on of a program that reaches its peers' outputs, which only a kernel
  /// can.
  virtual void place_output(WindowPlace /*place*/) {}
};

/// A launcher must outlive the executables that it loads.
class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  virtual std::unique_ptr<Executable> load(Program program) = 0;
  /// Frees what destroyed executables held, once the work now on `stream` has ended.
  virtual void collect(aclrtStream /*stream*/) {}
};

struct LaunchTarget {
  HcclComm comm = nullptr;
  std::string name;
  Chip chip{};
  /// The timeout of each wait, in seconds.
  std::uint32_t timeout = 0;
  Engine engine = Engine::host;
  /// The queue pairs of each RoCE channel.
  int queue_pairs = 1;
  /// It outlives the launcher.
  const Dispatcher* dispatcher = nullptr;
};

/// The launcher for the target's engine, which is one of the kinds below. Throws Unsupported,
/// saying why, if that engine cannot run here.
std::unique_ptr<Launcher> make_launcher(LaunchTarget target);

/// The host submits the tasks: in batches on the engine `host`, and otherwise one by one.
std::unique_ptr<Launcher> make_host_launcher(LaunchTarget target);
/// A kernel submits them. Throws Unsupported, saying why, if the kernel cannot be loaded.
std::unique_ptr<Launcher> make_aicpu_launcher(LaunchTarget target);

}  // namespace plait::npu

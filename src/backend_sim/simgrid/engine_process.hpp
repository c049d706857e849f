// A child process that holds SimGrid's engine for one simulation.
#pragma once

#include <sys/types.h>

#include <cstddef>

#include "backend_sim/simgrid/protocol.hpp"

namespace plait::sim {

/// A process can have only one SimGrid engine. Its clock never goes back, it takes over signal
/// handlers, and it aborts on errors. With a process for each simulation, every one starts at time
/// 0, any number can run at once, and none can harm the program that uses Plait.
class EngineProcess {
 public:
  /// Throws Error if the program is missing or cannot be started.
  explicit EngineProcess(std::size_t most_resources);
  EngineProcess(const EngineProcess&) = delete;
  EngineProcess& operator=(const EngineProcess&) = delete;
  ~EngineProcess();

  /// Throws Error if the process has ended.
  void exchange(protocol::Request& request, protocol::Reply& reply);

 private:
  int spawn();
  int close_and_wait();
  [[noreturn]] void throw_ended();

  pid_t child_ = -1;
  int socket_;
  protocol::Connection connection_;
};

}  // namespace plait::sim

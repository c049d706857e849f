#include "backend_sim/simgrid/engine_process.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>
#include <system_error>
#include <utility>

#include "backend_sim/network/installed_file.hpp"
#include "plait/error.hpp"

namespace plait::sim {

EngineProcess::EngineProcess(std::size_t most_resources) : socket_(spawn()), connection_(socket_) {
  protocol::Platform platform{most_resources};
  if (!connection_.send(platform)) throw_ended();
}

EngineProcess::~EngineProcess() { close_and_wait(); }

void EngineProcess::exchange(protocol::Request& request, protocol::Reply& reply) {
  if (child_ < 0 || !connection_.send(request) || !connection_.receive(reply)) throw_ended();
}

/// Returns our end of the socket.
int EngineProcess::spawn() {
  std::string program = find_installed_file("plait-simgrid").string();
  const auto cannot_start = [&](int error) {
    return Error(
        fmt::format("cannot start {}: {}", program, std::generic_category().message(error)));
  };
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw cannot_start(errno);
  }
  const auto [ours, theirs] = sockets;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
  // In a process group of its own, the child does not get the terminal's Ctrl-C, which is for our
  // program to handle. It still ends with us, because its socket then closes.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int error =
      posix_spawn(&child_, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);

  close(theirs);
  if (error == 0) return ours;
  close(ours);
  throw cannot_start(error);
}

/// Returns the child's status as waitpid gives it, or 0 if that is not known.
int EngineProcess::close_and_wait() {
  if (child_ < 0) return 0;
  // Closing alone would not reach the child if a fork of this process still held the socket.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  int status = 0;
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = -1;
  return status;
}

void EngineProcess::throw_ended() {
  const int status = close_and_wait();
  throw Error(fmt::format("SimGrid's process, plait-simgrid, ended early with {} {}",
                          WIFSIGNALED(status) ? "signal" : "status",
                          WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)));
}

}  // namespace plait::sim

#include "virtual_cann/protocol/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace plait::cann {
namespace {

// A duplicate with a number above those that the child is given, so that setting those up cannot
// overwrite it.
File copy_above_reserved(const File& file) {
  File copy(fcntl(file.get(), F_DUPFD_CLOEXEC, parent_descriptor + 1));
  if (!copy) fail_system_call("start the simulator");
  return copy;
}

void start_detached(const std::filesystem::path& program, const File& listener,
                    const File& parent) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, listener.get(), listener_descriptor);
  posix_spawn_file_actions_adddup2(&files, parent.get(), parent_descriptor);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  std::string name = program.string();
  const std::array<char*, 2> arguments{name.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, name.c_str(), &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    errno = error;
    fail_system_call(fmt::format("start {}", name));
  }
  // The simulator forks and its first process exits, so that the program is left with no child.
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
}

}  // namespace

Socket spawn_simulator(const std::filesystem::path& cann_home, const File& listener,
                       const SimulatorSettings& settings) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_system_call("start the simulator");
  }
  Socket socket{File(ends[0])};
  {
    const File far_end(ends[1]);
    start_detached(cann_home / "libexec/plait-simulator", copy_above_reserved(listener),
                   copy_above_reserved(far_end));
  }
  std::string bytes;
  append_frame(bytes, {}, settings);
  socket.send(bytes);
  await_reply(socket);
  return socket;
}

std::string_view await_reply(Socket& socket) {
  std::optional<Frame> frame;
  while (!(frame = socket.next())) {
    if (!socket.receive()) refuse(Status::remote, "the simulator has ended");
  }
  if (frame->envelope.status != Status::ok) {
    throw Refusal(frame->envelope.status, decoded<std::string>(frame->body));
  }
  return frame->body;
}

}  // namespace plait::cann

#include "backend_npu/bench/rank_processes.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#include "plait/error.hpp"

namespace plait::bench {
namespace {

constexpr const char* started_variable = "PLAIT_BENCH_STARTED";

pid_t start_rank(char** arguments, const RankAssignment& assignment) {
  std::string marker = fmt::format("{}=1", started_variable);
  std::vector<char*> variables{marker.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  variables.push_back(nullptr);

  pid_t process = 0;
  std::array<int, 2> ends{-1, -1};
  // A pipe has room for the whole assignment, so the write does not wait for its reader.
  const bool is_written = pipe2(ends.data(), O_CLOEXEC) == 0 &&
                          write(ends[1], &assignment, sizeof assignment) == sizeof assignment;
  int error = is_written ? 0 : errno;
  if (is_written) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
    error = posix_spawn(&process, "/proc/self/exe", &files, nullptr, arguments, variables.data());
    posix_spawn_file_actions_destroy(&files);
  }
  for (const int end : ends) close(end);
  if (error != 0) {
    throw Error(fmt::format("cannot start rank {}: {}", assignment.rank, std::strerror(error)));
  }
  return process;
}

}  // namespace

bool is_started_rank() { return std::getenv(started_variable) != nullptr; }

RankAssignment read_assignment() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  RankAssignment assignment;
  if (std::fread(&assignment, sizeof assignment, 1, stdin) != 1) {
    throw InputError(
        fmt::format("{} is set, but no rank 0 has started this process", started_variable));
  }
  return assignment;
}

RankProcesses::RankProcesses(char** arguments, int ranks, const HcclRootInfo& root) {
  for (int rank = 1; rank < ranks; ++rank) {
    processes_.push_back(start_rank(arguments, {rank, ranks, root}));
  }
}

// Waits for each process by its id, and not for any child, since CANN may have children of its own.
void RankProcesses::wait() {
  const auto has_ended = [](pid_t process) {
    int status = 0;
    const pid_t ended = waitpid(process, &status, WNOHANG);
    if (ended < 0 || status != 0) throw Error("another rank has failed");
    return ended != 0;
  };
  while (!processes_.empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::erase_if(processes_, has_ended);
  }
}

}  // namespace plait::bench

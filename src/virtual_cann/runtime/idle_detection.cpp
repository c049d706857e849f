#include "virtual_cann/runtime/idle_detection.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace plait::cann {
namespace {

bool has_children() {
  siginfo_t unused{};
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

ThreadState state_of_task(const std::filesystem::path& task) {
  std::ifstream call(task / "syscall");
  long number = 0;
  unsigned long address = 0;
  unsigned long operation = 0;
  unsigned long value = 0;
  unsigned long timeout = 0;
  call >> number >> std::hex >> address >> operation >> value >> timeout;
  if (!call) return ThreadState::running;
  if (number != SYS_futex || timeout != 0) return ThreadState::sleeping;
  const auto command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return ThreadState::sleeping;
  // Another process may wake a shared futex, unless it is the one on which a thread is joined.
  std::error_code ignored;
  const bool is_private =
      (operation & FUTEX_PRIVATE_FLAG) != 0 ||
      std::filesystem::exists(task.parent_path() / std::to_string(value), ignored);
  return is_private ? ThreadState::blocked : ThreadState::sleeping;
}

}  // namespace

ThreadState state_of_thread(int thread) {
  return state_of_task("/proc/self/task/" + std::to_string(thread));
}

bool other_threads_are_blocked() {
  const std::string self = std::to_string(syscall(SYS_gettid));
  std::error_code error;
  std::filesystem::directory_iterator task("/proc/self/task", error);
  for (; !error && task != std::filesystem::directory_iterator(); task.increment(error)) {
    if (task->path().filename() != self && state_of_task(task->path()) != ThreadState::blocked)
      return false;
  }
  return !error && !has_children();
}

}  // namespace plait::cann

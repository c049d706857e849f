#include "cli/worker.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "cli/command.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"

namespace plait::cli {
namespace {

/// Sends the result as JSON, or else the error's message; the exit status tells which.
[[noreturn]] void work_and_exit(const std::function<Json()>& work, int pipe) {
  Exit status = Exit::failed;
  std::string reply;
  try {
    reply = text::compact_json(work());
    status = Exit::success;
  } catch (const InputError& error) {
    reply = error.what();
    status = Exit::bad_input;
  } catch (const std::bad_alloc&) {
    reply = "out of memory";
  } catch (const std::exception& error) {
    reply = error.what();
  }
  for (std::string_view left = reply; !left.empty();) {
    const ssize_t sent = write(pipe, left.data(), left.size());
    if (sent < 0 && errno != EINTR) _exit(static_cast<int>(Exit::failed));
    if (sent > 0) left.remove_prefix(sent);
  }
  _exit(static_cast<int>(status));
}

std::atomic<double>* new_shared_fraction() {
  void* memory = mmap(nullptr, sizeof(std::atomic<double>), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  }
  return new (memory) std::atomic<double>(0);
}

}  // namespace

Worker::Worker(const std::function<Json()>& work) : progress_(new_shared_fraction()) {
  // If whatever started us ignores SIGCHLD, we inherit that, and waitpid would give no status.
  std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  const pid_t parent = getpid();
  child_ = pipe(ends.data()) == 0 ? fork() : -1;
  if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (child_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(static_cast<int>(Exit::failed));
    const ProgressObserver observer(*progress_);
    work_and_exit(work, ends[1]);
  }
  close(ends[1]);
  pipe_ = ends[0];
}

Worker::~Worker() {
  close(pipe_);
  munmap(progress_, sizeof *progress_);
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

bool Worker::receive() {
  std::array<char, 65536> buffer;
  const ssize_t got = read(pipe_, buffer.data(), buffer.size());
  if (got > 0) received_.append(buffer.data(), got);
  if (got > 0 || (got < 0 && errno == EINTR)) return false;
  waitpid(std::exchange(child_, 0), &wait_status_, 0);
  return true;
}

Json Worker::result() const {
  if (WIFSIGNALED(wait_status_)) {
    const int signal = WTERMSIG(wait_status_);
    throw Error(fmt::format("the simulation ended with the signal '{}'{}", strsignal(signal),
                            signal == SIGKILL ? ", probably for lack of memory" : ""));
  }
  const auto status = static_cast<Exit>(WEXITSTATUS(wait_status_));
  if (status == Exit::bad_input) throw InputError(received_);
  if (status != Exit::success) throw Error(received_);
  return Json::parse(received_);
}

}  // namespace plait::cli

#include "virtual_cann/launcher/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>

#include "core/base/log.hpp"
#include "virtual_cann/protocol/socket.hpp"

namespace plait::cann {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// After one process has failed, the others have this long to print their own errors.
constexpr auto time_to_report = 2s;
constexpr auto time_to_terminate = 1s;

// While it lives, these signals are taken with `next` instead of being delivered.
class Signals {
 public:
  Signals() {
    sigemptyset(&watched_);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) sigaddset(&watched_, signal);
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched_, &before_);
  }
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { restore(); }

  void restore() const { sigprocmask(SIG_SETMASK, &before_, nullptr); }
  /// Waits a short while for a signal, and returns whether it is one that asks to stop.
  bool next_is_stop() const {
    const timespec patience{0, 100'000'000};
    const int signal = sigtimedwait(&watched_, nullptr, &patience);
    return signal > 0 && signal != SIGCHLD;
  }

 private:
  sigset_t watched_{};
  sigset_t before_{};
};

void signal_children(int signal) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::string stat;
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    // "pid (name) state parent", where the name may hold anything.
    std::istringstream rest(stat.substr(stat.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (rest >> state >> parent && parent == getpid()) kill(std::stoi(stat), signal);
  }
}

pid_t fork_bound_to_parent(int signal_at_its_death) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_system_call("start a process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, signal_at_its_death);
  if (getppid() != parent) _exit(1);
  return 0;
}

class Supervisor {
 public:
  Supervisor(const Signals& signals, const std::function<void(int)>& exited)
      : signals_(signals), exited_(exited) {}

  Ending run(const std::vector<std::string>& command, const std::vector<Variables>& processes) {
    // Orphans come to this process, which can therefore find and end them.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    is_alone_ = processes.size() == 1;
    try {
      for (const Variables& variables : processes) start(command, variables);
      watch();
    } catch (const Error& error) {
      log::error("{}", error.what());
      ending_ = Ending::not_started;
    }
    end_descendants();
    return ending_;
  }

 private:
  void start(std::vector<std::string> command, const Variables& variables) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_system_call("start a process");
    const File from_child(ends[0]);
    File to_parent(ends[1]);
    const pid_t child = fork_bound_to_parent(SIGKILL);
    if (child == 0) {
      signals_.restore();
      for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
      setenv("PLAIT_JOB_PID", std::to_string(getpid()).c_str(), 1);
      std::vector<char*> words(command.size() + 1);
      for (std::size_t at = 0; at < command.size(); ++at) words[at] = command[at].data();
      execvp(words[0], words.data());
      const int error = errno;
      _exit(write(to_parent.get(), &error, sizeof error) > 0 ? 1 : 2);
    }
    to_parent = File{};
    if (int error = 0; read(from_child.get(), &error, sizeof error) > 0) {
      errno = error;
      fail_system_call(fmt::format("run '{}'", command[0]));
    }
    running_.emplace(child, static_cast<int>(running_.size()));
  }

  void watch() {
    while (!running_.empty() && !(failed_at_ && Clock::now() > *failed_at_ + time_to_report)) {
      if (signals_.next_is_stop()) {
        ending_ = Ending::interrupted;
        return;
      }
      int status = 0;
      for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (const auto entry = running_.extract(child)) note_exit(entry.mapped(), status);
      }
    }
  }

  void note_exit(int rank, int status) {
    exited_(rank);
    if (status == 0 || failed_at_) return;
    failed_at_ = Clock::now();
    ending_ = Ending::failed;
    const std::string who = is_alone_ ? "the program" : fmt::format("rank {}", rank);
    if (WIFEXITED(status)) return log::error("{} exited with status {}", who, WEXITSTATUS(status));
    log::error(
        "{} was killed by signal {} ({}){}", who, WTERMSIG(status), strsignal(WTERMSIG(status)),
        WTERMSIG(status) == SIGSEGV ? "; note that the host cannot dereference device memory" : "");
  }

  void end_descendants() const {
    const auto any_left = [] {
      pid_t child = 0;
      while ((child = waitpid(-1, nullptr, WNOHANG)) > 0) {
      }
      return child == 0;
    };
    if (any_left()) signal_children(SIGTERM);
    const Clock::time_point deadline = Clock::now() + time_to_terminate;
    while (any_left()) {
      if (Clock::now() > deadline) signal_children(SIGKILL);
      signals_.next_is_stop();
    }
  }

  const Signals& signals_;
  const std::function<void(int)>& exited_;
  std::map<pid_t, int> running_;
  bool is_alone_ = false;
  std::optional<Clock::time_point> failed_at_;
  Ending ending_ = Ending::succeeded;
};

}  // namespace

// The supervisor is a process of its own, so that it can clean up after a caller that is killed.
Ending supervise(const std::vector<std::string>& command, const std::vector<Variables>& processes,
                 const std::function<void(int)>& exited) {
  const Signals signals;
  const pid_t supervisor = fork_bound_to_parent(SIGTERM);
  if (supervisor == 0) _exit(static_cast<int>(Supervisor(signals, exited).run(command, processes)));
  int status = 0;
  while (waitpid(supervisor, &status, WNOHANG) == 0) {
    if (signals.next_is_stop()) kill(supervisor, SIGTERM);
  }
  return WIFEXITED(status) ? static_cast<Ending>(WEXITSTATUS(status)) : Ending::failed;
}

}  // namespace plait::cann

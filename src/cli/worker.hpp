// A function that runs in a child process.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <string>

#include "core/text/json.hpp"

namespace plait::cli {

/// The child is killed when this object is destroyed, or when this process dies.
class Worker {
 public:
  explicit Worker(const std::function<Json()>& work);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// It becomes readable when `receive` has something to take.
  int descriptor() const { return pipe_; }
  /// Takes what the child has sent so far. True once it has ended.
  bool receive();
  /// How far the function has reported to have come, from 0 to 1.
  double progress() const { return progress_->load(std::memory_order_relaxed); }
  /// What the function returned. If it threw or crashed, this throws InputError or Error.
  Json result() const;

 private:
  /// In memory that is shared with the child.
  std::atomic<double>* progress_;
  pid_t child_ = 0;
  int pipe_ = -1;
  int wait_status_ = 0;
  std::string received_;
};

}  // namespace plait::cli

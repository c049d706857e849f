// Shows at a terminal how far the reading of a large input has come.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "core/base/progress.hpp"

namespace plait::cli {

/// While it lives, it shows what this thread gives to report_progress. It must be gone before a
/// sweep starts, since a process with threads cannot fork safely.
class ReadingProgress {
 public:
  explicit ReadingProgress(const std::string& path, const char* doing = "reading");

 private:
  std::atomic<double> fraction_ = 0;
  ProgressObserver observer_{fraction_};
  std::jthread painter_;
};

}  // namespace plait::cli

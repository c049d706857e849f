// One line on a terminal that says how far a sweep has come, once the wait is long enough to
// notice.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "plait/types.hpp"

namespace plait::cli {

struct SweepProgress {
  std::size_t done = 0;
  std::size_t total = 0;
  /// Of all the work, including that of unfinished simulations.
  double fraction = 0;
  std::string_view running;
  std::string_view doing = "simulating";
};

/// As "42% in 8 s, about 11 s left; 1 of 3 done; simulating ring, 1 GiB".
std::string describe(const SweepProgress& progress, Seconds waited);

class ProgressLine {
 public:
  ProgressLine();

  void show(const SweepProgress& progress);
  void clear();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool terminal_;
  bool shown_ = false;
};

}  // namespace plait::cli

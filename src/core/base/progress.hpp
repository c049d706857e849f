// How far a long piece of work has come. The code that knows reports it, and a front end that wants
// to show it observes, so nothing between the two has to pass it along.
#pragma once

#include <atomic>

namespace plait {

/// While it lives, this thread's reports go to `fraction`, as a number from 0 to 1.
class ProgressObserver {
 public:
  explicit ProgressObserver(std::atomic<double>& fraction);
  ProgressObserver(const ProgressObserver&) = delete;
  ProgressObserver& operator=(const ProgressObserver&) = delete;
  ~ProgressObserver();
};

/// While it lives, this thread's reports are of one part of the work, which lies between these
/// fractions of the whole. Parts nest.
class ProgressPart {
 public:
  ProgressPart(double begin, double end);
  ProgressPart(const ProgressPart&) = delete;
  ProgressPart& operator=(const ProgressPart&) = delete;
  ~ProgressPart();

 private:
  double outer_begin_;
  double outer_length_;
};

/// The fraction of the innermost part that is done.
void report_progress(double fraction);

}  // namespace plait

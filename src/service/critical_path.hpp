// The chain of tasks that decides how long a collective takes.
#pragma once

#include <string>
#include <vector>

#include "service/plan.hpp"

namespace plait {

/// A stretch of the path. Together they cover the whole time, without gaps.
struct Leg {
  /// As "hccs transfer", "local copy" or "launch and issue".
  std::string kind;
  /// As "write to rank 9".
  std::string title;
  Rank rank = 0;
  Seconds start = 0;
  Seconds end = 0;
};

class CriticalPath {
 public:
  /// It refers to the plan.
  explicit CriticalPath(const Plan& plan) : plan_(plan) {}

  void add(std::size_t group, const sim::TaskEvent& event);
  /// In order of time.
  std::vector<Leg> legs() const;

 private:
  struct Record {
    std::size_t group = 0;
    sim::TaskEvent event;
  };

  const Plan& plan_;
  /// By id.
  std::vector<Record> records_;
};

}  // namespace plait

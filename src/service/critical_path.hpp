// The chain of tasks that decides how long a collective takes.
#pragma once

#include <string>
#include <vector>

#include "service/plan.hpp"

namespace plait {

/// One part of the critical path. The segments cover the whole time, without gaps.
struct PathSegment {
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
  /// The plan must outlive it.
  explicit CriticalPath(const Plan& plan) : plan_(plan) {}

  void add(std::size_t group, const sim::TaskEvent& event);
  /// In order of time. Call it once every task has been added.
  std::vector<PathSegment> segments() const;

 private:
  struct Record {
    std::size_t group = 0;
    sim::TaskEvent event;
  };

  const Plan& plan_;
  /// Indexed by the task's id.
  std::vector<Record> records_;
};

}  // namespace plait

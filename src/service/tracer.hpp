// Puts what the simulator reports into a trace.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/trace/trace.hpp"
#include "service/plan.hpp"

namespace plait {

/// As "write to rank 9", with the cluster's rank.
std::string title_of(const Task& task, const Team& team);

class Tracer {
 public:
  /// Traces only these ranks of the cluster, or all if the list is empty.
  explicit Tracer(std::vector<Rank> ranks = {});

  bool shows(Rank rank) const;
  /// Adds a task, on a track whose name is `prefix` followed by the task's lane.
  void add(const Team& team, const std::string& prefix, const sim::TaskEvent& event);
  void add(std::span<const Rank> ranks, const std::string& track, const Trace::Span& span);

  const Trace& trace() const { return trace_; }

 private:
  /// Sorted.
  std::vector<Rank> ranks_;
  Trace trace_;
};

/// Simulates the plan without skipping any task, and gives each to the tracer.
void trace(const Plan& plan, Tracer& tracer);

}  // namespace plait

// Keeps the cost of sharing in proportion to the number of flows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend_sim/device/task_timing.hpp"
#include "core/topology/cluster.hpp"
#include "plait/types.hpp"

namespace plait::sim {

/// Where many flows are out of step, each start or stop changes the rates of a large part of them.
/// So solving flows draws on an allowance, to which each such change adds a little. When that runs
/// out, changes pile up here until they are worth solving all flows for.
class Backlog {
 public:
  /// Enough for about a second of simulating without a backlog.
  static constexpr std::int64_t usual_allowance = 1 << 21;

  /// How many flows may be solved for each change, while `flows` are held back. Few flows get
  /// more: each of them matters more, and together they cost little. Errors grow quickly with less
  /// effort; docs/performance.md has them for these figures.
  static std::int64_t effort(std::int64_t flows) {
    return std::max(least_effort, (1 << 18) / std::max<std::int64_t>(flows, 1));
  }

  Backlog(std::size_t resources, std::int64_t allowance)
      : full_allowance_(allowance), allowance_(allowance), dates_(resources) {}

  /// A flow that contends with others has started or stopped.
  void count_change(std::int64_t flows) {
    // Exact rates are worth twice the effort of a large backlog.
    allowance_ = std::min(allowance_ + std::max(effort(flows), 2 * least_effort), full_allowance_);
    ++changes_;
  }
  bool allows(std::size_t flows) const { return static_cast<std::int64_t>(flows) <= allowance_; }
  void spend(std::size_t flows) { allowance_ -= static_cast<std::int64_t>(flows); }
  /// The changes so far have been settled at once.
  void settled() { changes_ = 0; }
  void refill() { allowance_ = full_allowance_; }

  /// Even if nothing more changes, it falls due after a small part of the time that a typical flow
  /// takes.
  void open(Seconds now, std::int64_t flows, Seconds flow_time) {
    opened_ = now;
    deadline_ = now + whole_ticks(flow_time / static_cast<double>(3 * effort(flows)));
  }
  bool is_open() const { return deadline_ != never; }
  Seconds deadline() const { return deadline_; }
  bool is_due(Seconds now, std::int64_t flows) const {
    return now >= deadline_ || (changes_ + 1) * effort(flows) > flows;
  }
  void close() {
    for (const int resource : dated_) dates_[resource] = {};
    dated_.clear();
    deadline_ = never;
    allowance_ = changes_ = 0;
  }

  /// A flow has come to the resource, or left it.
  void date(int resource, Seconds when) {
    if (dates_[resource].count++ == 0) dated_.push_back(resource);
    dates_[resource].sum += when - opened_;
  }
  /// Whether so many of its flows have come or gone that the others' rates are far off.
  bool is_stale(int resource, std::size_t flows) const {
    return std::cmp_greater_equal(8 * dates_[resource].count, flows);
  }
  void forget(int resource) { dates_[resource] = {}; }
  /// When a flow's rate should have changed: at the mean time of the changes to its old and new
  /// bottlenecks, each of which may be -1. Without any, the change came from further away.
  Seconds date_of_change(int old_bottleneck, int new_bottleneck, Seconds now) const {
    Dates both;
    for (const int resource : {old_bottleneck, new_bottleneck}) {
      if (resource < 0) continue;
      both.sum += dates_[resource].sum;
      both.count += dates_[resource].count;
    }
    return opened_ + whole_ticks(both.count > 0 ? both.sum / both.count : (now - opened_) / 2);
  }

 private:
  static constexpr std::int64_t least_effort = 64;

  struct Dates {
    Seconds sum = 0;
    int count = 0;
  };

  std::int64_t full_allowance_;
  std::int64_t allowance_;
  std::int64_t changes_ = 0;
  Seconds opened_ = 0;
  Seconds deadline_ = never;
  std::vector<Dates> dates_;
  std::vector<int> dated_;
};

}  // namespace plait::sim

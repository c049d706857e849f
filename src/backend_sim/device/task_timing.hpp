// What a task costs, apart from sharing bandwidth. Predictions and live programs both use this.
#pragma once

#include <algorithm>
#include <cstdint>

#include "backend_sim/network/ticks.hpp"
#include "core/fabric/schedule.hpp"
#include "core/planner/time_on_lane.hpp"
#include "core/topology/product.hpp"

namespace plait::sim {

/// The processor that issues a rank's tasks: the host, or the AICPU. It works through one call
/// after another, and never waits for the device.
class Issuer {
 public:
  /// When each task of one call reaches its lane.
  struct Call {
    Seconds first = 0;
    Seconds step = 0;
    Seconds shortest = 0;

    /// Tasks count from 0 over all lanes, in the order of issue. Empty ones do not count.
    Seconds issued(std::uint64_t task) const { return first + static_cast<double>(task) * step; }
  };

  /// Takes up a call made at `called`, as soon as the one before has been issued.
  Call begin(const EngineCosts& costs, Seconds called) const {
    return {std::max(free_, called) + whole_ticks(costs.launch), whole_ticks(costs.issue),
            whole_ticks(costs.shortest)};
  }
  /// Closes the call once the number of its tasks is known.
  void end(const Call& call, std::uint64_t tasks) {
    free_ = std::max(call.issued(tasks), call.first + call.shortest);
  }
  /// When the last call had been issued.
  Seconds free() const { return free_; }

 private:
  Seconds free_ = 0;
};

/// How long a task holds its lane before it takes effect.
inline Seconds lane_time(const EngineCosts& costs, Verb verb, int cores) {
  return whole_ticks(time_on_lane(costs, verb, cores));
}

}  // namespace plait::sim

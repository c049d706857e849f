// Shared by the planner's cost model and the simulator.
#pragma once

#include "core/fabric/schedule.hpp"
#include "core/topology/product.hpp"

namespace plait {

/// How long a task holds its lane before it takes effect. A transfer then adds its link's latency,
/// and the time of its bytes. Each of the cores that share a lane has a flag of its own to raise.
inline Seconds time_on_lane(const EngineCosts& costs, Verb verb, int cores) {
  if (verb == Verb::wait) return 0;
  return verb == Verb::signal ? cores * costs.signal : costs.task;
}

}  // namespace plait

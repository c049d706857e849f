// The planner's cost models and the simulator share this rule, so that they cannot drift apart.
#pragma once

#include "core/fabric/schedule.hpp"
#include "core/topology/product.hpp"

namespace plait {

/// How long a task holds its lane before it takes effect. A transfer then adds its link's latency,
/// and the time of its bytes. A signal costs once for each of the cores that share the lane,
/// because each raises a flag of its own.
inline Seconds time_on_lane(const EngineCosts& costs, Verb verb, int cores) {
  if (verb == Verb::wait) return 0;
  return verb == Verb::signal ? cores * costs.signal : costs.task;
}

}  // namespace plait

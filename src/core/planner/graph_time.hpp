// The finer of the planner's two cost models. It times the tasks of every rank, so it sees who
// waits for whom, and which transfers meet on a wire.
#pragma once

#include "core/planner/task_graph.hpp"

namespace plait {

/// From the call until the last rank has finished. It is infinite if some never does.
Seconds time_of_graph(TaskGraph graph, const EngineCosts& costs, int cores);

}  // namespace plait

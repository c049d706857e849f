// The all-ranks model, which is the slower and more exact of the planner's two cost models;
// estimate.hpp has the other. It times the tasks of every rank, so it sees who waits for whom, and
// which transfers share a wire.
#pragma once

#include "core/planner/task_graph.hpp"

namespace plait {

/// The time from the call until the last rank has finished, or infinity if the ranks deadlock.
Seconds time_of_graph(TaskGraph graph, const EngineCosts& costs, int cores);

}  // namespace plait

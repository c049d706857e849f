// Turns a step's streams and names into the edges of a workload graph.
#pragma once

#include "replay/step.hpp"
#include "replay/workload.hpp"

namespace plait::replay {

Workload workload_of(const Step& step);

}  // namespace plait::replay

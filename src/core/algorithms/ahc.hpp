// AHC: an AllReduce over groups of unequal size.
#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/schedule_policy.hpp"

namespace plait {

std::optional<std::string> ahc_obstacle(const Team& team, const Call& call);
void run_ahc(const SchedulePolicy& policy, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

// A ring of islands, for AllReduce, AllGather(V) and ReduceScatter(V).
#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/schedule_policy.hpp"

namespace plait {

std::optional<std::string> pipeline_obstacle(const Team& team, const Call& call);
/// With plain_policy this is the algorithm `pipeline`. With plait_policy it is `braid`, which takes
/// a part of the data off the mesh and gives it to the NICs.
void run_pipeline(const SchedulePolicy& policy, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

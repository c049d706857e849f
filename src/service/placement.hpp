// Tells which groups of ranks sit alike in a cluster, and lets such groups be simulated as one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend_sim/simulation.hpp"

namespace plait {

/// Equal for two groups if the same pairs of them share each unit of hardware, from a card to a
/// block, and their NICs are equally fast. Each algorithm then gives both the same schedules. It
/// says nothing of faults, or of the uplinks that ECMP chooses.
using PlacementKey = std::vector<std::int64_t>;
PlacementKey placement_of(const Cluster& cluster, std::span<const Rank> ranks);

/// Whether so many tasks, of jobs that run at once on so many ranks, call for lockstep. They do if
/// simulating them takes longer than `effort`, unless an NPU is late or a fault may stop a job:
/// groups that sit alike would then still differ.
bool calls_for_lockstep(const Cluster& cluster, int ranks, double tasks, Seconds effort);

}  // namespace plait

// Tells which groups of ranks sit alike in a cluster, and lets such groups be simulated as one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backend_sim/simulation.hpp"

namespace plait {

/// Equal for two groups if the same pairs of them share each unit of hardware, from a card to a
/// block, their NICs are equally fast, and the same faults touch the same of them. Each algorithm
/// then gives both the same schedules. It says nothing of the uplinks that ECMP chooses.
using PlacementKey = std::vector<std::int64_t>;
PlacementKey placement_of(const Cluster& cluster, std::span<const Rank> ranks);

/// Whether ECMP chooses among uplinks or planes for the group, so that others differ from it even
/// if they sit alike.
bool is_hashed(const Cluster& cluster, std::span<const Rank> ranks);

/// Whether the planner gives the group the same algorithm as any other that sits alike.
inline bool is_planned_by_placement(const Cluster& cluster, std::span<const Rank> ranks) {
  // Two ranks have no other flow to collide with.
  return ranks.size() <= 2 || !is_hashed(cluster, ranks);
}

/// Whether so many tasks, of jobs that run at once on so many ranks, call for lockstep. They do if
/// simulating them takes longer than `effort`, unless an NPU is late or a fault may stop a job:
/// groups that sit alike would then still differ.
bool calls_for_lockstep(const Cluster& cluster, int ranks, double tasks, Seconds effort);

}  // namespace plait

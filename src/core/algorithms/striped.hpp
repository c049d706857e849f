// Algorithms for very many islands. A stripe is the shares of all ranks of one island, side by
// side. These algorithms move whole stripes, so they need a task for each island, not each rank.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// AllGather and ReduceScatter.
std::optional<std::string> striped_obstacle(const Team& team, const Call& call);
void run_striped(int chunks, Fabric& fabric, const Team& team, const Call& call);

std::optional<std::string> striped_scatter_obstacle(const Team& team, const Call& call);
void run_striped_scatter(int chunks, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

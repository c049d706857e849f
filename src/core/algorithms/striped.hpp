// Algorithms for very many islands, in which a rail carries the data of whole islands.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// AllGather and ReduceScatter.
std::optional<std::string> striped_obstacle(const Team& team, const Call& call);
void run_striped(int chunks, Fabric& fabric, const Team& team, const Call& call);

std::optional<std::string> striped_scatter_obstacle(const Team& team, const Call& call);
void run_striped_scatter(int chunks, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

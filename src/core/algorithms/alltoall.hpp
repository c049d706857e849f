// The AlltoAll algorithms.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> pairwise_obstacle(const Team& team, const Call& call);
void run_pairwise(Fabric& fabric, const Team& team, const Call& call);

/// Every block goes straight to its rank, in at least `waves` waves whose copies overlap.
std::optional<std::string> direct_alltoall_obstacle(const Team& team, const Call& call);
void run_direct_alltoall(int waves, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/manner.hpp"

namespace plait {

std::optional<std::string> pipeline_obstacle(const Team& team, const Call& call);
/// The vendor's manner gives HCCL's Pipeline. Plait's gives `braid`, which sends a part of the data
/// over the NICs whole, to take it off the mesh.
void run_pipeline(Manner manner, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

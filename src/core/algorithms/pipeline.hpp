#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> pipeline_obstacle(const Team& team, const Call& call);
/// `relieve` sends a part of the data over the NICs whole, to take it off the mesh.
void run_pipeline(bool relieve, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

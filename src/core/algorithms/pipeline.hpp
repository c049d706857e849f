#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> pipeline_obstacle(const Team& team, const Call& call);
/// `braid` sends a part of the data over the NICs whole, to take it off the mesh, and hides what it
/// can of the handshakes. Without it, this is HCCL's Pipeline.
void run_pipeline(bool braid, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> ahc_obstacle(const Team& team, const Call& call);
void run_ahc(bool lockstep, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

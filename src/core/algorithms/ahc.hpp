#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/manner.hpp"

namespace plait {

std::optional<std::string> ahc_obstacle(const Team& team, const Call& call);
void run_ahc(Manner manner, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

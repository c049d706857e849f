// A pipelined Broadcast or Reduce.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> relay_obstacle(const Team& team, const Call& call);
void run_relay(int chunks, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

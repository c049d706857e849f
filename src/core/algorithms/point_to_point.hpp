// Send, Recv and BatchSendRecv.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

std::optional<std::string> point_to_point_obstacle(const Team& team, const Call& call);
void run_point_to_point(Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait

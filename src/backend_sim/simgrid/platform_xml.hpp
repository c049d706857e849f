// A cluster as a platform file, for other programs that use SimGrid.
#pragma once

#include <string>

#include "core/topology/cluster.hpp"

namespace plait::sim {

/// It has a host `npuR` for each rank R, and the links as faults leave them at time 0. It warns of
/// what a platform cannot express. Throws InputError if it would have to list too many routes.
std::string platform_xml(const Cluster& cluster);

}  // namespace plait::sim

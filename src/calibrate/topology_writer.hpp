// Writes the topology file that `plait calibrate` produces.
#pragma once

#include <string>

#include "core/topology/cluster.hpp"

namespace plait::calibrate {

/// YAML that needs no other file: a built-in product, whatever differs from it, the NPUs in use on
/// each server, and the faults.
std::string topology_yaml(const Cluster& cluster);

}  // namespace plait::calibrate

// The keys under `network` that give NICs a nominal rate, or some servers NICs of another speed.
#pragma once

#include <string_view>
#include <vector>

#include "core/text/document.hpp"
#include "core/topology/cluster.hpp"

namespace plait {

std::vector<std::string_view> nic_speed_keys();

/// Applies those keys. The product must already have the file's other parameters, since a nominal
/// rate depends on `network.efficiency`. Throws InputError.
void read_nic_speeds(const text::Node& network, Product& product);

/// Throws InputError if `nics` names a server that the cluster lacks.
void require_servers_of_nics(const text::Node& network, const Cluster& cluster);

}  // namespace plait

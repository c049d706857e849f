// The topology file that the Ascend 950's driver ships for each kind of server or rack: its NPUs
// (`peer_list`) and their links (`edge_list`).
#pragma once

#include <string_view>

#include "core/topology/cluster.hpp"

namespace plait {

/// A rank for each NPU but the spare one, in the order of their local ids. A board, which is a set
/// of NPUs in a full mesh, becomes a server of the product. `contents` is decoded text. Throws
/// InputError, and logs warnings.
Cluster parse_driver_topology(std::string contents, std::string_view name_in_errors,
                              Product product);

}  // namespace plait

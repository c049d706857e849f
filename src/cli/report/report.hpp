// `--report`: one HTML page that needs no other file and runs no script.
#pragma once

#include <span>
#include <string>

#include "core/text/json.hpp"
#include "core/topology/cluster.hpp"

namespace plait::cli {

/// There must be at least one row. A row with an `inspection` gets its links and critical path
/// shown.
std::string report(const std::string& topology_name, const Cluster& cluster,
                   std::span<const Json> rows);

}  // namespace plait::cli

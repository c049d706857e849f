// Short descriptions of a cluster, for people to read.
#pragma once

#include <string>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// As "atlas-800t-a3: 32 ranks (dies) on 16 cards in 2 servers".
std::string headline(const Cluster& cluster);

struct LevelSummary {
  Level level = Level::mesh;
  /// Between two ranks at this level.
  Link link;
  /// As "each pair of NPUs in a server".
  std::string joins;
  /// Where the bandwidth comes from, as "nominal" or "measured". Empty if the product does not say.
  std::string basis;
};

/// The levels at which ranks of this cluster meet, from near to far. Level::spine appears once for
/// each tier of switches whose uplinks they cross. NICs of other speeds come last.
std::vector<LevelSummary> levels_of(const Cluster& cluster);

/// As "link 0-1: 25% of its bandwidth, down at 1 ms".
std::string explain(const Fault& fault);

/// The ranks of each server, in ascending order. They last as long as the cluster.
const std::vector<std::vector<Rank>>& ranks_by_server(const Cluster& cluster);

}  // namespace plait

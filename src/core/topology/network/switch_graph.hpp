// The switches and uplinks of a fat tree as a graph, and the search for paths in it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/topology/network/tiers.hpp"

namespace plait {

/// The paths of equal length between two switches of the lowest tier. Each climbs to a switch that
/// is above both, and descends again.
struct EqualCostPaths {
  /// The uplink that a path climbs from one tier, and the one by which it comes back down to it.
  struct Uplinks {
    int up = 0;
    int down = 0;
  };

  int count = 0;
  /// How many tiers each path climbs.
  int height = 0;
  /// `height` elements for each path, from the lowest tier.
  std::vector<Uplinks> uplinks;
};

/// Switches are numbered tier by tier from the lowest, and within a tier subtree by subtree.
/// Uplinks are numbered in the order of their lower switches. Uplink i of a subtree leads to switch
/// i of the subtree above. Immutable.
class SwitchGraph {
 public:
  explicit SwitchGraph(std::span<const Tier> tiers);

  /// Between two different switches of the lowest tier, in the order of the switches at which the
  /// paths turn. It takes time in proportion to the number of switches.
  EqualCostPaths shortest_paths(int from, int to) const;

 private:
  /// Defined in the source file, so that no header includes Boost.
  struct Adjacency;
  std::shared_ptr<const Adjacency> adjacency_;
};

}  // namespace plait

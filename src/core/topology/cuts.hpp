// Ways to divide a group along the hardware's seams, and the bandwidth across each division.
#pragma once

#include <span>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// Divides a group into two or more parts.
struct Partition {
  /// For each member, in the group's order.
  std::vector<int> part_of;
  /// For each part: no more than this can flow to the other members, or from them. Ranks outside
  /// the group relay nothing.
  std::vector<BytesPerSecond> capacity;
};

/// Into NPUs, cards, islands, servers and pods, and into leaves where their uplinks count.
std::vector<Partition> partitions_of(const Cluster& cluster, std::span<const Rank> members);

}  // namespace plait

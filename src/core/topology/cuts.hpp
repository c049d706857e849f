// Ways to divide a group of ranks at the boundaries of the hardware, and the bandwidth across each.
#pragma once

#include <span>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// Divides a group into two or more parts.
struct Partition {
  /// The part of each member, in the group's order.
  std::vector<int> part_of;
  /// For each part, an upper bound on the rate at which it can send to the other members, or
  /// receive from them, under the faults that hold from time 0. Ranks outside the group are assumed
  /// to relay nothing.
  std::vector<BytesPerSecond> capacity;
};

/// The partitions into NPUs, cards, islands, servers and pods, into the ranks under each set of
/// uplinks that can be a bottleneck, and into what faulty links leave of each mesh. Those with one
/// part, or equal to the one before, are left out.
std::vector<Partition> partitions_of(const Cluster& cluster, std::span<const Rank> members);

}  // namespace plait

// The AlltoAll algorithms. A block is what one rank has for another. A wave is a part of the
// traffic that travels at once: one window of the blocks for a few islands. Successive waves form a
// pipeline, so that one is copied while another is transferred.
#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/schedule_policy.hpp"

namespace plait {

/// One peer at a time.
std::optional<std::string> pairwise_obstacle(const Team& team, const Call& call);
void run_pairwise(Fabric& fabric, const Team& team, const Call& call);

/// Every block goes straight to its rank, in at least `waves` waves whose copies overlap.
std::optional<std::string> direct_alltoall_obstacle(int waves, const Team& team, const Call& call);
void run_direct_alltoall(int waves, const SchedulePolicy& policy, Fabric& fabric, const Team& team,
                         const Call& call);

/// Blocks cross the mesh to the rank on the right rail, and only rails cross the network.
std::optional<std::string> railed_alltoall_obstacle(int waves, const Team& team, const Call& call);
void run_railed_alltoall(int waves, const SchedulePolicy& policy, Fabric& fabric, const Team& team,
                         const Call& call);

/// Which islands each wave reaches. An island's distance is how far its number lies after the
/// sender's, and `distances` of them are to be covered. If traffic is `even`, the distances are
/// spread over `waves` waves. Otherwise a wave takes as many as it may, so that long and short
/// blocks average out.
struct IslandSweep {
  IslandSweep(int distances, int peers_at_each, int waves, bool even);

  /// A wave reaches `count` distances from `first` on, which count from 0.
  int first(int wave) const { return wave % length * breadth; }
  int count(int wave) const { return std::min(breadth, all - first(wave)); }

  int all;
  int breadth;  ///< Distances in one wave.
  int length;   ///< Waves that it takes to reach every distance.
};

}  // namespace plait

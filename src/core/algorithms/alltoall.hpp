// The AlltoAll algorithms.
#pragma once

#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/manner.hpp"

namespace plait {

std::optional<std::string> pairwise_obstacle(const Team& team, const Call& call);
void run_pairwise(Fabric& fabric, const Team& team, const Call& call);

/// Every block goes straight to its rank, in at least `waves` waves whose copies overlap.
std::optional<std::string> direct_alltoall_obstacle(int waves, const Team& team, const Call& call);
void run_direct_alltoall(int waves, Manner manner, Fabric& fabric, const Team& team,
                         const Call& call);

/// Blocks cross the mesh to the rank on the right rail, and only rails cross the network.
std::optional<std::string> railed_alltoall_obstacle(int waves, const Team& team, const Call& call);
void run_railed_alltoall(int waves, Manner manner, Fabric& fabric, const Team& team,
                         const Call& call);

/// How waves cover the islands at distances 1 to `distances`. Even traffic goes to a few of them at
/// a time. Uneven traffic balances out only if as much as possible travels at once.
struct Sweep {
  Sweep(int distances, int peers_at_each, int waves, bool even);

  /// The distances that a wave reaches, counting from 0.
  int first(int wave) const { return wave % length * breadth; }
  int count(int wave) const { return std::min(breadth, all - first(wave)); }

  int all;
  int breadth;  ///< Distances in one wave.
  int length;   ///< Waves that it takes to reach every distance.
};

}  // namespace plait

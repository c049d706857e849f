// Finds the ranks that topology and schedule make equivalent, so that one can stand for the rest.
#pragma once

#include <optional>
#include <span>

#include "backend_sim/network/symmetry_classes.hpp"
#include "backend_sim/shortcuts/rank_signature.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

/// Finds the fewest classes such that:
///  - ranks of a class have the same tasks;
///  - at each port they reach ranks of one class, at the same port of those, over wires of one
///  class;
///  - wires of a class carry the same classes of channel.
///
/// Returns nothing if some rank is like no other. There must be a signature for each member, and
/// the cluster must have no faults.
std::optional<SymmetryClasses> find_symmetry(const Cluster& cluster, std::span<const Rank> members,
                                             std::span<const RankSignature> signatures);

/// False if the rank's peers are so scattered that `find_symmetry` gives up on its job.
bool may_find_symmetry(const RankSignature& signature);

}  // namespace plait::sim

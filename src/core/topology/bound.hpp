// How long a collective must take, from bandwidth alone.
#pragma once

#include <span>

#include "core/topology/cluster.hpp"
#include "plait/collective.hpp"

namespace plait {

/// A time that no schedule among `members` can beat. They are ranks of the cluster in the group's
/// order, and an empty list means all ranks. The collective must fit the group, as Calls checks.
/// It counts the faults that hold from time 0, and is `never` if they cut off data that must move.
Seconds lower_bound(const Cluster& cluster, std::span<const Rank> members,
                    const Collective& collective);

}  // namespace plait

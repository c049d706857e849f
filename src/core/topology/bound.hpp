// How long a collective must take, from bandwidth alone.
#pragma once

#include <span>

#include "core/topology/cluster.hpp"
#include "plait/collective.hpp"

namespace plait {

/// No schedule among `members` is faster. They are ranks of the cluster in the group's order, and
/// none means all. The collective must fit the group, as Calls checks. Faults are ignored: they
/// only slow things down.
Seconds lower_bound(const Cluster& cluster, std::span<const Rank> members,
                    const Collective& collective);

}  // namespace plait

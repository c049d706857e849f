// Proposes which server should take which ranks of a workload.
#pragma once

#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/workload.hpp"

namespace plait::replay {

/// All of a cluster's servers. The first takes the lowest ranks of a job, and so on.
using ServerOrder = std::vector<int>;

/// The cluster's own order, followed by others that are worth simulating. Each of those keeps one
/// kind of group with much traffic under as few switches as it can. Throws InputError unless all
/// servers have equally many ranks, and enough for the workload.
std::vector<ServerOrder> server_orders_for(const Workload& workload, const Cluster& cluster);

/// For each rank of a job in that order, the cluster's rank that it runs on.
std::vector<Rank> ranks_in(const ServerOrder& order, const Cluster& cluster);

/// The same work on those ranks of the cluster.
Workload placed_in(const ServerOrder& order, const Workload& workload, const Cluster& cluster);

}  // namespace plait::replay

// What the vendor's rank graph says about a communicator's hardware.
#pragma once

#include <hccl/hccl_rank_graph.h>

#include <string>
#include <vector>

#include "backend_npu/settings.hpp"
#include "core/topology/cluster.hpp"

namespace plait::npu {

/// The links between two ranks, from the lowest layer up.
std::vector<CommLink> links_between(HcclComm comm, Rank from, Rank to);

/// Asks no peer, so that it serves a point-to-point call too.
std::vector<Seat> discover_seats(HcclComm comm, int ranks);

/// A cluster with a rank for each seat. Its figures are those of the settings' topology, or if
/// there is none, of the SoC's product. It has no faults.
Cluster cluster_for(const std::vector<Seat>& seats, const std::string& soc_name,
                    const Settings& settings);

}  // namespace plait::npu
